"""The protocol for untrimmed recordings: recognise each action early, in and out of context, and detect it."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from sklearn.metrics import confusion_matrix

from svrnn_jax.data.recording import BACKGROUND, Recording
from svrnn_jax.data.segments import Segment, runs
from svrnn_jax.evaluation.metrics import SHARES, Scores, f1, frames_seen, match_segments
from svrnn_jax.evaluation.protocol import Scored, Trial
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.pipelines.tables import make_tables
from svrnn_jax.tasks.detect import Steady, steady_labels

PERCENTS = (*SHARES, 100)


class Timeline(NamedTuple):
    recording: str
    truth: Sequence[Segment]
    likeliest: np.ndarray
    steady: np.ndarray


class Details(NamedTuple):
    confusion: np.ndarray
    """Of whole segments, seen with their history."""
    timelines: list[Timeline]


def check(trial: Trial) -> None:
    if not all(trial.dataset.segments.get(one.name) for one in trial.split.test) or not trial.dataset.schema.fps:
        raise ValueError("has recordings with no segments to detect. Choose another evaluation.protocol")


def score(trial: Trial, predictor: Predictor) -> Scored:
    schema, (train, test) = trial.dataset.schema, trial.split
    level, truth = schema.levels[0], [trial.dataset.segments[one.name] for one in test]
    actions = np.array([index for index, name in enumerate(level.classes) if name != BACKGROUND])
    beliefs = predictor.recognise(test)
    current = [belief.current[level.name][:, 0] for belief in beliefs]
    alone = [one[segment.span] for one, segments in zip(test, truth, strict=True) for segment in segments]
    spliced, reordered = zip(*map(shuffled, test, truth), strict=True)

    def recognised(recordings: Sequence[Recording]) -> list[np.ndarray]:
        return [belief.current[level.name][:, 0] for belief in predictor.recognise(recordings)]

    cases = {
        "": (_cut(current, truth), _labels(truth)),
        "segmented_": (recognised(alone), _labels(truth)),
        "shuffled_": (_cut(recognised(spliced), reordered), _labels(reordered)),
    }
    scores = {
        f"{case}f1_at_{percent}": f1(labels, [majority(piece, actions, percent) for piece in pieces])
        for case, (pieces, labels) in cases.items()
        for percent in PERCENTS
    }
    order = usual_order([trial.dataset.segments[one.name] for one in train])
    counted = [order[min(place, len(order) - 1)] for segments in truth for place in range(len(segments))]
    order_only = {f"{case}f1_at_{n}": f1(cases[case][1], counted) for case in ("", "shuffled_") for n in PERCENTS}
    baselines = {"order_only": order_only}
    steady = [steady_labels(own, predictor.pipeline.patience) for own in current]
    if BACKGROUND in level.classes:
        assert schema.fps
        background = level.classes.index(BACKGROUND)
        scores |= detection_scores(steady, truth, background, schema.fps)
        raw = [steady_labels(own, 0) for own in current]
        baselines["no_patience"] = detection_scores(raw, truth, background, schema.fps)
    whole = [majority(piece, actions, 100) for piece in cases[""][0]]
    timelines = [
        Timeline(one.name, segments, own.argmax(axis=-1), held.settled)
        for one, segments, own, held in zip(test, truth, current, steady, strict=True)
    ]
    details = Details(confusion_matrix(_labels(truth), whole, labels=actions), timelines)
    return Scored(scores, baselines, make_tables(predictor, test, beliefs), details)


def majority(probabilities: np.ndarray, actions: np.ndarray, percent: int) -> int:
    """The action that is likeliest in most of a segment's first frames. Their summed probability breaks a tie."""
    seen = probabilities[: frames_seen(len(probabilities), percent), actions]
    votes = np.bincount(seen.argmax(axis=1), minlength=len(actions))
    return int(actions[np.argmax(votes + seen.mean(axis=0) / 2)])


def shuffled(recording: Recording, segments: Sequence[Segment]) -> tuple[Recording, list[Segment]]:
    """The actions alone, end to end, in a random order that depends only on the recording's name."""
    order = [
        segments[index]
        for index in np.random.default_rng(zlib.crc32(recording.name.encode())).permutation(len(segments)).tolist()
    ]
    times = np.concatenate([np.arange(one.start, one.stop) for one in order])
    stops = np.cumsum([one.length for one in order]).tolist()
    moved = [Segment(one.label, stop - one.length, stop) for one, stop in zip(order, stops, strict=True)]
    return replace(recording[times], frames=np.arange(len(times))), moved


def usual_order(recordings: Sequence[Sequence[Segment]]) -> list[int]:
    """The commonest action in each place."""
    places = zip_longest(*recordings)
    return [Counter(one.label for one in place if one).most_common(1)[0][0] for place in places]


def detection_scores(
    steady: Sequence[Steady], truth: Sequence[Sequence[Segment]], background: int, fps: float
) -> Scores:
    """Segment F1, the delay of the live label, and how often a segment touches no action of its class."""
    hits = found = false_alarms = 0
    delays = []
    for (live, settled), real in zip(steady, truth, strict=True):
        claims = [one for one in runs(settled) if one.label != background]
        matched, stray = match_segments(claims, real)
        hits, found, false_alarms = hits + matched, found + len(claims), false_alarms + stray
        for one in real:
            delays += np.flatnonzero(live[one.span] == one.label)[:1].tolist()
    wanted, minutes = sum(map(len, truth)), sum(len(one.live) for one in steady) / fps / 60
    scores = {
        "segment_f1": 2 * hits / (found + wanted),
        "noticed": len(delays) / wanted,
        "false_alarms_per_minute": false_alarms / minutes,
        "segments_per_action": found / wanted,
    }
    return scores | ({"delay_seconds": float(np.mean(delays)) / fps} if delays else {})


def _cut(probabilities: Sequence[np.ndarray], segments: Sequence[Sequence[Segment]]) -> list[np.ndarray]:
    return [own[one.span] for own, listed in zip(probabilities, segments, strict=True) for one in listed]


def _labels(segments: Sequence[Sequence[Segment]]) -> list[int]:
    return [one.label for listed in segments for one in listed]
