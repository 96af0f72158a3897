"""Random changes to one packed row, the same for every frame of a piece."""

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.recording import Schema
from svrnn_jax.model.geometry import as_points, as_values, mirror, turn
from svrnn_jax.settings import Amount, Settings, Share

_UNIT_DEVIATION = 3**0.5
"""The factor that gives a uniform draw from -1 to 1 a standard deviation of 1."""


class Augmentation(Settings, frozen=True):
    """How much each piece of a training batch is changed."""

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
    """Mirror, turn, stretch, shift and hide parts of one packed row. All frames of a piece change in the same way."""
    # Everything is drawn for every frame, and a piece uses the draws of its first.
    piece_start = jax.lax.cummax(jnp.where(frames.first, jnp.arange(len(frames.first)), 0))
    scene_key, *type_keys = jax.random.split(key, 1 + len(schema.types))
    draws = jax.random.uniform(scene_key, (len(frames.first), 5), minval=-1)[piece_start]
    angle = settings.turn * draws[:, None, 1]
    stretch = 1 + settings.stretch * draws[:, None, None, 2:]
    direction = jnp.stack([jnp.cos(angle), jnp.sin(angle)], axis=-1)
    values, seen = dict(frames.values), dict(frames.seen)
    for entity_type, type_key in zip(schema.types, type_keys, strict=True):
        name, skeleton = entity_type.name, entity_type.skeleton
        if skeleton:
            points = as_points(entity_type, values[name])
            points = turn(skeleton, points, direction) * stretch[..., : skeleton.dimensions]
            offset = jax.random.uniform(type_key, points.shape, minval=-1)[piece_start]
            values[name] = as_values(points + _UNIT_DEVIATION * settings.offset * offset)
            shown = jax.random.bernoulli(jax.random.fold_in(type_key, 1), 1 - settings.hide, points.shape[:-1])
            shown = shown[piece_start].at[..., skeleton.root].set(True)
            seen[name] = seen[name] & jnp.repeat(shown, skeleton.dimensions, axis=-1)
        elif settings.value_offset or settings.value_stretch:
            offset, gain = jax.random.uniform(type_key, (2, *values[name].shape), minval=-1)[:, piece_start]
            scaled = values[name] * (1 + settings.value_stretch * gain)
            values[name] = scaled + _UNIT_DEVIATION * settings.value_offset * offset
    return mirror(schema, frames._replace(values=values, seen=seen), draws[:, 0] < 2 * settings.mirror - 1)
