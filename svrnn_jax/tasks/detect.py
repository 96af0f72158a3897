"""A steady label that does not flicker, and the segments that it marks."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int


class Steady(NamedTuple):
    """A class index for each frame, as it was known then and as it is known in the end."""

    live: Int[np.ndarray, "time"]
    """The label held at each frame, from the frames up to and including it."""
    settled: Int[np.ndarray, "time"]
    """The same with each change moved back to where its evidence began."""


def next_lead(lead: Any, belief: Any, held_belief: Any) -> Any:
    """Add one frame to how far each class has led the held one since it last fell behind (the CUSUM statistic).

    `lead` and `belief` are ... × classes, in NumPy or JAX, and `held_belief` is the held class's probability.
    """
    total = lead + belief - held_belief
    return total * (total > 0)  # The maximum with 0, in operators that both libraries have.


def steady_labels(probabilities: Float[np.ndarray, "time classes"], patience: float) -> Steady:
    """Hold a label until another has led it by `patience`, summed over frames (a CUSUM test).

    A frame gives a lead of at most 1, so every settled segment is longer than `patience` frames, unless it is the
    only one. With no patience this is each frame's likeliest class.
    """
    live, settled = np.empty((2, len(probabilities)), int)
    held, held_since = probabilities[0].argmax(), 0
    lead, lead_start = np.zeros(probabilities.shape[1]), np.zeros(probabilities.shape[1], int)
    for time, belief in enumerate(probabilities):
        lead_start[lead == 0] = time
        lead = next_lead(lead, belief, belief[held])
        if lead.max() > patience:
            held = lead.argmax()
            # The first label was taken on trust, and does not get a segment unless it lasted.
            if lead_start[held] - held_since > patience:
                held_since = lead_start[held]
            settled[held_since:time] = held
            lead[:] = 0
        live[time] = settled[time] = held
    return Steady(live, settled)
