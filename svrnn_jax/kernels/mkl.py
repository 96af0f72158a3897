"""Multi-kernel SVMs, one against the rest, with kernel weights for each class (section 4)."""

from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from jaxtyping import Bool, Float, Int

from svrnn_jax.kernels.platt import Sigmoids, fit_sigmoids
from svrnn_jax.kernels.weights import kernel_weights
from svrnn_jax.settings import Positive, Settings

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
    targets = (members - members.mean(axis=1, keepdims=True)).astype(np.float32)
    alike, evidence, count = targets.T @ targets, [], members.shape[1]
    np.fill_diagonal(alike, 0)
    for kernel in kernels:
        means = (kernel.sum(axis=0) - np.diag(kernel)) / max(count - 2, 1)
        means = (means - means.sum() / max(count - 1, 1) / 2).astype(np.float32)
        terms = (alike * (kernel.astype(np.float32) - means - means[:, None])).ravel()
        evidence.append(terms.sum() / np.sqrt(2 * terms @ terms + 1e-30))
    passed = np.array(evidence) > _LEAST_EVIDENCE
    return passed | ~passed.any()


def one_against_rest(kernels: np.ndarray, members: Bool[np.ndarray, "classes examples"], settings: Svm) -> Mkl:
    """The weights and SVMs, without sigmoids."""
    # Imported late, because it takes a second and prediction never needs it.
    from sklearn import config_context
    from sklearn.svm import SVC

    used, solvable = informative(kernels, members), members.any(axis=1) & ~members.all(axis=1)
    found = Mkl(np.tile(used / used.sum(), (len(members), 1)), np.zeros(members.shape), -np.ones(len(members)))
    if used.sum() > 1 and solvable.any():
        found.weights[np.ix_(solvable, used)] = kernel_weights(
            [kernels[index] for index in np.flatnonzero(used)], members[solvable], settings.cost, settings.norm
        )
    for label in np.flatnonzero(solvable):
        with config_context(assume_finite=True, skip_parameter_validation=True):
            kernel = np.tensordot(found.weights[label], kernels, 1)
            machine = SVC(C=settings.cost, kernel="precomputed").fit(kernel, members[label])
        found.coefficients[label, machine.support_], found.bias[label] = machine.dual_coef_[0], machine.intercept_[0]
    return found
