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
    """`start` and `stop` index a recording's frames, as in a slice."""

    label: int
    start: int
    stop: int

    @property
    def span(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def length(self) -> int:
        return self.stop - self.start

    def overlap(self, other: "Segment") -> int:
        """The number of frames in both."""
        return max(min(self.stop, other.stop) - max(self.start, other.start), 0)


def runs(labels: Int[np.ndarray, "time"]) -> list[Segment]:
    """The longest stretches of one known label."""
    edges = np.flatnonzero(np.diff(labels, prepend=UNKNOWN, append=UNKNOWN)).tolist()
    return [Segment(int(labels[start]), start, stop) for start, stop in pairwise(edges) if labels[start] != UNKNOWN]


def frame_labels(segments: Sequence[Segment], frames: int, gap: int = UNKNOWN) -> Int[np.ndarray, "frames"]:
    """Labels to learn from, with `gap` outside all segments.

    A shared end point goes to the later segment, and frames on which two disagree are unknown.
    """
    labels = np.full(frames, gap, np.int32)
    starts = {one.start for one in segments if one.length}
    for label, start, stop in segments:
        own = labels[start : stop - (stop - 1 > start and stop - 1 in starts)]
        own[:] = np.where((own == gap) | (own == label), label, _DISPUTED)
    return np.where(labels == _DISPUTED, UNKNOWN, labels)
