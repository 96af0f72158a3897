"""Splitting recordings into a training and a test side. A rule says which are held out, and `split` divides."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn.model_selection import StratifiedGroupKFold

from svrnn_jax.data.copies import related_groups
from svrnn_jax.data.recording import UNKNOWN, Dataset, Level, Recording
from svrnn_jax.data.segments import runs
from svrnn_jax.errors import UserError

_VALIDATION_SHARE = 0.25
_HOLDOUT_PARTS = 5
"""By default, one of this many parts is held out."""
_STRETCHES, _SHORTEST_STRETCH = 10, 10


class Split(NamedTuple):
    """The recordings that one fold trains on, and those that it is scored on."""

    train: list[Recording]
    test: list[Recording]


def split(recordings: Sequence[Recording], held_out: Iterable[bool]) -> Split:
    """Put each recording on the side that its flag says."""
    sides = Split([], [])
    for recording, is_held_out in zip(recordings, held_out, strict=True):
        (sides.test if is_held_out else sides.train).append(recording)
    return sides


def published_splits(dataset: Dataset, validation: bool = False) -> list[Split]:
    """Make a benchmark's own folds.

    Args:
        validation: score on one subject of each training side, and leave the fold's test recordings out altogether.
            It is the subject in nearest to a quarter of the recordings, among those held out least often so far.
    """
    splits = []
    times_held_out: Counter[str] = Counter()
    for names in dataset.test_folds:
        fold = split(dataset.recordings, (recording.name in names for recording in dataset.recordings))
        if validation:
            counts = Counter(subject for recording in fold.train for subject in recording.subjects)
            gaps = {name: abs(count / len(fold.train) - _VALIDATION_SHARE) for name, count in counts.items()}
            *_, subject = min((times_held_out[name], gap, name) for name, gap in gaps.items())
            times_held_out[subject] += 1
            fold = split(fold.train, (subject in recording.subjects for recording in fold.train))
        splits.append(fold)
    return splits


def held_out_splits(
    dataset: Dataset, folds: int | None, comparable: Sequence[Recording] = ()
) -> tuple[str, list[Split]]:
    """Hold out whole subjects, else whole recordings, else stretches of time, with the classes spread evenly.

    Args:
        folds: how many splits to make. None makes one, with a fifth held out.
        comparable: the same recordings in one unit, if that makes copies easier to find.

    Returns:
        What is held out whole, and the splits. There are none if the labels are too few.
    """
    levels = dataset.schema.levels
    for unit, recordings, groups in _groupings(dataset.recordings, comparable or dataset.recordings):
        counts = np.zeros((groups.max() + 1, sum(len(level.classes) for level in levels)))
        np.add.at(counts, groups, [_class_counts(recording, levels) for recording in recordings])
        labelled_groups = np.count_nonzero(counts.any(axis=1))
        # Holding out a group says nothing if most of its classes are then never seen in training.
        in_several_groups = ((counts > 0).sum(axis=0) > 1)[counts.any(axis=0)]
        if in_several_groups.mean() < 0.5 or (unit == "subjects" and labelled_groups < 2):
            continue
        if labelled_groups < (folds or 2):
            raise UserError(f"--folds {folds}: only {labelled_groups} {unit} have labels. Give that many or fewer.")
        test_groups = _stratified_groups(counts, folds or min(_HOLDOUT_PARTS, int(labelled_groups)))
        if folds is None:
            test_groups = [min(test_groups, key=lambda test: _imbalance(counts, test))]
        splits = [split(recordings, np.isin(groups, test)) for test in test_groups]
        return unit, [Split(train, [part for part in test if part.is_labelled]) for train, test in splits]
    return "", []


def inner_folds(clips: Sequence[Recording], labels: Int[np.ndarray, "clips"], count: int) -> Int[np.ndarray, "clips"]:
    """Give each training clip one of up to `count` folds, by subject if there are several, and with copies together."""
    groups = related_groups(clips, by_subject=True)
    if groups.max() < 2:
        groups = related_groups(clips, by_subject=False)
    # Dealt out in the order of their classes, so that each class is spread over the folds.
    in_class_order = dict.fromkeys(groups[np.argsort(labels, kind="stable")].tolist())
    fold_of = {group: rank % count for rank, group in enumerate(in_class_order)}
    return np.array([fold_of[group] for group in groups])


def with_few_labels(levels: Sequence[Level], fold: Split, fraction: float, rng: np.random.Generator) -> Split:
    """Keep the labels of that share of each class's training clips or segments, and of at least one."""
    if fraction == 1:
        return fold
    train = [
        replace(recording, labels={name: np.full_like(labels, UNKNOWN) for name, labels in recording.labels.items()})
        for recording in fold.train
    ]
    for level in levels:
        stretches = [
            (emptied.labels[level.name][run.span, slot], run.label)
            for recording, emptied in zip(fold.train, train, strict=True)
            for slot, column in enumerate(recording.labels[level.name].T)
            for run in runs(column)
        ]
        for label in range(len(level.classes)):
            members = [frames for frames, stretch_label in stretches if stretch_label == label]
            for index in rng.permutation(len(members))[: max(round(fraction * len(members)), 1)]:
                members[index][:] = label
    return Split(train, fold.test)


