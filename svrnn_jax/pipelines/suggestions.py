"""The unlabelled stretches that are most worth labelling: uncertain, typical of many, and unlike each other."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.distance import cdist

from svrnn_jax.data.batching import entity_slots
from svrnn_jax.data.recording import UNKNOWN
from svrnn_jax.data.segments import runs
from svrnn_jax.pipelines.calibration import tempered
from svrnn_jax.pipelines.neighbours import describe_motion
from svrnn_jax.pipelines.saved import AnyModel
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.pipelines.timelines import Timeline
from svrnn_jax.preprocess.preprocessor import as_pieces
from svrnn_jax.tasks.recognise import clip_belief

MOST_CANDIDATES = 3000
_LEAST_WEIGHT = 0.05
"""A model with few labels is often sure and wrong, so no stretch counts for nothing."""


class Stretch(NamedTuple):
    line: Timeline
    rows: slice
    """Of the timeline."""
    belief: Float[np.ndarray, "classes"]
    is_labelled: bool

    @property
    def doubt(self) -> float:
        """1 less the lead of the likeliest class over the next."""
        second, first = np.sort(np.r_[0, self.belief])[-2:]
        return float(1 - first + second)


def most_useful(model: AnyModel, lines: Sequence[Timeline], count: int) -> list[Stretch]:
    """Best first. Each most shortens the distance from the doubtful stretches to the nearest one with a label."""
    every = [stretch for line in lines for stretch in _stretches(model, line)]
    known = [one for one in every if one.is_labelled]
    # An individual that never has a label, where others do, is not the one being studied.
    studied = {(one.line.level.name, one.line.entity) for one in known}
    begun = {level for level, _ in studied}
    wanted = (
        one for one in every if one.line.level.name not in begun or (one.line.level.name, one.line.entity) in studied
    )
    free = sorted((one for one in wanted if not one.is_labelled), key=lambda one: -one.doubt)[:MOST_CANDIDATES]
    if not free:
        return []
    pool = [*free, *known[:: len(known) // MOST_CANDIDATES + 1]]
    apart = sum(_relative(cdist(view[: len(free)], view, "sqeuclidean")) for view in _views(model, pool))
    levels = np.array([one.line.level.name for one in pool])
    far = 2 * np.mean(apart)
    apart = np.where(levels[: len(free), None] == levels, apart, far).astype(np.float32)
    nearest, between = apart[:, len(free) :].min(axis=1, initial=far), apart[:, : len(free)]
    weights = np.array([_LEAST_WEIGHT + one.doubt for one in free], np.float32)
    chosen: list[int] = []
    for _ in range(min(count, len(free))):
        gains = weights @ np.maximum(nearest[:, None] - between, 0)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        nearest = np.minimum(nearest, between[:, chosen[-1]])
    return [free[index] for index in chosen]


def _stretches(model: AnyModel, line: Timeline) -> Iterator[Stretch]:
    """Whole clips; or labelled bouts, and the model's own segments cut to about a bout's length."""
    recording = line.recording
    labels = recording.labels.get(line.level.name, np.full((len(recording), line.slot + 1), UNKNOWN))[
        line.rows, line.slot
    ]
    teacher = model if isinstance(model, Predictor) else model.svrnns[0] if model.components else None
    if teacher is None or not teacher.expects.bout:
        yield Stretch(line, slice(0, len(labels)), line.clip, bool((labels != UNKNOWN).any()))
        return
    ticks = teacher.expects.clock.ticks(recording)[line.rows]  # type: ignore[arg-type]
    segment = np.searchsorted(line.edges, np.arange(len(labels)), "right")
    for run in runs(np.where(labels == UNKNOWN, segment + len(line.level.classes), labels)):
        bouts = (ticks[run.stop - 1] - ticks[run.start] + 1) / teacher.expects.bout
        edges = np.linspace(run.start, run.stop, 1 + min(max(round(bouts), 1), run.length)).round().astype(int)
        for start, stop in zip(edges[:-1], edges[1:], strict=True) if bouts > 0.3 else ():
            yield Stretch(line, slice(start, stop), clip_belief(line.current[start:stop]), labels[start] != UNKNOWN)


def _views(model: AnyModel, pool: Sequence[Stretch]) -> Iterator[Float[np.ndarray, "stretches values"]]:
    """What the model makes of each stretch, and for poses how it moves."""
    beliefs = np.zeros((len(pool), max(len(one.belief) for one in pool)))
    for row, one in zip(beliefs, pool, strict=True):
        row[: len(one.belief)] = np.sqrt(tempered(one.belief, 2))
    yield beliefs
    if isinstance(model, Predictor):
        schema = model.model.spec.schema
        cuts = (one.line.recording[one.line.rows[one.rows]] for one in pool)
        steps = [as_pieces(model.expects, schema, cut)[0].recording for cut in cuts]  # type: ignore[arg-type]
        slots = entity_slots(schema, steps)
        # In either order of the entities.
        motions = np.array([[describe_motion(schema, one, slots, order) for order in (1, -1)] for one in steps])
        motions = np.hstack([motions.max(axis=1), motions.min(axis=1)])
        yield motions / (motions.std(axis=0) + 1e-9) if model.expects.columns else motions


def _relative(distances: np.ndarray) -> np.ndarray:
    return distances / (distances.mean() or 1)
