"""What a model says of one entity, or of the scene, at one level over a whole recording."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from svrnn_jax.data.memmap import Spiller
from svrnn_jax.data.recording import Level, Recording
from svrnn_jax.data.segments import Segment
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.calibration import Calibration, tempered
from svrnn_jax.pipelines.skeleton import Pipeline, Predictor
from svrnn_jax.preprocess.preprocessor import as_pieces
from svrnn_jax.preprocess.resampling import LONG_GAP, Piece
from svrnn_jax.tasks.detect import steady_labels
from svrnn_jax.tasks.recognise import Beliefs, clip_belief

MOST_STEPS_AHEAD = 200
_FUTURES = 8


class Timeline(NamedTuple):
    recording: Recording
    level: Level
    slot: int
    entity: str
    clip: Float[np.ndarray, "classes"]
    rows: Int[np.ndarray, "rows"]
    """The recording's frames that have a belief."""
    current: Float[np.ndarray, "rows classes"]
    following: Float[np.ndarray, "rows classes"]
    live: Int[np.ndarray, "rows"]
    settled: Int[np.ndarray, "rows"]
    breaks: Bool[np.ndarray, "rows"]
    """Where the holder is back from an absence that ends a segment."""

    @property
    def edges(self) -> Int[np.ndarray, "edges"]:
        """The first row of each run of one steady label, and the number of rows."""
        return np.flatnonzero(np.r_[True, (np.diff(self.settled) != 0) | self.breaks[1:], True])

    @property
    def segments(self) -> list[Segment]:
        """Those runs, in the recording's frames."""
        first, last = self.edges[:-1], self.edges[1:] - 1
        return list(map(Segment._make, np.c_[self.settled[first], self.rows[first], self.rows[last] + 1].tolist()))


def timelines(
    levels: Sequence[Level],
    pipeline: Pipeline,
    calibration: dict[str, Calibration],
    recording: Recording,
    beliefs: Beliefs,
) -> Iterator[Timeline]:
    """Of a recording in the model's own steps. An entity has rows only for the frames that it is in."""
    for level in levels:
        present = recording.present(level)
        for slot, entity in enumerate(recording.holders(level)):
            rows = np.flatnonzero(present[:, slot])
            if len(rows):
                current, following = (side[level.name][rows, slot] for side in beliefs)
                steady = steady_labels(current, pipeline.patience)
                clip = clip_belief(current, pipeline.clip_frames)
                if own := calibration.get(level.name):
                    clip = tempered(clip, own.clips / own.frames)
                breaks = np.diff(rows, prepend=rows[0]) > 1
                yield Timeline(recording, level, slot, entity, clip, rows, current, following, *steady, breaks)


def label_readings(
    predictor: Predictor,
    readings: Sequence[Recording],
    ahead: int = 1,
    recognise: Callable[[Sequence[Recording]], list[Beliefs]] | None = None,
) -> list[Timeline]:
    """Timelines over the own frames of `fitted` readings. `recognise` replaces the model, for a baseline."""
    intake, schema = predictor.expects, predictor.model.spec.schema
    shelf = Spiller()
    pieces = [[Piece(shelf(own), steps) for own, steps in as_pieces(intake, schema, one)] for one in readings]
    recordings = [piece.recording for own in pieces for piece in own]
    beliefs = (recognise or predictor.recognise)(recordings)
    if ahead > 1:
        steps = [
            math.ceil(ahead * np.ptp(intake.clock.ticks(one)) / max(np.ptp(one.frames), 1) / intake.clock.stride - 0.01)
            for one, own in zip(readings, pieces, strict=True)
            for _ in own
        ]
        if max(steps) > MOST_STEPS_AHEAD:
            raise UserError(f"--ahead {ahead} is too far. Give at most {ahead * MOST_STEPS_AHEAD // max(steps)}.")
        for index, outlook in enumerate(predictor.anticipate(recordings, max(*steps, 1), _FUTURES)):
            following = {name: own[:, :, max(steps[index], 1) - 1] for name, own in outlook.items()}
            beliefs[index] = beliefs[index]._replace(following=following)
    rest = iter(beliefs)
    return [
        line
        for reading, own in zip(readings, pieces, strict=True)
        for line in _own_frames(predictor, reading, own, list(islice(rest, len(own))))
    ]


def _own_frames(
    predictor: Predictor, reading: Recording, pieces: Sequence[Piece], beliefs: Sequence[Beliefs]
) -> Iterator[Timeline]:
    """Each frame takes the latest belief. The scene keeps its belief through a short time with nobody in view."""
    seen = np.any([np.isfinite(values).any(axis=-1) for values in reading.values.values()], axis=0)
    levels, parts, start = predictor.levels, [], 0
    for (recording, steps), belief in zip(pieces, beliefs, strict=True):
        for line in timelines(levels, predictor.pipeline, predictor.calibration, recording, belief):
            latest = np.searchsorted(line.rows, steps, "right") - 1
            kept = (latest >= 0) & (steps - line.rows[latest] <= LONG_GAP)
            if line.level.entity_type:
                kept &= seen[start : start + len(steps), line.slot]
            rows = np.flatnonzero(kept)
            if len(rows):
                spread = (own[latest[rows]] for own in (line.current, line.following, line.live, line.settled))
                breaks = np.diff(steps[rows], prepend=-2 * LONG_GAP) > (LONG_GAP if line.level.entity_type else 1)
                parts.append(Timeline(reading, *line[1:5], start + rows, *spread, breaks))  # type: ignore[call-arg]
        start += len(steps)

    def holder(line: Timeline) -> tuple[int, int]:
        return levels.index(line.level), line.slot

    for _, group in groupby(sorted(parts, key=holder), holder):
        own = list(group)
        clip = np.average([line.clip for line in own], axis=0, weights=[len(line.rows) for line in own])
        joined = (np.concatenate(arrays) for arrays in zip(*(line[5:] for line in own), strict=True))
        yield Timeline(*own[0][:4], clip, *joined)
