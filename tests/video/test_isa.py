import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from scipy.linalg import polar, subspace_angles

from svrnn_jax import fit_isa
from svrnn_jax.errors import UserError
from svrnn_jax.video.isa import orthonormalise


def planted(subspaces, noise, rows=6000):
    """Mixed pairs of sources that share a scale, beside Gaussian ones; and the filters that unmix the pairs."""
    rng, count = np.random.default_rng(0), 2 * subspaces + noise
    pairs = rng.normal(size=(rows, subspaces, 2)) * rng.exponential(size=(rows, subspaces, 1))
    mixing = rng.normal(size=(count, count))
    data = np.c_[pairs.reshape(rows, -1), rng.normal(size=(rows, noise))] @ mixing.T + 3
    return data, np.linalg.inv(mixing)[: 2 * subspaces].reshape(subspaces, 2, -1), mixing


@pytest.mark.parametrize(("subspaces", "noise"), [(4, 0), (3, 5)])
def test_planted_subspaces_are_recovered(subspaces, noise):
    data, truth, mixing = planted(subspaces, noise)
    isa, outcome = fit_isa(jax.random.key(0), data, subspaces, 2, dimensions=data.shape[1])
    angles = [
        [subspace_angles((a @ mixing).T, (b @ mixing).T).max() for b in np.array(isa.input_filters)] for a in truth
    ]
    assert np.max(np.min(angles, axis=1)) < 0.1
    matrix = isa.filters.reshape(2 * subspaces, -1)
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(2 * subspaces), atol=1e-4)
    np.testing.assert_allclose(np.cov(isa.whitening(data).T), np.eye(data.shape[1]), atol=1e-2)
    assert outcome.converged and outcome.steps < 500
    energy = np.square((data - data.mean(axis=0)) @ isa.input_filters.reshape(len(matrix), -1).T)
    assert outcome.cost == pytest.approx(np.sqrt(1e-4 + energy[:, ::2] + energy[:, 1::2]).sum(1).mean(), rel=1e-3)


def test_orthonormalising_gives_the_polar_factor():
    matrix = 7 * np.random.default_rng(0).normal(size=(5, 9))
    np.testing.assert_allclose(jax.jit(orthonormalise)(matrix), polar(matrix)[0], atol=1e-4)


def test_too_few_rows_are_refused():
    with pytest.raises(UserError, match="shaped .3, 8."):
        fit_isa(jax.random.key(0), np.ones((3, 8)), 4)


def test_rows_sharded_over_devices_give_the_same_cost():
    script = (
        "import jax; from tests.video.test_isa import *; from svrnn_jax.video.isa import shard_rows;"
        "data = planted(4, 0)[0]; assert len(shard_rows(data).devices()) == 3;"
        "print(fit_isa(jax.random.key(0), data, 4, 2, dimensions=8)[1].cost)"
    )
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "3"}
    actual = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True).stdout
    expected = fit_isa(jax.random.key(0), planted(4, 0)[0], 4, 2, dimensions=8)[1].cost
    assert float(actual) == pytest.approx(float(expected), rel=1e-3)
