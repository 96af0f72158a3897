"""The unlabelled stretches that are most worth labelling: uncertain, typical of many, and unlike each other."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.distance import cdist

from svrnn_jax.data.recording import UNKNOWN, entity_slots
from svrnn_jax.data.segments import runs
from svrnn_jax.pipelines.calibration import tempered
from svrnn_jax.pipelines.neighbours import describe_motion
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.pipelines.timelines import Timeline
from svrnn_jax.preprocess.preprocessor import Preprocessor
from svrnn_jax.tasks.recognise import clip_belief

MAX_CANDIDATES = 3000
_MIN_WEIGHT = 0.05
"""A model with few labels is often sure and wrong, so no stretch counts for nothing."""


class Stretch(NamedTuple):
    """Some rows of a timeline, with one belief about them all."""

    timeline: Timeline
    rows: slice
    belief: Float[np.ndarray, "classes"]
    is_labelled: bool

    @property
    def doubt(self) -> float:
        """1 less the lead of the likeliest class over the next."""
        second, first = np.sort(np.r_[0, self.belief])[-2:]
        return float(1 - first + second)


def most_useful(predictor: Predictor, timelines: Sequence[Timeline], count: int) -> list[Stretch]:
    """Choose up to `count` unlabelled stretches, best first.

    Each is the one that most shortens the distance from the doubtful stretches to their nearest labelled one.
    """
    stretches = [stretch for timeline in timelines for stretch in _stretches(predictor.step_preprocessor, timeline)]
    labelled = [stretch for stretch in stretches if stretch.is_labelled]
    studied = {(stretch.timeline.level.name, stretch.timeline.entity) for stretch in labelled}
    studied_levels = {level for level, _ in studied}

    def is_candidate(stretch: Stretch) -> bool:
        # An individual that never has a label, where others do, is not the one being studied.
        level, entity = stretch.timeline.level.name, stretch.timeline.entity
        return not stretch.is_labelled and (level not in studied_levels or (level, entity) in studied)

    candidates = sorted(filter(is_candidate, stretches), key=lambda stretch: -stretch.doubt)[:MAX_CANDIDATES]
    if not candidates:
        return []
    size, pool = len(candidates), [*candidates, *labelled[:: len(labelled) // MAX_CANDIDATES + 1]]
    distances = np.zeros((size, len(pool)))
    for features in _descriptions(predictor, pool):
        squares = cdist(features[:size], features, "sqeuclidean")
        distances += squares / (squares.mean() or 1)
    levels, far = np.array([stretch.timeline.level.name for stretch in pool]), 2 * distances.mean()
    distances = np.where(levels[:size, None] == levels, distances, far).astype(np.float32)
    to_nearest_label, between = distances[:, size:].min(axis=1, initial=far), distances[:, :size]
    weights = np.array([_MIN_WEIGHT + stretch.doubt for stretch in candidates], np.float32)
    chosen: list[int] = []
    for _ in range(min(count, size)):
        gains = weights @ np.maximum(to_nearest_label[:, None] - between, 0)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        to_nearest_label = np.minimum(to_nearest_label, between[:, chosen[-1]])
    return [candidates[index] for index in chosen]


def _stretches(preprocessor: Preprocessor, timeline: Timeline) -> Iterator[Stretch]:
    """Yield a whole clip; or labelled bouts, and the model's own segments cut to about a bout's length."""
    known = timeline.recording.labels.get(timeline.level.name)
    labels = np.full(len(timeline.rows), UNKNOWN) if known is None else known[timeline.rows, timeline.slot]
    if not preprocessor.bout:
        yield Stretch(timeline, slice(0, len(labels)), timeline.clip, bool((labels != UNKNOWN).any()))
        return
    ticks = preprocessor.clock.ticks(timeline.recording)[timeline.rows]
    # Each of the model's segments gets a number that no class has.
    segments = len(timeline.level.classes) + np.searchsorted(timeline.edges, np.arange(len(labels)), "right")
    for run in runs(np.where(labels == UNKNOWN, segments, labels)):
        bouts = (ticks[run.stop - 1] - ticks[run.start] + 1) / preprocessor.bout
        if bouts > 0.3:
            edges = np.linspace(run.start, run.stop, 1 + min(max(round(bouts), 1), run.length)).round().astype(int)
            for start, stop in pairwise(edges):
                belief = clip_belief(timeline.current[start:stop])
                yield Stretch(timeline, slice(start, stop), belief, labels[start] != UNKNOWN)


def _descriptions(predictor: Predictor, pool: Sequence[Stretch]) -> Iterator[Float[np.ndarray, "stretches values"]]:
    """Yield what the model makes of each stretch, and for poses and sensors how it moves."""
    beliefs = np.zeros((len(pool), max(len(stretch.belief) for stretch in pool)))
    for row, stretch in zip(beliefs, pool, strict=True):
        row[: len(stretch.belief)] = np.sqrt(tempered(stretch.belief, 2))
    yield beliefs
    preprocessor, schema = predictor.file_preprocessor, predictor.schema
    if not preprocessor.modalities:
        cuts = (stretch.timeline.recording[stretch.timeline.rows[stretch.rows]] for stretch in pool)
        clips = [preprocessor.to_steps(cut, schema)[0].recording for cut in cuts]
        slots = entity_slots(schema, clips)
        # The same in either order of the entities.
        motions = np.array([[describe_motion(schema, clip, slots, order) for order in (1, -1)] for clip in clips])
        motions = np.hstack([motions.max(axis=1), motions.min(axis=1)])
        yield motions / (motions.std(axis=0) + 1e-9) if preprocessor.columns else motions
