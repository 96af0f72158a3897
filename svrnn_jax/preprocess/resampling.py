"""From a recording's own frames, however irregular, to a model's even steps and back. Nothing looks ahead."""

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
    """Frames are interpolated to even ticks, and the mean of `stride` ticks is one step of the model."""

    fps: Positive | None = None
    """Ticks a second."""
    frame_step: Positive = 1.0
    """Frame numbers a tick, where seconds are not known."""
    stride: Size = 1

    def ticks(self, reading: Recording) -> Float[np.ndarray, "time"]:
        if self.fps and reading.times is not None:
            return (reading.times - reading.times[0]) * self.fps
        return (reading.frames - reading.frames[0]) / self.frame_step


def between_steps(clock: Clock, last: np.ndarray, lag: float, future: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """The values `ahead` ticks after the frame `last`, which came `lag` ticks after the step that `future` follows."""
    # A step is a mean over ticks, and so stands for their middle.
    centres = (1 + np.arange(len(future))) * clock.stride - (clock.stride - 1) / 2 - lag
    times, values = np.r_[0, centres[centres > 0]], np.concatenate([last[None], future[centres > 0]])
    after = np.searchsorted(times, ahead).clip(1, len(times) - 1)
    share = ((ahead - times[after - 1]) / (times[after] - times[after - 1])).clip(0, 1)
    before = np.where(np.isnan(values[after - 1]), values[after], values[after - 1])
    return blend(before, values[after], share[:, None, None])


class Piece(NamedTuple):
    """The part of a recording between long gaps, as steps."""

    recording: Recording
    steps: Int[np.ndarray, "frames"]
    """For each of its own frames, the last step that is complete by then."""


def pieces(clock: Clock, recording: Recording, ticks: Float[np.ndarray, "time"]) -> list[Piece]:
    cuts = 1 + np.flatnonzero(np.diff(ticks) > LONG_GAP * clock.stride)
    spans = [slice(*ends) for ends in pairwise([0, *cuts, len(ticks)])]
    return [_piece(recording[span], ticks[span] - ticks[span.start], clock.stride) for span in spans]


def _piece(recording: Recording, ticks: np.ndarray, stride: int) -> Piece:
    steps = (ticks + EARLY).astype(int) // stride
    # The first step is the first frame alone, so that every frame has a belief.
    wanted = np.maximum(np.arange(1 - stride, steps[-1] * stride + 1), 0)
    after = np.searchsorted(ticks + EARLY, wanted).clip(max=len(ticks) - 1)
    before = np.maximum(after - 1, 0)
    share = ((wanted - ticks[before]) / np.maximum(ticks[after] - ticks[before], 1e-9)).clip(0, 1)
    share = share.astype(np.float32)[:, None, None]
    values = {}
    for name, own in recording.values.items():
        even = own[after] if (share[stride:] == 1).all() else blend(own[before], own[after], share)
        means = nanmean(even.reshape(-1, stride, *own.shape[1:]), 1) if stride > 1 else even
        values[name] = means.astype(np.float32, copy=False)
    last = after[stride - 1 :: stride]
    labels = {name: own[last] for name, own in recording.labels.items()}
    return Piece(replace(recording, frames=recording.frames[last], times=None, values=values, labels=labels), steps)
