"""Beliefs about the labels of each frame, and of a clip as a whole."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, PRNGKeyArray
from scipy.special import softmax

from svrnn_jax.data.recording import Recording
from svrnn_jax.model.parts import Model
from svrnn_jax.model.trees import at
from svrnn_jax.tasks.filtering import Lookahead, Passes, filter_beliefs


class Beliefs(NamedTuple):
    """Class probabilities by level. Those at a frame use the frames up to and including it, and no label."""

    current: dict[str, Float[np.ndarray, "time entities classes"]]
    following: dict[str, Float[np.ndarray, "time entities classes"]]
    """What is expected of the next frame."""


def recognise(model: Model, passes: Passes, recordings: Sequence[Recording], key: PRNGKeyArray) -> list[Beliefs]:
    """Infer the labels of every frame of each recording. `key` is used only by sampled passes."""
    filtered = filter_beliefs(model, passes, recordings, key, Lookahead())
    return [Beliefs(current, at(following, np.s_[:, :, 0])) for current, following in filtered]


def clip_belief(probabilities: Float[np.ndarray, "time classes"], last_frames: int = 0) -> Float[np.ndarray, "classes"]:
    """Combine the beliefs of a clip's frames into one, by the mean log-probability over their last two thirds.

    With `last_frames` it is the paper's rule: the mean probability over that many frames at the end.
    """
    if last_frames:
        return probabilities[-last_frames:].mean(axis=0)
    return softmax(np.log(probabilities[len(probabilities) // 3 :] + 1e-30).mean(axis=0))
