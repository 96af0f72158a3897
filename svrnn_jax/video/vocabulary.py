"""The visual vocabulary: k-means of descriptors, whose centres are the words (section 3.2)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

_BATCH_ROWS = 512


def fit_vocabulary(
    key: PRNGKeyArray, descriptors: Float[ArrayLike, "rows values"], words: int, most_passes: int = 15
) -> Float[Array, "words values"]:
    """Find k-means centres by Hartigan's method, until a pass over the rows lowers the inertia by less than 5%.

    A row goes where it adds least to the inertia, once that centre has moved to take it in. With few rows to a word,
    Lloyd's method stalls, because each row pulls its own centre towards itself.

    Args:
        key: Shuffles the rows. The first ones are the initial centres.
        descriptors: The points to cluster.
        words: The number of centres. There are never more than rows.
        most_passes: The limit on passes over the rows.
    """
    rows = jnp.asarray(descriptors, jnp.float32)
    return _hartigan(key, rows, min(words, len(rows)), most_passes)


@jax.jit(static_argnames="count")
def nearest(
    centres: Float[Array, "words values"], descriptors: Float[Array, "rows values"], count: int = 1
) -> Int[Array, "rows count"]:
    """Find the `count` centres that are nearest to each descriptor, nearest first."""
    return jax.lax.top_k(descriptors @ centres.T - 0.5 * jnp.square(centres).sum(axis=1), count)[1]


def _argmin(costs: Float[Array, "rows words"]) -> Int[Array, "rows"]:
    """Compute `argmin` as two plain reductions, which the CPU vectorises."""
    indices = jnp.where(costs == costs.min(axis=1, keepdims=True), jnp.arange(costs.shape[1], dtype=jnp.float32), 0)
    return indices.max(axis=1).astype(int)


def _reassign(clusters: tuple[Array, Array], batch: tuple[Array, Array, Array]) -> tuple[tuple[Array, Array], Array]:
    """Move a batch of rows to their best words, and update the centres and sizes of the words that change.

    Padding, and a row that has no word yet, has an index past the last word, which scatters drop.
    """
    centres, sizes = clusters
    rows, old_words, is_padding = batch
    distances = jnp.square(rows).sum(axis=1, keepdims=True) + jnp.square(centres).sum(axis=1) - 2 * rows @ centres.T
    joining = jnp.maximum(sizes, 1) / (sizes + 1)
    staying = jnp.where(sizes > 1, sizes, 0) / jnp.maximum(sizes - 1, 1)
    costs = distances * jnp.where(old_words[:, None] == jnp.arange(len(centres)), staying, joining)
    new_words = jnp.where(is_padding, len(centres), _argmin(costs))
    sizes = sizes.at[new_words].add(1).at[old_words].add(-1)
    changed = jnp.r_[new_words, old_words]
    signs = jnp.tile(new_words != old_words, 2) * jnp.repeat(jnp.array([1, -1]), len(rows))
    shifts = (jnp.vstack([rows, rows]) - centres[changed]) * (signs / jnp.maximum(sizes[changed], 1))[:, None]
    return (centres.at[changed].add(shifts), sizes), new_words


@jax.jit(static_argnames="words")
def _hartigan(key: PRNGKeyArray, rows: Array, words: int, most_passes: int) -> Array:
    mean = rows.mean(axis=0)
    rows = rows[jax.random.permutation(key, len(rows))] - mean
    batches = jnp.pad(rows, ((0, -len(rows) % _BATCH_ROWS), (0, 0))).reshape(-1, _BATCH_ROWS, rows.shape[1])
    indices = jnp.arange(len(batches) * _BATCH_ROWS).reshape(-1, _BATCH_ROWS)
    total_squares = jnp.square(rows).sum()

    def run_pass(state: tuple) -> tuple:
        _, clusters, assigned, last_inertia, passes = state
        (centres, sizes), assigned = jax.lax.scan(_reassign, clusters, (batches, assigned, indices >= len(rows)))
        inertia = total_squares - sizes @ jnp.square(centres).sum(axis=1)
        go_on = (inertia < 0.95 * last_inertia) & (passes + 1 < most_passes)
        return go_on, (centres, sizes), assigned, inertia, passes + 1

    start = most_passes > 0, (rows[:words], jnp.ones(words)), jnp.minimum(indices, words), 2 * total_squares, 0
    centres, _ = jax.lax.while_loop(lambda state: state[0], run_pass, start)[1]
    return centres + mean
