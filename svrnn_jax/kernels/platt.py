"""Platt's sigmoid from an SVM's decision value to a probability."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit

_DEFAULT = np.array([-2.0, 0.0])


class Sigmoids(NamedTuple):
    """P_m(y = 1 | x) = 1 / (1 + exp(A_m f + B_m)) (Eq. 4)."""

    slopes: Float[np.ndarray, "classes"]
    offsets: Float[np.ndarray, "classes"]

    def __call__(self, decisions: Float[np.ndarray, "rows classes"]) -> Float[np.ndarray, "rows classes"]:
        return expit(-(self.slopes * decisions + self.offsets))


def fit_sigmoids(
    decisions: Float[np.ndarray, "rows classes"], members: Bool[np.ndarray, "rows classes"], pull: float = 3.0
) -> Sigmoids:
    """From held-out decision values, with NaN where there is none.

    A class may have only a few examples, so its A and B are drawn with the strength `pull` towards those of all
    classes together.
    """
    shared = _fit(decisions.ravel(), members.ravel(), _DEFAULT, 1e-2)
    own = np.array([_fit(*column, shared, pull) for column in zip(decisions.T, members.T, strict=True)])
    return Sigmoids(*own.T)


def _fit(decisions: np.ndarray, positive: np.ndarray, prior: np.ndarray, pull: float) -> np.ndarray:
    # Imported late, because prediction never needs it.
    from scipy.optimize import minimize

    known = np.isfinite(decisions)
    inputs, positive = np.c_[decisions[known], np.ones(known.sum())], positive[known]
    targets = np.where(positive, 1 - 1 / (positive.sum() + 2), 1 / ((~positive).sum() + 2))

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits, gap = -inputs @ line, line - prior
        value = np.sum(np.logaddexp(0, logits) - targets * logits) + pull * gap @ gap / 2
        return value, (targets - expit(logits)) @ inputs + pull * gap

    # A rising A would turn the SVM's order of the examples upside down.
    return minimize(loss, prior, jac=True, bounds=[(None, -1e-3), (None, None)]).x
