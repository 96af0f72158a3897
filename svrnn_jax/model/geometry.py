"""Turning and mirroring skeletons, and keeping their bones whole."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.recording import EntityType, Schema, Skeleton

_TINY = 1e-12


def length(vectors: Array) -> Array:
    """Euclidean length along the last axis, with a finite gradient at zero."""
    return jnp.sqrt(jnp.sum(jnp.square(vectors), axis=-1) + _TINY)


def as_points(kind: EntityType, values: Array) -> Array:
    """Split the last axis into joints and their coordinates. A plain feature is a point with one coordinate."""
    return values.reshape(*values.shape[:-1], -1, kind.point_size)


def as_values(points: Array) -> Array:
    return points.reshape(*points.shape[:-2], -1)


def turn(
    skeleton: Skeleton, points: Float[Array, "*batch joints axes"], direction: Float[Array, "*#batch 2"]
) -> Float[Array, "*batch joints axes"]:
    """Turn about the vertical, so that the unit vector `direction` on the ground becomes the first ground axis."""
    cosine, sine = direction[..., :1], direction[..., 1:]
    axes = list(jnp.unstack(points, axis=-1))
    first, second = skeleton.ground
    axes[first], axes[second] = cosine * axes[first] + sine * axes[second], cosine * axes[second] - sine * axes[first]
    return jnp.stack(axes, axis=-1)


def best_turn(
    skeleton: Skeleton, source: Float[Array, "points axes"], goal: Float[Array, "points axes"], seen: Array
) -> Float[Array, "2"]:
    """The `direction` with which `turn` brings the points of `source` nearest to those of `goal`, shifts aside."""
    planes = [jnp.where(seen, points[:, axis], 0) for points in (source, goal) for axis in skeleton.ground]
    x, y, u, v = (seen * (plane - plane.sum() / jnp.maximum(seen.sum(), 1)) for plane in planes)
    direction = jnp.stack([jnp.sum(x * u + y * v) + 1e-5, jnp.sum(y * u - x * v)])
    return direction / length(direction)


def hold_bones(
    kind: EntityType, points: Float[Array, "*batch joints axes"], model: Array, seen: Bool[Array, "*batch joints"]
) -> Float[Array, "*batch joints axes"]:
    """Give each bone the length that it has in `model`, keeping its direction and the centre of the joints."""
    if not (kind.skeleton and kind.skeleton.bones):
        return points
    starts, ends = np.transpose(kind.skeleton.bones)
    bones, wanted = (pose[..., ends, :] - pose[..., starts, :] for pose in (points, model))
    stretch = jnp.where(seen[..., starts] & seen[..., ends], length(wanted) / length(bones) - 1, 0)
    joints = np.eye(points.shape[-2])
    spread = np.linalg.pinv(joints[ends] - joints[starts]).astype(np.float32)
    return points + jnp.matmul(spread, stretch[..., None] * bones, precision="highest")


def mirror_values(kind: EntityType, values: Float[Array, "*batch size"]) -> Float[Array, "*batch size"]:
    """The mirror image, with left and right joints swapped. Plain features are left alone unless they have one."""
    if kind.skeleton is None:
        return jnp.array([sign for _, sign in kind.mirror]) * _swap_sides(kind, values) if kind.mirror else values
    flipped = np.arange(kind.size) % kind.point_size == kind.skeleton.ground[0]
    return jnp.where(flipped, -1, 1) * _swap_sides(kind, values)


def mirror(schema: Schema, frames: Frame, where: Bool[Array, "*frames"]) -> Frame:
    """Replace the chosen frames by their mirror images."""
    chosen, values, seen = where[..., None, None], {}, {}
    for kind in schema.types:
        name = kind.name
        values[name] = jnp.where(chosen, mirror_values(kind, frames.values[name]), frames.values[name])
        seen[name] = jnp.where(chosen, _swap_sides(kind, frames.seen[name]), frames.seen[name])
    return frames._replace(values=values, seen=seen, mirrored=frames.mirrored ^ where)


def _swap_sides(kind: EntityType, values: Array) -> Array:
    columns = np.array([source for source, _ in kind.mirror] or range(kind.size)).reshape(-1, kind.point_size)
    for left, right in kind.skeleton.mirror_pairs if kind.skeleton else ():
        columns[[left, right]] = columns[[right, left]]
    return values[..., columns.ravel()]
