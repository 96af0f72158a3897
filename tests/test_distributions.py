import jax
import numpy as np
import pytest
from scipy import integrate, special, stats

from svrnn_jax import distributions as d

VALUES = np.array([-1.5, 0.2, 3.0])


def test_log_probabilities_match_scipy():
    np.testing.assert_allclose(d.gaussian_log_prob(VALUES, 0.3, 1.7), stats.norm.logpdf(VALUES, 0.3, 1.7), rtol=1e-5)
    np.testing.assert_allclose(d.laplace_log_prob(VALUES, 0.3, 1.7), stats.laplace.logpdf(VALUES, 0.3, 1.7), rtol=1e-5)
    bits = np.array([1, 0, 1])
    expected = stats.bernoulli.logpmf(bits, special.expit(VALUES))
    np.testing.assert_allclose(d.bernoulli_log_prob(bits, VALUES), expected, rtol=1e-5)


@pytest.mark.parametrize("name", ["gaussian", "laplace"])
def test_a_decoders_density_sums_to_one_around_its_mean(name):
    grid, outputs = np.linspace(-30, 30, 60001), np.array([0.7, -0.4])
    density = np.exp(d.LIKELIHOODS[name].log_prob(outputs, grid))
    assert integrate.trapezoid(density, grid) == pytest.approx(1, abs=1e-4)
    assert integrate.trapezoid(grid * density, grid) == pytest.approx(
        float(d.LIKELIHOODS[name].mean(outputs)[0]), abs=1e-4
    )


def test_gaussian_kl_matches_the_integral():
    q, p = stats.norm(0.5, 0.7), stats.norm(-1, 2)
    expected = integrate.quad(lambda z: q.pdf(z) * (q.logpdf(z) - p.logpdf(z)), -10, 10)[0]
    found = d.gaussian_kl(d.Gaussian(np.array([0.5]), np.array([0.7])), d.Gaussian(np.array([-1.0]), np.array([2.0])))
    assert found == pytest.approx(expected, rel=1e-5)


def test_categorical_kl_matches_scipy_with_a_class_ruled_out():
    q, p = np.array([0.3, -np.inf, 1.0]), np.array([0.0, 2.0, -1.0])
    assert d.categorical_kl(q, p) == pytest.approx(stats.entropy(special.softmax(q), special.softmax(p)), rel=1e-5)
    assert np.isfinite(jax.grad(d.categorical_kl)(q, p)).all()


def test_gumbel_softmax_draws_each_class_at_its_probability():
    samples = d.gumbel_softmax(VALUES, jax.random.gumbel(jax.random.key(0), (40000, 3)), 0.01)
    np.testing.assert_allclose(samples.mean(axis=0), special.softmax(VALUES), atol=0.005)
    assert samples.max(axis=1).mean() > 0.99
