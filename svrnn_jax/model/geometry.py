"""Turning and mirroring skeletons, and keeping their bones whole."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.recording import EntityType, Schema, Skeleton


def length(vectors: Array) -> Array:
    """Compute the Euclidean length along the last axis, with a finite gradient at zero."""
    return jnp.sqrt(jnp.sum(jnp.square(vectors), axis=-1) + 1e-12)


def as_points(entity_type: EntityType, values: Array) -> Array:
    """Split the last axis into joints and their coordinates. A plain feature is a point with one coordinate."""
    return values.reshape(*values.shape[:-1], -1, entity_type.point_size)


def as_values(points: Array) -> Array:
    """Join the last two axes, which undoes `as_points`."""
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
    """Find the `direction` with which `turn` brings the `seen` points of `source` nearest to `goal`, shifts aside."""
    planes = [jnp.where(seen, points[:, axis], 0) for points in (source, goal) for axis in skeleton.ground]
    x, y, u, v = (seen * (plane - plane.sum() / jnp.maximum(seen.sum(), 1)) for plane in planes)
    direction = jnp.stack([jnp.sum(x * u + y * v) + 1e-5, jnp.sum(y * u - x * v)])
    return direction / length(direction)


def hold_bones(entity_type: EntityType, points: Array, reference: Array, seen: Bool[Array, "*batch joints"]) -> Array:
    """Give each bone the length that it has in `reference`, keeping its direction and the centre of the joints.

    The poses and the result are shaped ... × joints × axes. A bone with an end that is not `seen` is left alone.
    """
    if not (entity_type.skeleton and entity_type.skeleton.bones):
        return points
    starts, ends = np.transpose(entity_type.skeleton.bones)
    bones, wanted = (pose[..., ends, :] - pose[..., starts, :] for pose in (points, reference))
    stretch = jnp.where(seen[..., starts] & seen[..., ends], length(wanted) / length(bones) - 1, 0)
    joints = np.eye(points.shape[-2])
    bones_to_joints = np.linalg.pinv(joints[ends] - joints[starts]).astype(np.float32)
    return points + jnp.matmul(bones_to_joints, stretch[..., None] * bones, precision="highest")


def mirror_values(entity_type: EntityType, values: Float[Array, "*batch size"]) -> Float[Array, "*batch size"]:
    """Mirror values, and swap left and right joints. Plain features change only as `EntityType.mirror` says."""
    if entity_type.skeleton:
        flipped = np.arange(entity_type.size) % entity_type.point_size == entity_type.skeleton.ground[0]
        return jnp.where(flipped, -1, 1) * _swap_sides(entity_type, values)
    signs = [sign for _, sign in entity_type.mirror]
    return jnp.array(signs) * _swap_sides(entity_type, values) if signs else values


def mirror(schema: Schema, frames: Frame, where: Bool[Array, "*frames"]) -> Frame:
    """Replace the frames for which `where` is set by their mirror images."""
    chosen, values, seen = where[..., None, None], {}, {}
    for entity_type in schema.types:
        name = entity_type.name
        values[name] = jnp.where(chosen, mirror_values(entity_type, frames.values[name]), frames.values[name])
        seen[name] = jnp.where(chosen, _swap_sides(entity_type, frames.seen[name]), frames.seen[name])
    return frames._replace(values=values, seen=seen, mirrored=frames.mirrored ^ where)


def _swap_sides(entity_type: EntityType, values: Array) -> Array:
    sources = [source for source, _ in entity_type.mirror] or range(entity_type.size)
    columns = np.reshape(sources, (-1, entity_type.point_size))
    for left, right in entity_type.skeleton.mirror_pairs if entity_type.skeleton else ():
        columns[[left, right]] = columns[[right, left]]
    return values[..., columns.ravel()]
