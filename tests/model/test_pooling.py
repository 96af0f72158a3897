import itertools

import numpy as np
import pytest

from svrnn_jax.model.pooling import pool, pool_others


@pytest.mark.parametrize("entities", [1, 2, 4])
@pytest.mark.parametrize("how", ["sum", "mean", "max"])
def test_pooling_equals_slicing(how, entities):
    values = np.random.default_rng(0).integers(-3, 3, (entities, 6)).astype(np.float32)

    def sliced(mask):
        return getattr(np, how)(values[mask], axis=0) if mask.any() else np.zeros(6)

    for present in map(np.array, itertools.product([False, True], repeat=entities)):
        padded = np.where(present[:, None], values, np.nan)
        np.testing.assert_allclose(pool(padded, present, how)[0], sliced(present), atol=1e-6)
        expected = [sliced(present & (np.arange(entities) != entity)) for entity in range(entities)]
        np.testing.assert_allclose(pool_others(padded, present, how), expected, atol=1e-6)
