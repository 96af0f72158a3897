"""Clips with one label each, as plain arrays."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from svrnn_jax.data.recording import Level, Recording, Schema

SHARES = (25, 50, 75)
"""The percentages of a clip after which early recognition is scored."""

type Motion = Float[np.ndarray, "time entities joints axes"]


def frames_seen(frames: int, percent: int) -> int:
    """Count that share of a clip's frames, rounding up."""
    return math.ceil(frames * percent / 100)


def clip_labels(level: Level, recordings: Sequence[Recording]) -> Int[np.ndarray, "clips"]:
    """Take the label of each clip's last frame."""
    return np.array([recording.labels[level.name][-1, 0] for recording in recordings])


def motion_of(schema: Schema, recording: Recording) -> Motion:
    """Stack all of a scene's skeletons, type after type."""
    scene = np.concatenate([recording.values[entity_type.name] for entity_type in schema.types], axis=1)
    return scene.reshape(*scene.shape[:2], -1, schema.types[0].point_size)
