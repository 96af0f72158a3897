"""Beliefs about the labels of frames that are still to come."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, PRNGKeyArray

from svrnn_jax.data.recording import Recording
from svrnn_jax.model.parts import Model
from svrnn_jax.tasks.filtering import Lookahead, Passes, filter_beliefs

type Outlook = dict[str, Float[np.ndarray, "time entities steps classes"]]
"""By level: what is expected 1, 2, ... steps after each frame, from the frames up to and including it."""


def anticipate(
    model: Model, passes: Passes, recordings: Sequence[Recording], lookahead: Lookahead, key: PRNGKeyArray
) -> list[Outlook]:
    """Predict, at every frame of each recording, the class probabilities of the next `lookahead.steps` frames."""
    return [following for _, following in filter_beliefs(model, passes, recordings, key, lookahead)]
