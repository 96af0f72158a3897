"""Multiple kernel learning: SVMs of one class against the rest, each with its own kernel weights (section 4)."""

from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from jaxtyping import Bool, Float, Int

from svrnn_jax.kernels.platt import Sigmoids, fit_sigmoids
from svrnn_jax.kernels.weights import informative_kernels, kernel_weights
from svrnn_jax.settings import Positive, Settings


class Svm(Settings, frozen=True):
    """The regularisation of the SVMs and of their kernel weights."""

    cost: Positive = 100.0
    """The SVM's C, the penalty for an example within the margin."""
    norm: Annotated[float, msgspec.Meta(ge=1)] = 1.0
    """The p of the weights' p-norm. 1 is the paper's, and favours a few kernels. More spreads the weight."""


class Mkl(NamedTuple):
    """A fitted classifier, as arrays. Its methods take the kernels between new rows and the training examples."""

    weights: Float[np.ndarray, "classes kernels"]
    """Each row is non-negative and sums to one."""
    coefficients: Float[np.ndarray, "classes examples"]
    """The dual coefficients, with their signs. They are all zero for a class that has no SVM."""
    bias: Float[np.ndarray, "classes"]
    sigmoids: Sigmoids | None = None

    def decisions(self, kernels: Float[np.ndarray, "kernels rows examples"]) -> Float[np.ndarray, "rows classes"]:
        """Compute each class's decision value (Eq. 3).

        f_m(x) = Σ_k weights[m, k] Σ_i coefficients[m, i] K_k(x, x_i) + bias[m]
        """
        return np.einsum("krm,mk->rm", kernels @ self.coefficients.T, self.weights) + self.bias

    def probabilities(self, kernels: Float[np.ndarray, "kernels rows examples"]) -> Float[np.ndarray, "rows classes"]:
        """Compute Platt's probabilities (Eq. 4), scaled to sum to one. A class that had no example gets zero."""
        assert self.sigmoids
        scores = np.where(self.coefficients.any(axis=1), self.sigmoids(self.decisions(kernels)) + 1e-12, 0)
        return scores / scores.sum(axis=1, keepdims=True)


def fit_mkl(
    kernels: Float[np.ndarray, "kernels examples examples"],
    labels: Int[np.ndarray, "examples"],
    folds: Int[np.ndarray, "examples"],
    classes: int | None = None,
    settings: Svm = Svm(),  # noqa: B008
) -> Mkl:
    """Fit each class's kernel weights, SVM and sigmoid.

    Args:
        kernels: The Gram matrices of the training examples.
        labels: Each example's class, counted from 0.
        folds: Each example's fold. The sigmoids are fitted on decisions by SVMs of the other folds.
        classes: The number of classes. The default is one more than the largest label.
        settings: The regularisation.
    """
    kernels = np.asarray(kernels, float)
    members = labels == np.arange(classes or labels.max() + 1)[:, None]
    sigmoids = fit_sigmoids(held_out_decisions(kernels, members, folds, settings), members.T)
    return one_against_rest(kernels, members, settings)._replace(sigmoids=sigmoids)


def held_out_decisions(
    kernels: np.ndarray, members: Bool[np.ndarray, "classes examples"], folds: np.ndarray, settings: Svm
) -> Float[np.ndarray, "examples classes"]:
    """Cross-validate the decision values. They are NaN where the other folds give no SVM for a class.

    `members` marks each class's examples. The other arguments are those of `fit_mkl`.
    """
    decisions = np.full(members.T.shape, np.nan)
    for fold in np.unique(folds):
        test, train = folds == fold, folds != fold
        if members[:, train].any(axis=1).sum() > 1:
            mkl = one_against_rest(kernels[:, train][:, :, train], members[:, train], settings)
            has_svm = mkl.coefficients.any(axis=1)
            decisions[test] = np.where(has_svm, mkl.decisions(kernels[:, test][:, :, train]), np.nan)
    return decisions


def one_against_rest(kernels: np.ndarray, members: Bool[np.ndarray, "classes examples"], settings: Svm) -> Mkl:
    """Fit each class's kernel weights and SVM, but no sigmoids, from kernels × examples × examples."""
    # Imported late, because it takes a second and prediction never needs it.
    from sklearn import config_context
    from sklearn.svm import SVC

    used = informative_kernels(kernels, members)
    solvable = members.any(axis=1) & ~members.all(axis=1)
    mkl = Mkl(np.tile(used / used.sum(), (len(members), 1)), np.zeros(members.shape), -np.ones(len(members)))
    if used.sum() > 1 and solvable.any():
        chosen = [kernels[index] for index in np.flatnonzero(used)]
        mkl.weights[np.ix_(solvable, used)] = kernel_weights(chosen, members[solvable], settings.cost, settings.norm)
    for label in np.flatnonzero(solvable):
        with config_context(assume_finite=True, skip_parameter_validation=True):
            kernel = np.tensordot(mkl.weights[label], kernels, 1)
            svm = SVC(C=settings.cost, kernel="precomputed").fit(kernel, members[label])
        mkl.coefficients[label, svm.support_], mkl.bias[label] = svm.dual_coef_[0], svm.intercept_[0]
    return mkl
