"""Giving unlabelled clips the labels that a model is surest of, to train on in its next round."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array
from scipy.special import logsumexp

from svrnn_jax.data.recording import UNKNOWN, Level, Recording
from svrnn_jax.pipelines.neighbours import propagate
from svrnn_jax.tasks.recognise import Beliefs, clip_belief

_BALANCING_STEPS = 50
_LABEL_VOTES = 4
"""A true label counts for this many of the model's."""
_SHARPNESS = 3


def model_labelled(
    level: Level, recordings: Sequence[Recording], beliefs: Sequence[Beliefs], graph: csr_array, share: float
) -> list[Recording]:
    """Give a label at this level of the scene to `share` of the recordings that have none.

    Neighbours in `graph` vote too. With two or three labels of a class, the model alone is often sure and wrong.
    """
    truth = np.array([clip.labels[level.name].max() if level.name in clip.labels else UNKNOWN for clip in recordings])
    known, labelled = truth != UNKNOWN, list(recordings)
    if known.any() and not known.all():
        votes = np.array([clip_belief(belief.current[level.name][:, 0]) for belief in beliefs])
        votes[known] = _LABEL_VOTES * np.eye(len(level.classes))[truth[known]]
        frequencies = np.bincount(truth[known], minlength=len(level.classes)) / known.sum()
        chosen = surest(propagate(graph, votes)[~known] ** _SHARPNESS, frequencies, share)
        for index, label in zip(np.flatnonzero(~known).tolist(), chosen, strict=True):
            labels = {level.name: np.full((len(recordings[index]), 1), label, np.int32)}
            labelled[index] = replace(recordings[index], labels=recordings[index].labels | labels)
    return labelled


def surest(
    odds: Float[np.ndarray, "clips classes"], frequencies: Float[np.ndarray, "classes"], share: float
) -> Int[np.ndarray, "clips"]:
    """Label the surest `share` of the clips of each class, and leave the rest `UNKNOWN`.

    The odds are first scaled to the classes' expected frequencies. Left alone, an easy class takes over its neighbours.
    """
    scores = np.log(odds + 1e-30) - np.log(odds.sum(axis=1, keepdims=True))
    for _ in range(_BALANCING_STEPS):
        scores += np.log(frequencies + 1e-30) - logsumexp(scores, axis=0)
        scores -= logsumexp(scores, axis=1, keepdims=True)
    labels = np.full(len(scores), UNKNOWN)
    for label in range(scores.shape[1]):
        members = np.flatnonzero(scores.argmax(axis=1) == label)
        labels[members[np.argsort(-scores[members, label])][: round(share * len(members))]] = label
    return labels
