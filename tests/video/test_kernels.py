import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.metrics.pairwise import additive_chi2_kernel, rbf_kernel
from sklearn.svm import SVC

from svrnn_jax import fit_mkl
from svrnn_jax.kernels.chi_square import chi_square
from svrnn_jax.kernels.mkl import Svm
from svrnn_jax.kernels.platt import fit_sigmoids

RNG = np.random.default_rng(0)
LABELS, TRAIN = np.arange(240) % 4, 120
# One view tells the lower bit of the class, one the higher, and one nothing.
VIEWS = [2.0 * bit[:, None] + RNG.normal(size=(240, 4)) for bit in (LABELS % 2, LABELS // 2, 0 * LABELS)]
KERNELS = np.array([rbf_kernel(view, view[:TRAIN], gamma=0.1) for view in VIEWS])


def fitted(kernels, **settings):
    return fit_mkl(kernels[:, :TRAIN], LABELS[:TRAIN], np.arange(TRAIN) % 3, settings=Svm(**settings))


def accuracy(kernels):
    return np.mean(fitted(kernels).probabilities(kernels[:, TRAIN:]).argmax(axis=1) == LABELS[TRAIN:])


def test_chi_square_is_scikit_learns():
    rows, columns = (RNG.random((count, 300)) * (RNG.random((count, 300)) < 0.6) for count in (200, 140))
    rows[3] = columns[5] = 0
    np.testing.assert_allclose(chi_square(csr_array(rows), columns), -additive_chi2_kernel(rows, columns), atol=1e-3)


def test_a_noise_kernel_gets_no_weight():
    weights = fitted(KERNELS).weights
    assert (weights[:, 2] == 0).all() and (weights[:, :2] > 0.2).all()
    np.testing.assert_allclose(weights.sum(axis=1), 1)


def test_two_complementary_kernels_beat_either():
    assert accuracy(KERNELS[:2]) > 0.85 > 0.6 > max(accuracy(KERNELS[:1]), accuracy(KERNELS[1:2]))


def test_each_class_weighs_the_kernel_that_shows_it():
    labels = np.arange(90) % 3
    kernels = [rbf_kernel(3.0 * (labels == label)[:, None] + RNG.normal(size=(90, 3)), gamma=0.1) for label in range(3)]
    np.testing.assert_array_equal(fit_mkl(np.array(kernels), labels, np.arange(90) // 30).weights.argmax(1), range(3))


def test_the_weights_minimise_the_dual_found_by_enumeration():
    kernels, positive = KERNELS[:2, :TRAIN], LABELS[:TRAIN] == 0

    def dual(share):
        kernel = share * kernels[0] + (1 - share) * kernels[1]
        machine = SVC(C=1, kernel="precomputed").fit(kernel, positive)
        [alpha], support = machine.dual_coef_, machine.support_
        return np.abs(alpha).sum() - alpha @ kernel[np.ix_(support, support)] @ alpha / 2

    best = min(np.linspace(0, 1, 101), key=dual)
    assert fitted(kernels, cost=1, norm=1).weights[0, 0] == pytest.approx(best, abs=0.03)


def test_one_kernel_decides_as_a_plain_svm():
    expected = (
        SVC(C=100, kernel="precomputed").fit(KERNELS[0, :TRAIN], LABELS[:TRAIN] == 1).decision_function(KERNELS[0])
    )
    np.testing.assert_allclose(fitted(KERNELS[:1]).decisions(KERNELS[:1])[:, 1], expected, atol=1e-6)


def test_platts_sigmoid_recovers_a_known_one():
    decisions = RNG.normal(size=(20_000, 2))
    actual = fit_sigmoids(decisions, RNG.random(decisions.shape) < expit([3, 1] * decisions + [-1, 0.5]))
    np.testing.assert_allclose(actual, [[-3, -1], [1, -0.5]], atol=0.12)


def test_labels_that_were_only_learned_by_heart_give_no_confidence():
    assert fitted(KERNELS[2:]).probabilities(KERNELS[2:]).max() < 0.5
