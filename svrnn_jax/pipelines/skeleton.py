"""The settings of what happens before and after a model of skeletons or sensors."""

from dataclasses import replace

import numpy as np

from svrnn_jax.data.recording import Recording
from svrnn_jax.settings import Amount, Count, Settings, Size
from svrnn_jax.tasks.filtering import Passes


class Pipeline(Settings, frozen=True):
    """How frames are smoothed, how often the model is run, and how its beliefs become labels."""

    smoothing: Size = 1
    """Each frame is averaged with those before it, over this many in all."""
    passes: Passes = Passes()
    clip_frames: Count = 0
    """If not 0, a clip's label is the mean belief over this many last frames. See `clip_belief`."""
    seed: Count = 0
    """Of the noise in sampled passes and futures."""
    patience: Amount = 2.0
    """How many frames of certainty it takes to change the steady label. See `steady_labels`."""
    revised_forecast: bool = False
    """Whether the synthesiser revises the plain forecast too, which suits a model that was trained without rollouts."""


def smooth(recording: Recording, window: int) -> Recording:
    """Average each value with those of the `window - 1` frames before it. Missing values stay missing."""

    def trailing_mean(values: np.ndarray) -> np.ndarray:
        seen = np.isfinite(values)
        clean = np.where(seen, values, 0)
        total, count = clean.copy(), seen.astype(values.dtype)
        for lag in range(1, window):
            total[lag:] += clean[:-lag]
            count[lag:] += seen[:-lag]
        return np.divide(total, count, out=np.full_like(total, np.nan), where=seen)

    return replace(recording, values={name: trailing_mean(values) for name, values in recording.values.items()})
