"""How well timelines agree with someone's labels."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from svrnn_jax.data.recording import BACKGROUND, UNKNOWN, Level, Recording
from svrnn_jax.data.segments import runs
from svrnn_jax.evaluation.metrics import Scores, match_segments
from svrnn_jax.pipelines.calibration import Calibration, fit_temperature
from svrnn_jax.pipelines.timelines import Timeline

HEADLINE = ("accuracy", "macro_f1", "frame_accuracy", "segment_f1", "false_alarms_per_minute")


class Agreement(NamedTuple):
    """Of one level."""

    level: Level
    unit: str
    """What is counted: "clips" if every label holds for a whole recording, else "frames"."""
    confusion: Int[np.ndarray, "classes classes+1"]
    """True by found. The last column counts those without a belief, because nobody was seen."""
    scores: Scores


class _Case(NamedTuple):
    reading: Recording
    truth: Int[np.ndarray, "time"]
    line: Timeline | None

    @property
    def found(self) -> Int[np.ndarray, "time"]:
        full = np.full(len(self.truth), UNKNOWN)
        if self.line:
            full[self.line.rows] = self.line.current.argmax(axis=1)
        return full


def compare(level: Level, readings: Sequence[Recording], lines: Sequence[Timeline]) -> Agreement | None:
    """Over the labelled frames. `level` has the model's classes, then any that only the labels have."""
    cases, count = list(_cases(level, readings, lines)), len(level.classes)
    if not cases:
        return None
    truth = np.concatenate([case.truth for case in cases])
    found = np.concatenate([case.found for case in cases])
    truth, found, unit = truth[truth != UNKNOWN], found[truth != UNKNOWN], "frames"
    scores = {"frame_accuracy": float(np.mean(truth == found))}
    if _are_clips(cases):
        truth, unit = np.array([case.truth[0] for case in cases]), "clips"
        found = np.array([case.line.clip.argmax() if case.line else UNKNOWN for case in cases])
    confusion = np.zeros((count, count + 1), int)
    np.add.at(confusion, (truth, found), 1)
    precision, recall, f1 = class_scores(confusion)
    scores = {"accuracy": float(np.mean(truth == found)), "macro_f1": float(np.nanmean(f1))} | scores
    scores |= _segment_scores(level, cases)
    for name, values in (("precision", precision), ("recall", recall)):
        scores |= {f"{name}_{label}": float(one) for label, one in zip(level.classes, values, strict=True) if one >= 0}
    return Agreement(level, unit, confusion, scores)


def compare_all(
    levels: Sequence[Level], readings: Sequence[Recording], methods: Mapping[str, Sequence[Timeline]]
) -> dict[str, list[Agreement]]:
    """For each method, the levels that have labels."""
    return {name: [one for level in levels if (one := compare(level, readings, own))] for name, own in methods.items()}


def class_scores(confusion: np.ndarray) -> list[Float[np.ndarray, "classes"]]:
    """Precision, recall and F1, each NaN for a class that gives it nothing to count."""
    hits, found, true = np.diag(confusion), confusion.sum(axis=0)[:-1], confusion.sum(axis=1)
    return [hits / np.where(total > 0, total, np.nan) for total in (found, true, (found + true) / 2)]


def named_scores(agreements: Sequence[Agreement], several: bool) -> Scores:
    """With `several` levels, each score has its level's name in front, and the plain name is the mean over levels."""
    if not several:
        return agreements[0].scores
    means = {name: [one.scores[name] for one in agreements if name in one.scores] for name in HEADLINE}
    own = {f"{one.level.name}_{name}": value for one in agreements for name, value in one.scores.items()}
    return {name: float(np.mean(values)) for name, values in means.items() if values} | own


def calibrate(level: Level, readings: Sequence[Recording], lines: Sequence[Timeline]) -> Calibration:
    """From the timelines of an uncalibrated model, on readings that it did not train on."""
    cases = [case for case in _cases(level, readings, lines) if case.line]
    held = [(case.line, case.truth[case.line.rows]) for case in cases if case.line]
    if not any((truth != UNKNOWN).any() for _, truth in held):
        return Calibration()
    beliefs, truth = np.concatenate([line.current for line, _ in held]), np.concatenate([own for _, own in held])
    bouts = sum(len(runs(own)) for _, own in held)
    frames = fit_temperature(beliefs[truth != UNKNOWN], truth[truth != UNKNOWN], bouts)
    if not _are_clips(cases):
        return Calibration(frames, frames)
    clips, labels = np.array([line.clip for line, _ in held]), np.array([own[0] for _, own in held])
    return Calibration(frames, fit_temperature(clips, labels, len(labels)))


def _cases(level: Level, readings: Sequence[Recording], lines: Sequence[Timeline]) -> Iterator[_Case]:
    own = {(id(line.recording), line.slot): line for line in lines if line.level.name == level.name}
    for reading in readings:
        labels = reading.labels[level.name]
        for slot in np.flatnonzero((labels != UNKNOWN).any(axis=0)).tolist():
            yield _Case(reading, labels[:, slot], own.get((id(reading), slot)))


def _are_clips(cases: Sequence[_Case]) -> bool:
    return all((case.truth == case.truth[0]).all() for case in cases)


def _segment_scores(level: Level, cases: Sequence[_Case]) -> Scores:
    """Of the steady label, cut to the labelled frames. Background is no segment."""
    background = level.classes.index(BACKGROUND) if BACKGROUND in level.classes else UNKNOWN
    hits = false_alarms = segments = 0
    minutes = 0.0
    for case in cases:
        steady = np.full(len(case.truth), UNKNOWN)
        for segment in case.line.segments if case.line else ():
            steady[segment.span] = segment.label
        known = case.truth != UNKNOWN
        claims, real = (
            runs(np.where(known & (labels != background), labels, UNKNOWN)) for labels in (steady, case.truth)
        )
        matched, stray = match_segments(claims, real)
        hits, false_alarms, segments = hits + matched, false_alarms + stray, segments + len(claims) + len(real)
        minutes += known.sum() / (case.reading.fps or np.nan) / 60
    scores = {"segment_f1": 2 * hits / segments} if segments else {}
    return scores | ({"false_alarms_per_minute": float(false_alarms / minutes)} if minutes > 0 else {})
