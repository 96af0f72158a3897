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
    """The frames of one forecast, as indices into its row."""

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
        """The mean over all axes, or 0 if nothing was counted."""
        return self.total.sum() / jnp.maximum(self.weight.sum(), 1)


def choose_rollouts(key: PRNGKeyArray, first: Bool[Array, "time"], count: int, frames: int, context: int) -> Rollout:
    """Choose `count` different rollouts of `frames` frames, each after at least `context` frames of its piece."""
    time, piece = jnp.arange(len(first)), jnp.cumsum(first)
    future = time[:, None] + 1 + jnp.arange(frames)
    inside = (future < len(first)) & (piece[future] == piece[:, None])
    age = time - jax.lax.cummax(jnp.where(first, time, 0))
    # A frame with all of its future in the row goes first, so that few generated frames are unscored.
    odds = jnp.where(inside[:, -1], 1, 1e-4 * inside.mean(axis=1)) * (age + 1 >= context) + 1e-12
    starts = jax.random.choice(key, time, (min(count, len(first)),), replace=False, p=odds)
    return Rollout(starts, future[starts], inside[starts])


def distance(
    model: Model, motion: Observation, truth: Observation, inside: Array, how: Distance = "point", power: int = 1
) -> Sum:
    """Sum the distances between two sequences, each raised to `power`, over the points that both have.

    Args:
        inside: Whether each frame counts.
    """
    total = count = jnp.zeros(())
    for name, entity_type in model.spec.entity_types.items():
        unit = target_unit(model.spec, model.scales, entity_type)
        scored = inside[:, None, None] & truth.seen[name] & motion.seen[name]
        error = motion.points[name] - truth.points[name]
        if how == "point":
            lengths = length(error / unit)
        else:
            lengths = length(as_values(error * scored[..., None])) / length(unit[:, 0])
            scored = scored.any(axis=-1)
        total += jnp.sum(lengths**power, where=scored)
        count += scored.sum()
    return Sum(total, count)
