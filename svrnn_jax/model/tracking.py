"""What is kept of a body from frame to frame: its hidden joints, its size and its heading."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from svrnn_jax.data.recording import Skeleton
from svrnn_jax.model.geometry import best_turn, length, turn

HOLD = 8
"""For this many frames a hidden joint moves with its neighbours. The features use it, and the loss does not."""
_SIZE_MEMORY = 32
"""In frames."""


class Track(NamedTuple):
    """All zeros means that nothing is known."""

    points: Float[Array, "entities joints axes"]
    fresh: Float[Array, "entities joints"]
    """For how many more frames each joint counts as known."""
    size: Float[Array, "entities"]
    """A running mean of the bones' length, as a share of the skeleton's."""
    sightings: Float[Array, "entities"]
    heading: Float[Array, "entities 2"]

    @property
    def known(self) -> Bool[Array, "entities joints"]:
        return self.fresh > 0


def blank_track(skeleton: Skeleton, entities: int) -> Track:
    points, each = jnp.zeros((entities, len(skeleton.joints), skeleton.dimensions)), jnp.zeros(entities)
    return Track(points, points[..., 0], each, each, jnp.zeros((entities, 2)))


def follow(skeleton: Skeleton, aligned: bool, last: Track, points: Array, seen: Array) -> Track:
    """The track after a frame in which the joints `seen` are at `points`."""
    both = seen & last.known
    moves = jnp.concatenate([points - last.points, jnp.ones_like(points[..., :1])], axis=-1) * both[..., None]
    pull = jnp.matmul(_neighbours(skeleton), moves, precision="highest")
    points = jnp.where(seen[..., None], points, last.points + pull[..., :-1] / jnp.maximum(pull[..., -1:], 1e-6))
    fresh = jnp.where(seen, 1.0 + HOLD, jnp.maximum(last.fresh - 1, 0))
    size, sightings, heading, pose = last.size, last.sightings, last.heading, jax.lax.stop_gradient(points)
    if skeleton.bones:
        starts, ends = np.transpose(skeleton.bones)
        whole = seen[:, starts] & seen[:, ends]
        found, usual = (
            jnp.sum(whole * lengths, axis=-1)
            for lengths in (length(pose[:, ends] - pose[:, starts]), np.array(skeleton.lengths))
        )
        weight = usual / sum(skeleton.lengths)
        sightings = jnp.minimum(sightings + weight, _SIZE_MEMORY)
        size += (found / jnp.maximum(usual, 1e-9) - size) * weight / jnp.maximum(sightings, 1e-9)
    if aligned:
        turned = jax.vmap(lambda own, known: best_turn(skeleton, own, jnp.array(skeleton.rest), known))(pose, fresh > 0)
        heading = jnp.where((fresh > 0).sum(axis=-1, keepdims=True) > 1, turned, heading)
    return Track(points, fresh, size, sightings, heading)


def to_own(skeleton: Skeleton, track: Track, vectors: Float[Array, "entities points axes"]) -> Array:
    """Vectors in each body's own frame: from its heading, and in its size."""
    size, heading = _frame(track)
    return turn(skeleton, vectors, heading) / size


def from_own(skeleton: Skeleton, track: Track, vectors: Float[Array, "entities points axes"]) -> Array:
    size, heading = _frame(track)
    return turn(skeleton, vectors, heading * jnp.array([1, -1])) * size


def _frame(track: Track) -> tuple[Array, Array]:
    size = jnp.where(track.size > 1e-3, track.size, 1)[:, None, None]
    return size, jnp.where(track.heading.any(axis=-1, keepdims=True), track.heading, jnp.array([1.0, 0.0]))


def _neighbours(skeleton: Skeleton) -> Float[np.ndarray, "joints joints"]:
    """How much each joint's move says of another's: much along a bone, and a little elsewhere."""
    weights = np.full((len(skeleton.joints),) * 2, 0.01, np.float32)
    for start, end in skeleton.bones:
        weights[start, end] = weights[end, start] = 1
    return weights
