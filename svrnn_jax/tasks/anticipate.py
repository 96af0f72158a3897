"""Beliefs about the labels of frames that are still to come."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, PRNGKeyArray

from svrnn_jax.data.recording import Recording
from svrnn_jax.model.parts import Model
from svrnn_jax.tasks.filtering import Lookahead, Passes, run_filter, unpad

Outlook = dict[str, Float[np.ndarray, "time entities steps classes"]]
"""By level: what is expected 1, 2, ... steps after each frame, from the frames up to and including it."""


def anticipate(
    model: Model, passes: Passes, recordings: Sequence[Recording], reach: Lookahead, key: PRNGKeyArray
) -> list[Outlook]:
    found = {
        index: unpad(model.spec.schema, group.following, lane, recordings[index])
        for group in run_filter(model, passes, recordings, key, reach)
        for lane, index in enumerate(group.indices)
    }
    return [found[index] for index in range(len(recordings))]
