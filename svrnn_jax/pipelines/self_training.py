"""Giving unlabelled clips the labels that a model is surest of, to train on in its next round."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int
from scipy.special import logsumexp

from svrnn_jax.data.recording import UNKNOWN, Level, Recording
from svrnn_jax.tasks.recognise import Beliefs, clip_belief

_BALANCING_STEPS = 50


def model_labelled(
    level: Level, recordings: Sequence[Recording], beliefs: Sequence[Beliefs], share: float
) -> list[Recording]:
    """The recordings, with a label at this level of the scene on `share` of those that had none."""
    own = np.array([one.labels[level.name].max() if level.name in one.labels else UNKNOWN for one in recordings])
    unlabelled = np.flatnonzero(own == UNKNOWN).tolist()
    counts = np.bincount(own[own != UNKNOWN], minlength=len(level.classes))
    labelled = list(recordings)
    if len(unlabelled) and counts.any():
        probabilities = np.array([clip_belief(beliefs[index].current[level.name][:, 0]) for index in unlabelled])
        for index, label in zip(unlabelled, surest(probabilities, counts / counts.sum(), share), strict=True):
            labels = {level.name: np.full((len(recordings[index]), 1), label, np.int32)}
            labelled[index] = replace(recordings[index], labels=recordings[index].labels | labels)
    return labelled


def surest(
    probabilities: Float[np.ndarray, "clips classes"], frequencies: Float[np.ndarray, "classes"], share: float
) -> Int[np.ndarray, "clips"]:
    """A label for the surest `share` of the clips of each class, and `UNKNOWN` for the rest.

    Beliefs are first scaled to the classes' expected frequencies. Left alone, an easy class takes over its neighbours.
    """
    scores = np.log(probabilities + 1e-30)
    for _ in range(_BALANCING_STEPS):
        scores += np.log(frequencies + 1e-30) - logsumexp(scores, axis=0)
        scores -= logsumexp(scores, axis=1, keepdims=True)
    labels = np.full(len(scores), UNKNOWN)
    for label in range(scores.shape[1]):
        members = np.flatnonzero(scores.argmax(axis=1) == label)
        labels[members[np.argsort(-scores[members, label])][: round(share * len(members))]] = label
    return labels
