"""Platt scaling: a sigmoid from an SVM's decision value to a probability."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit


class Sigmoids(NamedTuple):
    """One sigmoid for each class. Call it on decision values f.

    P_m(y = 1 | x) = 1 / (1 + exp(A_m f + B_m)) (Eq. 4), with the `slopes` A and the `offsets` B.
    """

    slopes: Float[np.ndarray, "classes"]
    offsets: Float[np.ndarray, "classes"]

    def __call__(self, decisions: Float[np.ndarray, "rows classes"]) -> Float[np.ndarray, "rows classes"]:
        """Turn each class's decision values into probabilities."""
        return expit(-(self.slopes * decisions + self.offsets))


def fit_sigmoids(decisions: Float[np.ndarray, "rows classes"], members: Bool[np.ndarray, "rows classes"]) -> Sigmoids:
    """Fit each class's sigmoid, shrunk towards that of all classes together, because a class may have few examples.

    Args:
        decisions: Held-out decision values, with NaN where there is none.
        members: Whether each row belongs to each class.
    """
    shared = _fit_sigmoid(decisions.ravel(), members.ravel(), prior=np.array([-2.0, 0.0]), shrinkage=1e-2)
    fits = [_fit_sigmoid(decisions[:, label], members[:, label], shared, 3.0) for label in range(members.shape[1])]
    slopes, offsets = np.transpose(fits)
    return Sigmoids(slopes, offsets)


def _fit_sigmoid(decisions: np.ndarray, positive: np.ndarray, prior: np.ndarray, shrinkage: float) -> np.ndarray:
    """Find A and B by logistic regression on Platt's smoothed targets, with an L2 penalty around `prior`."""
    # Imported late, because prediction never needs it.
    from scipy.optimize import minimize

    known = np.isfinite(decisions)
    inputs, positive = np.c_[decisions[known], np.ones(known.sum())], positive[known]
    targets = np.where(positive, 1 - 1 / (positive.sum() + 2), 1 / ((~positive).sum() + 2))

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logits = -inputs @ parameters
        deviation = parameters - prior
        loss = np.sum(np.logaddexp(0, logits) - targets * logits) + shrinkage * deviation @ deviation / 2
        return loss, (targets - expit(logits)) @ inputs + shrinkage * deviation

    # A positive A would reverse the SVM's order of the examples.
    return minimize(loss_and_gradient, prior, jac=True, bounds=[(None, -1e-3), (None, None)]).x
