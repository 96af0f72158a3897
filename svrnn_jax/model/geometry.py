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


def mirror_values(kind: EntityType, values: Float[Array, "*batch size"]) -> Float[Array, "*batch size"]:
    """The mirror image, with left and right joints swapped. Plain features are left alone."""
    if kind.skeleton is None:
        return values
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
    columns = np.arange(kind.size).reshape(-1, kind.point_size)
    for left, right in kind.skeleton.mirror_pairs if kind.skeleton else ():
        columns[[left, right]] = columns[[right, left]]
    return values[..., columns.ravel()]
