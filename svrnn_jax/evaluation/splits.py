"""Which recordings each fold trains on, and which it is scored on."""

from collections import Counter
from typing import NamedTuple

from svrnn_jax.data.recording import Dataset, Recording

VALIDATION_SHARE = 0.25


class Split(NamedTuple):
    train: list[Recording]
    test: list[Recording]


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
