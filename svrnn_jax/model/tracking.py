"""What is kept of a body from frame to frame: its hidden joints, its size and its heading."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from svrnn_jax.data.recording import Skeleton
from svrnn_jax.model.geometry import best_turn, length, turn

MAX_GAP = 8
"""For this many frames a hidden joint moves with its neighbours. The features use it, and the loss does not."""
_SIZE_WINDOW = 32
"""The number of frames over which a body's size is averaged."""


class Track(NamedTuple):
    """The running estimate of each body. All zeros means that nothing is known."""

    points: Float[Array, "entities joints axes"]
    frames_left: Float[Array, "entities joints"]
    """For how many more frames each joint counts as known."""
    size: Float[Array, "entities"]
    """A running mean of the bones' length, as a share of the skeleton's."""
    size_weight: Float[Array, "entities"]
    """How many frames of whole skeletons that mean rests on."""
    heading: Float[Array, "entities 2"]
    """A unit vector on the ground."""

    @property
    def known(self) -> Bool[Array, "entities joints"]:
        """Whether each joint was seen in the last `MAX_GAP` frames."""
        return self.frames_left > 0


def blank_track(shape: tuple[int, ...]) -> Track:
    """Make a track in which nothing is known, for points shaped entities × joints × axes."""
    points, per_entity = jnp.zeros(shape), jnp.zeros(shape[0])
    return Track(points, points[..., 0], per_entity, per_entity, jnp.zeros((shape[0], 2)))


def update_track(skeleton: Skeleton, aligned: bool, last: Track, points: Array, seen: Array) -> Track:
    """Update a track with a frame in which the joints `seen` are at `points`. Only `aligned` bodies get a heading."""
    both = seen & last.known
    # A last column of ones sums the weights of each joint's mean move.
    moves = jnp.concatenate([points - last.points, jnp.ones_like(points[..., :1])], axis=-1) * both[..., None]
    pull = jnp.matmul(_neighbour_weights(skeleton), moves, precision="highest")
    points = jnp.where(seen[..., None], points, last.points + pull[..., :-1] / jnp.maximum(pull[..., -1:], 1e-6))
    frames_left = jnp.where(seen, 1.0 + MAX_GAP, jnp.maximum(last.frames_left - 1, 0))
    track = last._replace(points=points, frames_left=frames_left)
    pose = jax.lax.stop_gradient(points)
    if skeleton.bones:
        starts, ends = np.transpose(skeleton.bones)
        whole = seen[:, starts] & seen[:, ends]
        measured = jnp.sum(whole * length(pose[:, ends] - pose[:, starts]), axis=-1)
        usual = jnp.sum(whole * np.array(skeleton.lengths), axis=-1)
        weight = usual / sum(skeleton.lengths)
        size_weight = jnp.minimum(last.size_weight + weight, _SIZE_WINDOW)
        size = last.size + (measured / jnp.maximum(usual, 1e-9) - last.size) * weight / jnp.maximum(size_weight, 1e-9)
        track = track._replace(size=size, size_weight=size_weight)
    if aligned:
        heading = jax.vmap(best_turn, (None, 0, None, 0))(skeleton, pose, jnp.array(skeleton.rest), track.known)
        track = track._replace(heading=jnp.where(track.known.sum(axis=-1, keepdims=True) > 1, heading, last.heading))
    return track


def to_body_frame(
    skeleton: Skeleton, track: Track, vectors: Float[Array, "entities points axes"], inverse: bool = False
) -> Float[Array, "entities points axes"]:
    """Express vectors from each body's heading and in its size, or with `inverse` in the data's axes and units."""
    size = jnp.where(track.size > 1e-3, track.size, 1)[:, None, None]
    heading = jnp.where(track.heading.any(axis=-1, keepdims=True), track.heading, jnp.array([1.0, 0.0]))
    if inverse:
        return turn(skeleton, vectors, heading * jnp.array([1, -1])) * size
    return turn(skeleton, vectors, heading) / size


def _neighbour_weights(skeleton: Skeleton) -> Float[np.ndarray, "joints joints"]:
    """Weigh what each joint's move says of another's: much along a bone, and a little elsewhere."""
    weights = np.full((len(skeleton.joints), len(skeleton.joints)), 0.01, np.float32)
    for start, end in skeleton.bones:
        weights[start, end] = weights[end, start] = 1
    return weights
