"""The protocol for untrimmed recordings: recognise each action early, in and out of context, and detect it."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from sklearn.metrics import confusion_matrix

from svrnn_jax.data.clips import SHARES, frames_seen
from svrnn_jax.data.recording import BACKGROUND, Recording
from svrnn_jax.data.segments import Segment, runs
from svrnn_jax.evaluation.metrics import Scores, f1, segment_scores
from svrnn_jax.evaluation.protocol import Scored, Trial
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.tasks.detect import Steady
from svrnn_jax.tasks.recognise import Beliefs

PERCENTS = (*SHARES, 100)

type Segments = Sequence[Sequence[Segment]]
"""Of each recording."""


def check(trial: Trial) -> None:
    """Require published segments and a frame rate."""
    dataset = trial.dataset
    if not all(dataset.segments.get(recording.name) for recording in trial.split.test) or not dataset.schema.fps:
        raise ValueError("has recordings with no segments to detect. Choose another evaluation.protocol")


def score(trial: Trial, predictor: Predictor) -> Scored:
    """Score recognition with history, alone and in shuffled order. The details are the first one's confusion matrix."""
    schema, (train, test) = trial.dataset.schema, trial.split
    level, truth = schema.levels[0], [trial.dataset.segments[recording.name] for recording in test]
    actions = np.array([index for index, name in enumerate(level.classes) if name != BACKGROUND])

    def recognised(beliefs: Sequence[Beliefs], segments: Segments) -> _Recognised:
        pairs = zip(beliefs, segments, strict=True)
        parts = [belief.current[level.name][segment.span, 0] for belief, listed in pairs for segment in listed]
        found = {percent: [majority(part, actions, percent) for part in parts] for percent in PERCENTS}
        return _Recognised([segment.label for listed in segments for segment in listed], found)

    predictions = predictor.predict(test)
    alone = [recording[segment.span] for recording, listed in zip(test, truth, strict=True) for segment in listed]
    whole = [[Segment(segment.label, 0, segment.length)] for listed in truth for segment in listed]
    spliced, reordered = zip(*map(shuffled, test, truth), strict=True)
    cases = {
        "f1": recognised(predictions.beliefs(predictor.levels), truth),
        "segmented_f1": recognised(predictor.recognise(alone), whole),
        "shuffled_f1": recognised(predictor.recognise(spliced), reordered),
    }
    scores = {
        f"{name}_at_{share}": f1(case.truth, case.found[share]) for name, case in cases.items() for share in PERCENTS
    }
    order = usual_order([trial.dataset.segments[recording.name] for recording in train])
    by_order = [order[min(place, len(order) - 1)] for listed in truth for place in range(len(listed))]
    order_only = {name: f1(cases[name].truth, by_order) for name in ("f1", "shuffled_f1")}
    references = {"order_only": {f"{name}_at_{share}": order_only[name] for name in order_only for share in PERCENTS}}
    if BACKGROUND in level.classes:
        assert schema.fps
        background, timelines = level.classes.index(BACKGROUND), [first for first, *_ in predictions.timelines]
        steady = [Steady(*map(timeline.at_all_frames, (timeline.live, timeline.settled))) for timeline in timelines]
        likeliest = [timeline.at_all_frames(timeline.current.argmax(axis=1)) for timeline in timelines]
        unsteady = [Steady(labels, labels) for labels in likeliest]
        scores |= detection_scores(steady, truth, background, schema.fps)
        references["no_patience"] = detection_scores(unsteady, truth, background, schema.fps)
    confusion = confusion_matrix(cases["f1"].truth, cases["f1"].found[100], labels=actions)
    return Scored(scores, predictions, references, confusion)


class _Recognised(NamedTuple):
    """The class of every action, and the one found after each of `PERCENTS` of it."""

    truth: list[int]
    found: dict[int, list[int]]


def majority(probabilities: np.ndarray, actions: np.ndarray, percent: int) -> int:
    """Find the action that is likeliest in most of a segment's first frames. Their summed probability breaks a tie."""
    seen = probabilities[: frames_seen(len(probabilities), percent), actions]
    votes = np.bincount(seen.argmax(axis=1), minlength=len(actions))
    return int(actions[np.argmax(votes + seen.mean(axis=0) / 2)])


def shuffled(recording: Recording, segments: Sequence[Segment]) -> tuple[Recording, list[Segment]]:
    """Splice the actions end to end, in a random order that depends only on the recording's name."""
    rng = np.random.default_rng(zlib.crc32(recording.name.encode()))
    order = [segments[index] for index in rng.permutation(len(segments)).tolist()]
    rows = np.concatenate([np.arange(segment.start, segment.stop) for segment in order])
    stops = np.cumsum([segment.length for segment in order]).tolist()
    moved = [Segment(segment.label, stop - segment.length, stop) for segment, stop in zip(order, stops, strict=True)]
    spliced = replace(recording[rows], frames=np.arange(len(rows)), times=None)
    return spliced.at_rate(recording.fps), moved


def usual_order(recordings: Segments) -> list[int]:
    """Find the commonest action in each place."""
    places = zip_longest(*recordings)
    return [Counter(segment.label for segment in place if segment).most_common(1)[0][0] for place in places]


def detection_scores(steady: Sequence[Steady], truth: Segments, background: int, fps: float) -> Scores:
    """Score the settled segments, and how soon the live label names each action."""
    found = [[segment for segment in runs(labels.settled) if segment.label != background] for labels in steady]
    delays = []
    for labels, real in zip(steady, truth, strict=True):
        for segment in real:
            delays += np.flatnonzero(labels.live[segment.span] == segment.label)[:1].tolist()
    actions, minutes = sum(map(len, truth)), sum(len(labels.live) for labels in steady) / fps / 60
    scores = segment_scores(found, truth, minutes)
    scores |= {"noticed": len(delays) / actions, "segments_per_action": sum(map(len, found)) / actions}
    return scores | ({"delay_seconds": float(np.mean(delays)) / fps} if delays else {})
