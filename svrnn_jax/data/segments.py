"""Stretches of frames with one label, and their conversion from and to a label for each frame."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

UNKNOWN = -1
"""The label of a frame that has none."""
_DISPUTED = -3


class Segment(NamedTuple):
    """A stretch of frames with one class. `start` and `stop` index a recording's frames, as in a slice."""

    label: int
    start: int
    stop: int

    @property
    def span(self) -> slice:
        """Its frames, as an index."""
        return slice(self.start, self.stop)

    @property
    def length(self) -> int:
        """Its number of frames."""
        return self.stop - self.start

    def overlap(self, other: "Segment") -> int:
        """Count the frames that are in both segments."""
        return max(min(self.stop, other.stop) - max(self.start, other.start), 0)


def runs(labels: Int[np.ndarray, "time"]) -> list[Segment]:
    """Split each frame's labels into the longest segments of one class, leaving out `UNKNOWN`."""
    edges = np.flatnonzero(np.diff(labels, prepend=UNKNOWN, append=UNKNOWN)).tolist()
    return [Segment(int(labels[start]), start, stop) for start, stop in pairwise(edges) if labels[start] != UNKNOWN]


def frame_labels(segments: Sequence[Segment], frames: int, gap: int = UNKNOWN) -> Int[np.ndarray, "frames"]:
    """Label each of this many `frames` for training, with `gap` outside all segments.

    A shared end point goes to the later segment, and frames on which two disagree are unknown.
    """
    labels = np.full(frames, gap, np.int32)
    starts = {segment.start for segment in segments if segment.length}
    for label, start, stop in segments:
        shares_end = stop - 1 > start and stop - 1 in starts
        covered = labels[start : stop - 1 if shares_end else stop]
        covered[:] = np.where((covered == gap) | (covered == label), label, _DISPUTED)
    return np.where(labels == _DISPUTED, UNKNOWN, labels)
