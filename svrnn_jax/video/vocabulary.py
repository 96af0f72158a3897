"""k-means, and the nearest of its centres (section 3.2)."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

_ROWS = 1024


def fit_vocabulary(
    key: PRNGKeyArray, descriptors: Float[ArrayLike, "rows values"], words: int, most_steps: int = 15
) -> Float[Array, "words values"]:
    """Lloyd's algorithm from random rows, until fewer than one row in two hundred changes its word."""
    rows = jnp.asarray(descriptors, jnp.float32)
    return _lloyd(key, rows, min(words, len(rows)), most_steps)


@partial(jax.jit, static_argnums=2)
def nearest(
    centres: Float[Array, "words values"], descriptors: Float[Array, "rows values"], count: int = 1
) -> Int[Array, "rows count"]:
    scores = descriptors @ centres.T - 0.5 * jnp.square(centres).sum(axis=1)
    return jax.lax.top_k(scores, count)[1]


@partial(jax.jit, static_argnums=2)
def _lloyd(key: PRNGKeyArray, rows: Array, words: int, most_steps: int) -> Array:
    batches = jnp.pad(rows, ((0, -len(rows) % _ROWS), (0, 0))).reshape(-1, _ROWS, rows.shape[1])

    def step(state: tuple[Array, Array, Array, int]) -> tuple[Array, Array, Array, int]:
        centres, before, _, count = state
        after = jax.lax.map(partial(nearest, centres), batches).ravel()[: len(rows)]
        sizes = jnp.bincount(after, length=words)[:, None]
        centres = jnp.where(sizes > 0, jax.ops.segment_sum(rows, after, words) / jnp.maximum(sizes, 1), centres)
        return centres, after, jnp.mean(after != before), count + 1

    start = jax.random.choice(key, rows, (words,), replace=False), jnp.full(len(rows), -1), jnp.ones(()), 0
    return jax.lax.while_loop(lambda state: (state[2] >= 0.005) & (state[3] < most_steps), step, start)[0]
