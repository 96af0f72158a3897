"""Multi-kernel SVMs, one against the rest, with kernel weights for each class (section 4)."""

from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from jaxtyping import Bool, Float, Int

from svrnn_jax.kernels.platt import Sigmoids, fit_sigmoids
from svrnn_jax.settings import Positive, Settings

_MOST_STEPS, _SETTLED = 40, 2e-3
_LEAST_EVIDENCE = 3.0
"""In standard deviations of a kernel's alignment with labels that it knows nothing of."""


class Svm(Settings, frozen=True):
    cost: Positive = 100.0
    """C."""
    norm: Annotated[float, msgspec.Meta(ge=1)] = 1.0
    """Of the weights, while they are learned. 1 is the paper's, and favours a few kernels. More spreads the weight."""


class Mkl(NamedTuple):
    """Arrays only. f_m(x) = Σ_k weights[m, k] Σ_i coefficients[m, i] K_k(x, x_i) + bias[m] (Eq. 3)."""

    weights: Float[np.ndarray, "classes kernels"]
    """Each row is non-negative and sums to one."""
    coefficients: Float[np.ndarray, "classes examples"]
    bias: Float[np.ndarray, "classes"]
    sigmoids: Sigmoids | None = None

    def decisions(self, kernels: Float[np.ndarray, "kernels rows examples"]) -> Float[np.ndarray, "rows classes"]:
        return np.einsum("krm,mk->rm", kernels @ self.coefficients.T, self.weights) + self.bias

    def probabilities(self, kernels: Float[np.ndarray, "kernels rows examples"]) -> Float[np.ndarray, "rows classes"]:
        """Equation 4, scaled to sum to one. A class that had no example gets none."""
        assert self.sigmoids
        odds = (self.sigmoids(self.decisions(kernels)) + 1e-12) * self.coefficients.any(axis=1)
        return odds / odds.sum(axis=1, keepdims=True)


def fit_mkl(
    kernels: Float[np.ndarray, "kernels examples examples"],
    labels: Int[np.ndarray, "examples"],
    folds: Int[np.ndarray, "examples"],
    classes: int | None = None,
    settings: Svm = Svm(),  # noqa: B008
) -> Mkl:
    """`labels` count from 0. Platt's sigmoids are fitted on each of `folds`, as decided by SVMs of the others."""
    kernels, members = np.asarray(kernels, float), labels == np.arange(classes or labels.max() + 1)[:, None]
    sigmoids = fit_sigmoids(held_out_decisions(kernels, members, folds, settings), members.T)
    return one_against_rest(kernels, members, settings)._replace(sigmoids=sigmoids)


def held_out_decisions(
    kernels: np.ndarray, members: Bool[np.ndarray, "classes examples"], folds: np.ndarray, settings: Svm
) -> Float[np.ndarray, "examples classes"]:
    """By SVMs and weights from the other folds, and NaN where those have no SVM for a class."""
    decisions = np.full(members.T.shape, np.nan)
    for fold in np.unique(folds):
        held, rest = folds == fold, folds != fold
        if members[:, rest].any(axis=1).sum() > 1:
            machines = one_against_rest(kernels[:, rest][:, :, rest], members[:, rest], settings)
            found = machines.decisions(kernels[:, held][:, :, rest])
            decisions[held] = np.where(machines.coefficients.any(axis=1), found, np.nan)
    return decisions


def informative(kernels: np.ndarray, members: Bool[np.ndarray, "classes examples"]) -> Bool[np.ndarray, "kernels"]:
    """Which kernels make different examples of one class more alike than chance would, or all if none does.

    The margin cannot tell: it favours a kernel of noise, with which every training example can be learned by heart.
    """
    targets = members - members.mean(axis=1, keepdims=True)
    alike, evidence = targets.T @ targets, []
    np.fill_diagonal(alike, 0)
    for kernel in kernels:
        others, count = kernel - np.diag(np.diag(kernel)), len(kernel)
        means = others.sum(axis=0) / max(count - 2, 1)
        terms = alike * (others - means - means[:, None] + means.sum() / max(count - 1, 1))
        evidence.append(terms.sum() / np.sqrt(2 * np.square(terms).sum() + 1e-30))
    passed = np.array(evidence) > _LEAST_EVIDENCE
    return passed | ~passed.any()


def one_against_rest(kernels: np.ndarray, members: np.ndarray, settings: Svm) -> Mkl:
    used = informative(kernels, members)
    found, chosen = (
        Mkl(np.zeros((len(members), len(kernels))), np.zeros(members.shape), -np.ones(len(members))),
        kernels[used],
    )
    found.weights[:, used] = 1 / used.sum()
    for label in np.flatnonzero(members.any(axis=1) & ~members.all(axis=1)):
        found.weights[label, used], found.coefficients[label], found.bias[label] = _one(
            chosen, members[label], settings
        )
    return found


def _one(kernels: np.ndarray, positive: np.ndarray, settings: Svm) -> tuple[np.ndarray, np.ndarray, float]:
    """In turn, solve the SVM and give each kernel the weight that is best for the norm of its part of the normal."""
    # Imported late, because it takes a second and prediction never needs it.
    from sklearn import config_context
    from sklearn.svm import SVC

    weights, coefficients = np.full(len(kernels), 1 / len(kernels)), np.zeros(len(positive))
    for step in range(_MOST_STEPS):
        with config_context(assume_finite=True, skip_parameter_validation=True):
            machine = SVC(C=settings.cost, kernel="precomputed").fit(np.tensordot(weights, kernels, 1), positive)
        coefficients[:] = 0
        coefficients[machine.support_] = machine.dual_coef_[0]
        squared_norms = weights**2 * np.maximum(kernels @ coefficients @ coefficients, 1e-30)
        better = squared_norms ** (1 / (1 + settings.norm))
        better /= better.sum()
        if np.abs(better - weights).max() < _SETTLED or step == _MOST_STEPS - 1:
            break
        weights = better
    return weights, coefficients, float(machine.intercept_[0])