def _groupings(
    recordings: Sequence[Recording], comparable: Sequence[Recording]
) -> Iterator[tuple[str, Sequence[Recording], np.ndarray]]:
    """Yield, from the strictest on: a name, the recordings or their stretches, and the group of each."""
    if any(recording.subjects for recording in recordings):
        yield "subjects", recordings, related_groups(comparable, by_subject=True)
    groups = related_groups(comparable, by_subject=False)
    yield "recordings", recordings, groups
    # Of several copies, only the one with the most labels is cut up.
    sizes = np.array([_labelled_frames(recording).sum() for recording in recordings])
    kept = sorted({groups[index]: index for index in np.argsort(sizes, kind="stable").tolist()}.values())
    stretches = []
    for index in kept:
        stretches += _cut(recordings[index], max(round(_STRETCHES * sizes[index] / sizes[kept].sum()), 2))
    yield "stretches of time", stretches, np.arange(len(stretches))


def _labelled_frames(recording: Recording) -> Bool[np.ndarray, "time"]:
    return (np.hstack(list(recording.labels.values())) != UNKNOWN).any(axis=1)


def _cut(recording: Recording, count: int) -> list[Recording]:
    """Cut into stretches with about as many labelled frames each, at a change of label where one is near."""
    labelled_so_far = np.cumsum(_labelled_frames(recording))
    total = labelled_so_far[-1]
    count = min(count, total // _SHORTEST_STRETCH)
    changes = 1 + np.flatnonzero(np.diff(np.hstack(list(recording.labels.values())), axis=0).any(axis=1))
    cuts = {0, len(recording)}
    for part in range(1, count):
        wanted = part * total / count
        distances = np.abs(labelled_so_far[changes - 1] - wanted)
        change_is_near = len(changes) and distances.min() <= total / count / 2
        cuts.add(int(changes[distances.argmin()] if change_is_near else np.searchsorted(labelled_so_far, wanted)))
    return [recording[start:stop] for start, stop in pairwise(sorted(cuts))]


def _class_counts(recording: Recording, levels: Sequence[Level]) -> np.ndarray:
    columns = [(recording.labels[level.name], len(level.classes)) for level in levels]
    return np.concatenate([np.bincount(labels[labels != UNKNOWN], minlength=classes) for labels, classes in columns])


def _stratified_groups(counts: Float[np.ndarray, "groups classes"], folds: int) -> list[np.ndarray]:
    """Choose the groups of each fold, with the classes spread as evenly as whole groups allow."""
    weights = np.ceil(counts * 200 * folds / np.maximum(counts.sum(axis=0), 1)).astype(int)
    groups, classes = (np.repeat(index.ravel(), weights.ravel()) for index in np.indices(counts.shape))
    with warnings.catch_warnings(action="ignore"):
        splits = StratifiedGroupKFold(folds, shuffle=True, random_state=0).split(groups, classes, groups)
        return [np.unique(groups[test]) for _, test in splits if len(test)]


def _imbalance(counts: Float[np.ndarray, "groups classes"], test_groups: np.ndarray) -> tuple[int, int, float]:
    """Count the classes that training would lack, those that the test would, and the test's gap to a fifth."""
    held, total = counts[test_groups].sum(axis=0), counts.sum(axis=0)
    return int((held == total).sum()), int((held == 0).sum()), abs(held.sum() / total.sum() - 1 / _HOLDOUT_PARTS)
