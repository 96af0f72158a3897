"""Holding out part of someone's own recordings: whole subjects, else whole recordings, else stretches of time."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from svrnn_jax.data.copies import related_groups
from svrnn_jax.data.recording import UNKNOWN, Level, Recording
from svrnn_jax.errors import UserError

PARTS = 5
_STRETCHES, _SHORTEST = 10, 10


class Split(NamedTuple):
    train: list[Recording]
    test: list[Recording]


class Holdout(NamedTuple):
    unit: str
    """What is held out whole."""
    splits: list[Split]


def hold_out(readings: Sequence[Recording], levels: Sequence[Level], folds: int | None) -> Holdout | None:
    """`folds` splits, or one with a fifth held out. None if the labels are too few for any."""
    for unit, pieces, groups in _groupings(readings):
        counts = np.zeros((groups.max() + 1, sum(len(level.classes) for level in levels)))
        np.add.at(counts, groups, [_class_counts(one, levels) for one in pieces])
        labelled = np.flatnonzero(counts.any(axis=1))
        # Holding out a group says nothing if most of its classes are then never seen in training.
        shared = ((counts > 0).sum(axis=0) > 1)[counts.any(axis=0)]
        if shared.mean() < 0.5 or (unit == "subjects" and len(labelled) < 2):
            continue
        if len(labelled) < (folds or 2):
            raise UserError(f"--folds {folds}: only {len(labelled)} {unit} have labels. Give {len(labelled)} or fewer.")
        tests = _stratified(counts, folds or min(PARTS, len(labelled)))
        if folds is None:
            tests = [min(tests, key=lambda test: _unfairness(counts, test))]
        sides = [np.isin(groups, test) for test in tests]
        return Holdout(
            unit,
            [
                Split(
                    [one for one, out in zip(pieces, side, strict=True) if not out],
                    [one for one, out in zip(pieces, side, strict=True) if out and _known(one).any()],
                )
                for side in sides
            ],
        )
    return None


def _groupings(readings: Sequence[Recording]) -> Iterator[tuple[str, Sequence[Recording], np.ndarray]]:
    """From the strictest on: a name, the pieces, and the group of each. Copies are always in one group."""
    if any(one.subjects for one in readings):
        yield "subjects", readings, related_groups(readings, by_subject=True)
    groups = related_groups(readings, by_subject=False)
    yield "recordings", readings, groups
    # Of several copies, only the one with the most labels is cut up.
    ranked = sorted(range(len(readings)), key=lambda index: _known(readings[index]).sum())
    kept = [readings[index] for index in sorted({groups[index]: index for index in ranked}.values())]
    total = sum(_known(one).sum() for one in kept)
    pieces = [piece for one in kept for piece in _cut(one, max(round(_STRETCHES * _known(one).sum() / total), 2))]
    yield "stretches of time", pieces, np.arange(len(pieces))


def _known(reading: Recording) -> np.ndarray:
    return (np.hstack(list(reading.labels.values())) != UNKNOWN).any(axis=1)


def _cut(reading: Recording, count: int) -> list[Recording]:
    """Into stretches with about as many labelled frames each, at a change of label where one is near."""
    known = np.cumsum(_known(reading))
    count = min(count, known[-1] // _SHORTEST)
    changes = 1 + np.flatnonzero(np.diff(np.hstack(list(reading.labels.values())), axis=0).any(axis=1))
    cuts = {0, len(reading)}
    for part in range(1, count):
        wanted = part * known[-1] / count
        apart = np.abs(known[changes - 1] - wanted)
        near = len(changes) and apart.min() <= known[-1] / count / 2
        cuts.add(int(changes[apart.argmin()] if near else np.searchsorted(known, wanted)))
    return [reading[start:stop] for start, stop in pairwise(sorted(cuts))]


def _class_counts(reading: Recording, levels: Sequence[Level]) -> np.ndarray:
    own = [(reading.labels[level.name], len(level.classes)) for level in levels]
    return np.concatenate([np.bincount(labels[labels != UNKNOWN], minlength=count) for labels, count in own])


def _stratified(counts: np.ndarray, folds: int) -> list[np.ndarray]:
    """The groups of each fold, with the classes spread as evenly as whole groups allow."""
    weights = np.ceil(counts * 200 * folds / np.maximum(counts.sum(axis=0), 1)).astype(int)
    groups, classes = (np.repeat(index.ravel(), weights.ravel()) for index in np.indices(counts.shape))
    with warnings.catch_warnings(action="ignore"):
        splits = StratifiedGroupKFold(folds, shuffle=True, random_state=0).split(groups, classes, groups)
        return [np.unique(groups[test]) for _, test in splits if len(test)]


def _unfairness(counts: np.ndarray, test: np.ndarray) -> tuple[int, int, float]:
    """By the labels alone: the classes that training would lack, those that the test would, and its gap to 1/5."""
    held, total = counts[test].sum(axis=0), counts.sum(axis=0)
    return int((held == total).sum()), int((held == 0).sum()), abs(held.sum() / total.sum() - 1 / PARTS)
