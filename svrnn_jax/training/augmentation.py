"""Random changes to one packed row, the same for every frame of a piece."""

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.recording import Schema
from svrnn_jax.model.geometry import as_points, as_values, mirror, turn
from svrnn_jax.settings import Amount, Settings, Share


class Augmentation(Settings, frozen=True):
    mirror: Share = 0.5
    """The chance that a piece is mirrored. The model is told when it is."""
    turn: Amount = 0.45
    """The largest turn about the vertical, in radians."""
    stretch: Share = 0.18
    """The largest share by which each axis is scaled."""
    offset: Amount = 0.03
    """The standard deviation of a constant shift of each joint, in the data's units."""
    hide: Share = 0.0
    """The chance that a joint other than the root is missing for a whole piece."""
    value_offset: Amount = 0.0
    """The standard deviation of a constant shift of each plain feature, in its own units."""
    value_stretch: Share = 0.0
    """The largest share by which each plain feature is scaled."""


def augment(schema: Schema, settings: Augmentation, key: PRNGKeyArray, frames: Frame) -> Frame:
    time = jnp.arange(len(frames.first))
    piece_start = jax.lax.cummax(jnp.where(frames.first, time, 0))
    scene_key, *offset_keys = jax.random.split(key, 1 + len(schema.types))
    draws = jax.random.uniform(scene_key, (len(time), 5), minval=-1)[piece_start]
    angle, stretch = settings.turn * draws[:, None, 1], 1 + settings.stretch * draws[:, None, None, 2:]
    direction = jnp.stack([jnp.cos(angle), jnp.sin(angle)], axis=-1)
    values, seen = dict(frames.values), dict(frames.seen)
    for kind, offset_key in zip(schema.types, offset_keys, strict=True):
        if kind.skeleton:
            points = as_points(kind, values[kind.name])
            points = turn(kind.skeleton, points, direction) * stretch[..., : kind.point_size]
            offset = jax.random.uniform(offset_key, points.shape, minval=-1)[piece_start]
            values[kind.name] = as_values(points + 3**0.5 * settings.offset * offset)
            shown = jax.random.bernoulli(jax.random.fold_in(offset_key, 1), 1 - settings.hide, points.shape[:-1])
            shown = shown[piece_start].at[..., kind.skeleton.root].set(True)
            seen[kind.name] = seen[kind.name] & jnp.repeat(shown, kind.point_size, axis=-1)
        elif settings.value_offset or settings.value_stretch:
            offset, gain = jax.random.uniform(offset_key, (2, *values[kind.name].shape), minval=-1)[:, piece_start]
            scaled = values[kind.name] * (1 + settings.value_stretch * gain)
            values[kind.name] = scaled + 3**0.5 * settings.value_offset * offset
    return mirror(schema, frames._replace(values=values, seen=seen), draws[:, 0] < 2 * settings.mirror - 1)
