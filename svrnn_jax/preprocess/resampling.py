"""Resample a recording's frames, however irregular, to a model's even steps, and back. Nothing looks ahead."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from svrnn_jax.data.missing import nanmean
from svrnn_jax.data.recording import Recording, blend
from svrnn_jax.settings import Positive, Settings, Size

LONG_GAP = 30
"""After this many steps without a frame, the model starts afresh."""
EARLY = 0.25
"""A frame that comes this share of a tick early still counts for it, because clocks jitter."""


class Clock(Settings, frozen=True):
    """A model's rate. Frames are interpolated to even ticks, and the mean of `stride` ticks is one step."""

    fps: Positive | None = None
    """Ticks a second."""
    frame_step: Positive = 1.0
    """Frame numbers a tick, where seconds are not known."""
    stride: Size = 1

    def ticks(self, recording: Recording) -> Float[np.ndarray, "time"]:
        """Give the time of each frame, in ticks since the first."""
        if self.fps and recording.times is not None:
            return (recording.times - recording.times[0]) * self.fps
        return (recording.frames - recording.frames[0]) / self.frame_step


def steps_to_frames(clock: Clock, last: np.ndarray, lag: float, future: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """Interpolate a forecast from the model's steps to a recording's frames.

    Args:
        clock: The model's rate.
        last: The last frame that was seen, entities × size.
        lag: The ticks from the last complete step to that frame.
        future: The steps after the last complete one, steps × entities × size.
        ahead: The time of each wanted frame, in ticks after `last`.

    Returns:
        Frames × entities × size.
    """
    # A step is a mean over ticks, and so stands for their middle.
    centres = (1 + np.arange(len(future))) * clock.stride - (clock.stride - 1) / 2 - lag
    times, values = np.r_[0, centres[centres > 0]], np.concatenate([last[None], future[centres > 0]])
    after = np.searchsorted(times, ahead).clip(1, len(times) - 1)
    share = ((ahead - times[after - 1]) / (times[after] - times[after - 1])).clip(0, 1)
    before = np.where(np.isnan(values[after - 1]), values[after], values[after - 1])
    return blend(before, values[after], share[:, None, None])


class Piece(NamedTuple):
    """The part of a recording between long gaps, resampled."""

    recording: Recording
    """It has one row for each step."""
    steps: Int[np.ndarray, "frames"]
    """For each of the original frames, the last step that is complete by then."""


def pieces(clock: Clock, recording: Recording, ticks: Float[np.ndarray, "time"]) -> list[Piece]:
    """Cut a recording at its long gaps, and resample each part to steps. `ticks` is each frame's time on `clock`."""
    cuts = 1 + np.flatnonzero(np.diff(ticks) > LONG_GAP * clock.stride)
    spans = pairwise([0, *cuts, len(ticks)])
    return [_resample(recording[start:stop], ticks[start:stop] - ticks[start], clock.stride) for start, stop in spans]


def _resample(recording: Recording, ticks: np.ndarray, stride: int) -> Piece:
    steps = (ticks + EARLY).astype(int) // stride
    # The first step is the first frame alone, so that every frame has a prediction.
    wanted = np.maximum(np.arange(1 - stride, steps[-1] * stride + 1), 0)
    after = np.searchsorted(ticks + EARLY, wanted).clip(max=len(ticks) - 1)
    before = np.maximum(after - 1, 0)
    share = ((wanted - ticks[before]) / np.maximum(ticks[after] - ticks[before], 1e-9)).clip(0, 1)
    share = share.astype(np.float32)[:, None, None]
    values = {}
    for name, array in recording.values.items():
        even = array[after] if (share[stride:] == 1).all() else blend(array[before], array[after], share)
        means = nanmean(even.reshape(-1, stride, *array.shape[1:]), 1) if stride > 1 else even
        values[name] = means.astype(np.float32, copy=False)
    last = after[stride - 1 :: stride]
    labels = {name: array[last] for name, array in recording.labels.items()}
    return Piece(replace(recording, frames=recording.frames[last], times=None, values=values, labels=labels), steps)
