"""Turning and mirroring skeletons."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.recording import EntityType, Schema, Skeleton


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


def turn_back(skeleton: Skeleton, points: Array, direction: Array) -> Array:
    """The inverse of `turn`."""
    return turn(skeleton, points, direction * np.array([1, -1], np.float32))


def mirror(schema: Schema, frames: Frame, where: Bool[Array, "*frames"]) -> Frame:
    """The mirror image of the chosen frames, with left and right joints swapped. Plain features are left alone."""
    values, seen = dict(frames.values), dict(frames.seen)
    chosen = where[..., None, None]
    for kind in schema.types:
        if kind.skeleton:
            columns = np.arange(kind.size).reshape(-1, kind.point_size)
            for left, right in kind.skeleton.mirror_pairs:
                columns[[left, right]] = columns[[right, left]]
            order = columns.ravel()
            sign = np.where(order % kind.point_size == kind.skeleton.ground[0], -1, 1).astype(np.float32)
            values[kind.name] = jnp.where(chosen, sign * values[kind.name][..., order], values[kind.name])
            seen[kind.name] = jnp.where(chosen, seen[kind.name][..., order], seen[kind.name])
    return frames._replace(values=values, seen=seen, mirrored=frames.mirrored ^ where)
