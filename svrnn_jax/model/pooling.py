"""Pooling over the entities that are present, in time linear in their number."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from svrnn_jax.data.recording import EntityType
from svrnn_jax.model.spec import Pooling, Spec


def pool(
    values: Float[Array, "entities *rest"], present: Bool[Array, "entities"], how: Pooling
) -> Float[Array, "1 *rest"]:
    """Pool all present entities, or give zeros if there are none."""
    mask = jnp.expand_dims(present, range(1, values.ndim))
    if how == "max":
        return jnp.where(present.any(), jnp.max(jnp.where(mask, values, -jnp.inf), axis=0, keepdims=True), 0)
    total = jnp.sum(jnp.where(mask, values, 0), axis=0, keepdims=True)
    return total if how == "sum" else total / jnp.maximum(present.sum(), 1)


def pool_others(
    values: Float[Array, "entities size"], present: Bool[Array, "entities"], how: Pooling
) -> Float[Array, "entities size"]:
    """For each entity, `pool` over all the others."""
    own = jnp.where(present[:, None], values, 0)
    if len(values) == 2:
        # Pairs are the common case, and need no reduction inside the scan.
        return own[::-1]
    count = (present.sum() - present)[:, None]
    if how == "max":
        masked = jnp.where(present[:, None], values, -jnp.inf)
        leads = jnp.arange(len(values))[:, None] == masked.argmax(axis=0)
        runner_up = jnp.where(leads, -jnp.inf, masked).max(axis=0)
        return jnp.where(count > 0, jnp.where(leads, runner_up, masked.max(axis=0)), 0)
    total = own.sum(axis=0) - own
    return total if how == "sum" else total / jnp.maximum(count, 1)


def pool_seen(
    observer: str, seen: str, values: dict[str, Array], present: dict[str, Array], how: Pooling
) -> Float[Array, "observers size"]:
    """What each entity of type `observer` gets of the entities of type `seen`."""
    if observer == seen:
        return pool_others(values[seen], present[seen], how)
    return jnp.repeat(pool(values[seen], present[seen], how), len(present[observer]), axis=0)


def share(spec: Spec, kind: EntityType, values: dict[str, Array], present: dict[str, Array]) -> list[Array]:
    """Each entity's own values, then those of each type that it sees (section 3.3)."""
    settings = spec.of(kind)
    return [
        *(values[name] for name in (kind.name, *settings.twins)),
        *(pool_seen(kind.name, seen, values, present, settings.pooling) for seen in settings.sees),
    ]
