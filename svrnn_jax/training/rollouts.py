"""Where in a packed row rollouts start, and how far they stray from the truth."""

from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from svrnn_jax.model.features import Observation, target_unit
from svrnn_jax.model.geometry import as_values, length
from svrnn_jax.model.parts import Model

Distance = Literal["point", "entity"]
"""The distance of each joint or plain value, in typical changes per frame; or of all of an entity's values at once,
in which each counts in its own units."""


class Rollout(NamedTuple):
    start: Int[Array, ""]
    """The last frame seen."""
    future: Int[Array, "frames"]
    inside: Bool[Array, "frames"]
    """Whether each frame of the future is still in the piece."""


class Sum(NamedTuple):
    """A total and the number of things in it, so that rows can be averaged as one."""

    total: Array
    weight: Array

    @property
    def mean(self) -> Array:
        return self.total.sum() / jnp.maximum(self.weight.sum(), 1)


def at[Tree](tree: Tree, index: Array | int | slice) -> Tree:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def choose_rollouts(key: PRNGKeyArray, first: Bool[Array, "time"], count: int, frames: int, context: int) -> Rollout:
    """`count` different rollouts of `frames` frames, each after at least `context` frames of its piece."""
    time, piece = jnp.arange(len(first)), jnp.cumsum(first)
    future = time[:, None] + 1 + jnp.arange(frames)
    inside = (future < len(first)) & (piece[future] == piece[:, None])
    age = time - jax.lax.cummax(jnp.where(first, time, 0))
    # A frame with all of its future in the row goes first, so that few generated frames are unscored.
    odds = jnp.where(inside[:, -1], 1, 1e-4 * inside.mean(axis=1)) * (age + 1 >= context) + 1e-12
    starts = jax.random.choice(key, time, (min(count, len(first)),), replace=False, p=odds)
    return Rollout(starts, future[starts], inside[starts])


def distance(
    model: Model,
    one: Observation,
    other: Observation,
    inside: Bool[Array, "frames"],
    how: Distance = "point",
    power: int = 1,
) -> Sum:
    """Between two sequences of frames, over the points that both have, each raised to `power`."""
    total = count = jnp.zeros(())
    for kind in model.spec.schema.types:
        name, unit = kind.name, target_unit(model.spec, model.scales, kind)
        scored = inside[:, None, None] & other.seen[name] & one.seen[name]
        gap = one.points[name] - other.points[name]
        if how == "point":
            lengths = length(gap / unit)
        else:
            lengths, scored = length(as_values(gap * scored[..., None])) / length(unit[:, 0]), scored.any(axis=-1)
        total, count = total + jnp.sum(lengths**power, where=scored), count + scored.sum()
    return Sum(total, count)
