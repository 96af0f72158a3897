"""Decoding beliefs into timelines: what a model says of one entity, or of the scene, at one level over a recording."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from svrnn_jax.data.recording import UNKNOWN, Level, Recording
from svrnn_jax.data.segments import Segment
from svrnn_jax.pipelines.calibration import Calibration, tempered
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.preprocess.resampling import LONG_GAP, Piece
from svrnn_jax.tasks.detect import steady_labels
from svrnn_jax.tasks.recognise import Beliefs, clip_belief

_BY_ROW = ("current", "following", "live", "settled")


class Timeline(NamedTuple):
    """The beliefs and labels of one holder (an entity, or the scene) at one level."""

    recording: Recording
    level: Level
    slot: int
    """The holder's column in the recording's labels."""
    entity: str
    clip: Float[np.ndarray, "classes"]
    """The belief about the recording as a whole."""
    rows: Int[np.ndarray, "rows"]
    """The recording's frames that have a belief."""
    current: Float[np.ndarray, "rows classes"]
    following: Float[np.ndarray, "rows classes"]
    live: Int[np.ndarray, "rows"]
    settled: Int[np.ndarray, "rows"]
    """These two are the steady label. See `steady_labels`."""
    breaks: Bool[np.ndarray, "rows"]
    """Where the holder is back from an absence that ends a segment."""

    @property
    def edges(self) -> Int[np.ndarray, "edges"]:
        """The first row of each run of one steady label, and then the number of rows."""
        return np.flatnonzero(np.r_[True, (np.diff(self.settled) != 0) | self.breaks[1:], True])

    def at_all_frames(self, labels: Int[np.ndarray, "rows"]) -> Int[np.ndarray, "time"]:
        """Spread a label for each row over the recording's frames, with `UNKNOWN` where there is no belief."""
        spread = np.full(len(self.recording), UNKNOWN)
        spread[self.rows] = labels
        return spread

    @property
    def segments(self) -> list[Segment]:
        """The runs of one steady label, in the recording's frames."""
        first, last = self.edges[:-1], self.edges[1:] - 1
        return list(map(Segment._make, np.c_[self.settled[first], self.rows[first], self.rows[last] + 1].tolist()))


class Predictions(NamedTuple):
    """What a predictor says of some recordings."""

    recordings: Sequence[Recording]
    """As the model took them."""
    timelines: Sequence[Sequence[Timeline]]
    """For each recording, one for each level and each holder that is seen."""
    notes: Sequence[str] = ()
    by_modality: Mapping[str, "Predictions"] = {}
    """For a model of several modalities: what each says alone."""

    @property
    def all_timelines(self) -> list[Timeline]:
        """The timelines of all recordings, in one list."""
        return [timeline for timelines in self.timelines for timeline in timelines]

    def beliefs(self, levels: Sequence[Level]) -> list[Beliefs]:
        """Gather each recording's beliefs at all of its frames. Where a holder is unseen, all classes are as likely."""
        gathered = []
        for recording, timelines in zip(self.recordings, self.timelines, strict=True):
            beliefs = Beliefs({}, {})
            for level in levels:
                holders = len(recording.holders(level)) or len(recording.entity_names)
                uniform = np.full((2, len(recording), holders, len(level.classes)), 1 / len(level.classes), np.float32)
                beliefs.current[level.name], beliefs.following[level.name] = uniform
            for timeline in timelines:
                beliefs.current[timeline.level.name][timeline.rows, timeline.slot] = timeline.current
                beliefs.following[timeline.level.name][timeline.rows, timeline.slot] = timeline.following
            gathered.append(beliefs)
        return gathered


def decode(
    recording: Recording, beliefs: Beliefs, level: Level, pipeline: Pipeline, calibration: Calibration | None
) -> Iterator[Timeline]:
    """Make the timelines of a recording in the model's steps. A holder has rows only for the steps that it is in."""
    present = recording.present(level)
    for slot, entity in enumerate(recording.holders(level)):
        rows = np.flatnonzero(present[:, slot])
        if not len(rows):
            continue
        current, following = beliefs.current[level.name][rows, slot], beliefs.following[level.name][rows, slot]
        live, settled = steady_labels(current, pipeline.patience)
        clip = clip_belief(current, pipeline.clip_frames)
        if calibration:
            clip = tempered(clip, calibration.clips / calibration.frames)
        breaks = np.diff(rows, prepend=rows[0]) > 1
        yield Timeline(recording, level, slot, entity, clip, rows, current, following, live, settled, breaks)


def at_own_frames(recording: Recording, pieces: Sequence[tuple[Piece, Sequence[Timeline]]]) -> list[Timeline]:
    """Carry timelines from the steps of each piece to the frames of the raw recording.

    Each frame takes the latest belief. The scene keeps its belief through a short time with nobody in view.
    """
    seen = np.any([np.isfinite(values).any(axis=-1) for values in recording.values.values()], axis=0)
    parts_by_level: dict[str, dict[int, list[Timeline]]] = defaultdict(lambda: defaultdict(list))
    start = 0
    for piece, timelines in pieces:
        for timeline in timelines:
            latest = np.searchsorted(timeline.rows, piece.steps, "right") - 1
            has_belief = (latest >= 0) & (piece.steps - timeline.rows[latest] <= LONG_GAP)
            if timeline.level.entity_type:
                has_belief &= seen[start : start + len(piece.steps), timeline.slot]
            rows = np.flatnonzero(has_belief)
            if len(rows):
                longest_gap = LONG_GAP if timeline.level.entity_type else 1
                breaks = np.diff(piece.steps[rows], prepend=-2 * LONG_GAP) > longest_gap
                arrays = {name: getattr(timeline, name)[latest[rows]] for name in _BY_ROW}
                part = timeline._replace(rows=start + rows, breaks=breaks, **arrays)
                parts_by_level[timeline.level.name][timeline.slot].append(part)
        start += len(piece.steps)
    return [_joined(recording, by_slot[slot]) for by_slot in parts_by_level.values() for slot in sorted(by_slot)]


def _joined(recording: Recording, parts: Sequence[Timeline]) -> Timeline:
    clip = np.average([part.clip for part in parts], axis=0, weights=[len(part.rows) for part in parts])
    arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in (*_BY_ROW, "rows", "breaks")}
    return parts[0]._replace(recording=recording, clip=clip, **arrays)  # type: ignore[arg-type]
