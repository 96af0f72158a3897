"""Temperature scaling, so that a probability of 0.8 is right about four times in five."""

import numpy as np
from jaxtyping import Float, Int

from svrnn_jax.settings import Positive, Settings

_TEMPERATURES = np.exp(np.linspace(-np.log(4), np.log(4), 57))
_MAX_EXAMPLES = 20_000


class Calibration(Settings, frozen=True):
    """The temperatures of one level's beliefs at a frame, and of those about a whole clip."""

    frames: Positive = 1.0
    clips: Positive = 1.0


def tempered(probabilities: Float[np.ndarray, "*batch classes"], temperature: float) -> np.ndarray:
    """Flatten (above 1) or sharpen (below 1) probabilities. The likeliest class stays the same."""
    powers = probabilities ** (1 / temperature)
    return powers / powers.sum(axis=-1, keepdims=True)


def fit_temperature(
    probabilities: Float[np.ndarray, "examples classes"], truth: Int[np.ndarray, "examples"], independent: int
) -> float:
    """Find the temperature with the least cross-entropy.

    The examples stand for `independent` cases, such as bouts. One more is taken to be wrong, so that a few right
    answers do not make the model certain.
    """
    interval = len(truth) // _MAX_EXAMPLES + 1
    probabilities, truth = probabilities[::interval].astype(float), truth[::interval]
    doubt = 1 / (independent + 1)

    def loss(temperature: float) -> float:
        logs = np.log(tempered(probabilities, temperature) + 1e-30)
        return float(-(1 - doubt) * logs[np.arange(len(truth)), truth].mean() - doubt * logs.mean())

    return round(float(min(_TEMPERATURES, key=loss)), 3)
