"""Which recordings each fold trains on, and which it is scored on, and which training labels it keeps."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svrnn_jax.data.recording import UNKNOWN, Dataset, Recording, Schema
from svrnn_jax.data.segments import runs
from svrnn_jax.errors import UserError

VALIDATION_SHARE = 0.25


class Split(NamedTuple):
    train: list[Recording]
    test: list[Recording]


def chosen_splits(dataset: Dataset, folds: Sequence[int], validation: bool) -> dict[int, Split]:
    """By number, from 1. No `folds` means all."""
    splits = dict(enumerate(validation_splits(dataset) if validation else fold_splits(dataset), 1))
    for number in folds or splits:
        if number not in splits:
            raise UserError(f"config.evaluation.folds: there is no fold {number}. Use 1 to {len(splits)}.")
        if not all(splits[number]):
            raise UserError(f"Fold {number} has nobody left to train or to score on. Use more subjects.")
    return {number: splits[number] for number in sorted(folds or splits)}


def split_notes(dataset: Dataset, numbers: Collection[int], validation: bool) -> list[str]:
    notes = ["These are validation scores, on recordings held out of each training set."] * validation
    if len(numbers) < len(dataset.test_folds):
        notes.append(f"Only fold {', '.join(map(str, numbers))} of {len(dataset.test_folds)} ran.")
    return notes


def fold_splits(dataset: Dataset) -> list[Split]:
    """The data set's own folds."""
    return [
        Split(
            [recording for recording in dataset.recordings if recording.name not in names],
            [recording for recording in dataset.recordings if recording.name in names],
        )
        for names in dataset.test_folds
    ]


def validation_splits(dataset: Dataset) -> list[Split]:
    """Each fold's training set, less one person to score on. The fold's test recordings are on neither side.

    That person is the one in nearest to a quarter of the recordings, among those held out least often so far.
    """
    splits = []
    held_out: Counter[str] = Counter()
    for train, _ in fold_splits(dataset):
        counts = Counter(subject for recording in train for subject in recording.subjects)
        ranks = {name: (held_out[name], abs(count / len(train) - VALIDATION_SHARE)) for name, count in counts.items()}
        person = min(sorted(ranks), key=ranks.__getitem__)
        held_out[person] += 1
        splits.append(
            Split(
                [recording for recording in train if person not in recording.subjects],
                [recording for recording in train if person in recording.subjects],
            )
        )
    return splits


def with_few_labels(schema: Schema, split: Split, fraction: float, rng: np.random.Generator) -> Split:
    """Keep the labels of that share of each class's training clips or segments, and of at least one."""
    if fraction == 1:
        return split
    kept = [{name: np.full_like(own, UNKNOWN) for name, own in one.labels.items()} for one in split.train]
    for level in schema.levels:
        stretches = [
            (labels[level.name][run.span, slot], run.label)
            for one, labels in zip(split.train, kept, strict=True)
            for slot, column in enumerate(one.labels[level.name].T)
            for run in runs(column)
        ]
        for label in range(len(level.classes)):
            members = [frames for frames, own in stretches if own == label]
            for index in rng.permutation(len(members))[: max(round(fraction * len(members)), 1)]:
                members[index][:] = label
    return split._replace(train=[replace(one, labels=own) for one, own in zip(split.train, kept, strict=True)])
