"""k-means, and the nearest of its centres (section 3.2)."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

_ROWS, _SETTLED = 512, 0.05


def fit_vocabulary(
    key: PRNGKeyArray, descriptors: Float[ArrayLike, "rows values"], words: int, most_passes: int = 15
) -> Float[Array, "words values"]:
    """Hartigan's method from random rows, until a pass lowers the inertia by less than a twentieth.

    A row goes where it adds least to the inertia, once that centre has moved to take it in. With few rows to a word,
    Lloyd's method stalls, because each row pulls its own centre towards itself.
    """
    rows = jnp.asarray(descriptors, jnp.float32)
    return _hartigan(key, rows, min(words, len(rows)), most_passes)


@partial(jax.jit, static_argnums=2)
def nearest(
    centres: Float[Array, "words values"], descriptors: Float[Array, "rows values"], count: int = 1
) -> Int[Array, "rows count"]:
    scores = descriptors @ centres.T - 0.5 * jnp.square(centres).sum(axis=1)
    return jax.lax.top_k(scores, count)[1]


def _least(costs: Float[Array, "rows words"]) -> Int[Array, "rows"]:
    """`argmin` as two plain reductions, which the CPU vectorises."""
    places = jnp.where(costs == costs.min(axis=1, keepdims=True), jnp.arange(costs.shape[1], dtype=jnp.float32), 0)
    return places.max(axis=1).astype(int)


@partial(jax.jit, static_argnums=2)
def _hartigan(key: PRNGKeyArray, rows: Array, words: int, most_passes: int) -> Array:
    middle, order = rows.mean(axis=0), jax.random.permutation(key, len(rows))
    rows, extra = rows[order] - middle, -len(rows) % _ROWS
    batches = jnp.pad(rows, ((0, extra), (0, 0))).reshape(-1, _ROWS, rows.shape[1])
    numbers, total = jnp.arange(len(rows) + extra).reshape(-1, _ROWS), jnp.square(rows).sum()

    def move(clusters: tuple[Array, Array], batch: tuple[Array, Array, Array]) -> tuple[tuple[Array, Array], Array]:
        """A row with no word has the number `words`, which scatters drop."""
        (centres, sizes), (own, before, numbers) = clusters, batch
        squares = jnp.square(own).sum(axis=1, keepdims=True) + jnp.square(centres).sum(axis=1) - 2 * own @ centres.T
        joining, staying = jnp.maximum(sizes, 1) / (sizes + 1), (sizes > 1) * sizes / jnp.maximum(sizes - 1, 1)
        costs = squares * jnp.where(before[:, None] == jnp.arange(words), staying, joining)
        after = jnp.where(numbers < len(rows), _least(costs), words)
        sizes = sizes.at[after].add(1).at[before].add(-1)
        changed, signs = jnp.r_[after, before], jnp.tile(after != before, 2) * jnp.repeat(jnp.array([1, -1]), _ROWS)
        pulls = (jnp.vstack([own, own]) - centres[changed]) * (signs / jnp.maximum(sizes[changed], 1))[:, None]
        return (centres.at[changed].add(pulls), sizes), after

    def one_pass(state: tuple) -> tuple:
        clusters, assigned, _, inertia, count = state
        (centres, sizes), assigned = jax.lax.scan(move, clusters, (batches, assigned, numbers))
        return (centres, sizes), assigned, inertia, total - sizes @ jnp.square(centres).sum(axis=1), count + 1

    start = (rows[:words], jnp.ones(words)), jnp.minimum(numbers, words), jnp.array(jnp.inf), 2 * total, 0
    found = jax.lax.while_loop(lambda s: (s[3] < (1 - _SETTLED) * s[2]) & (s[4] < most_passes), one_pass, start)
    return found[0][0] + middle
