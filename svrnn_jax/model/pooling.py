"""Pooling over the entities that are present, in time linear in their number."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from svrnn_jax.model.spec import Pooling, Spec

type Arrays = dict[str, Array]
"""By entity type or by level, with entities along the first axis."""


def pool(values: Float[Array, "entities *rest"], present: Bool[Array, "entities"], how: Pooling) -> Array:
    """Pool all present entities into one row, which is zero if there are none."""
    mask = jnp.expand_dims(present, range(1, values.ndim))
    if how == "max":
        return jnp.where(present.any(), jnp.max(jnp.where(mask, values, -jnp.inf), axis=0, keepdims=True), 0)
    total = jnp.sum(jnp.where(mask, values, 0), axis=0, keepdims=True)
    return total if how == "sum" else total / jnp.maximum(present.sum(), 1)


def pool_others(values: Float[Array, "entities size"], present: Bool[Array, "entities"], how: Pooling) -> Array:
    """Pool, for each entity, all the others. The result is shaped as `values` is."""
    zeroed = jnp.where(present[:, None], values, 0)
    if len(values) == 2:
        # Pairs are the common case, and need no reduction inside the scan.
        return zeroed[::-1]
    count = (present.sum() - present)[:, None]
    if how == "max":
        masked = jnp.where(present[:, None], values, -jnp.inf)
        is_largest = jnp.arange(len(values))[:, None] == masked.argmax(axis=0)
        runner_up = jnp.where(is_largest, -jnp.inf, masked).max(axis=0)
        return jnp.where(count > 0, jnp.where(is_largest, runner_up, masked.max(axis=0)), 0)
    total = zeroed.sum(axis=0) - zeroed
    return total if how == "sum" else total / jnp.maximum(count, 1)


def pool_seen(observer: str, seen: str, values: Arrays, present: Arrays, how: Pooling) -> Float[Array, "entities size"]:
    """Pool the entities of type `seen` for each entity of type `observer`, which never sees itself."""
    if observer == seen:
        return pool_others(values[seen], present[seen], how)
    return jnp.repeat(pool(values[seen], present[seen], how), len(present[observer]), axis=0)


def share(spec: Spec, name: str, values: Arrays, present: Arrays) -> list[Float[Array, "entities _"]]:
    """List the values of type `name`, those of its twins, and the pooled values of each type it sees (section 3.3)."""
    settings = spec.of(spec.entity_types[name])
    pooled = [pool_seen(name, seen, values, present, settings.pooling) for seen in settings.sees]
    return [values[source] for source in (name, *settings.twins)] + pooled
