"""Independent subspace analysis of any matrix: PCA whitening, then orthonormal filters with sparse pooled responses."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from svrnn_jax.errors import UserError

EPSILON = 1e-4
"""Added under the square root, so that the cost is smooth at zero."""
_MINIBATCH_STEPS, _MINIBATCH_RATE, _MINIBATCH_MOMENTUM = 120, 2.5, 0.8
_FULL_BATCH_RATE, _FULL_BATCH_MOMENTUM = 0.5, 0.9
_MIN_VARIANCE = 1e-6
"""As a share of the largest variance. Weaker directions are rounding error, which whitening must not magnify."""

_precise_matmul = partial(jnp.matmul, precision="highest")


class Whitening(NamedTuple):
    """A projection onto the leading principal components, each scaled to unit variance. Call it on data."""

    mean: Float[Array, "inputs"]
    matrix: Float[Array, "dimensions inputs"]

    def __call__(self, data: Float[ArrayLike, "*batch inputs"]) -> Float[Array, "*batch dimensions"]:
        """Centre and whiten the data."""
        return (jnp.asarray(data) - self.mean) @ self.matrix.T


class Isa(NamedTuple):
    """A fitted ISA layer. Call it on data to get the pooled responses."""

    whitening: Whitening
    filters: Float[Array, "subspaces size dimensions"]
    """The paper's W, with its rows grouped by the subspace that pools them."""

    def __call__(self, data: Float[ArrayLike, "*batch inputs"]) -> Float[Array, "*batch subspaces"]:
        """Give each subspace's pooled response."""
        return pooled(self.filters, self.whitening(data))

    @property
    def input_filters(self) -> Float[Array, "subspaces size inputs"]:
        """The filters with the whitening folded in, which apply to centred inputs."""
        return _precise_matmul(self.filters, self.whitening.matrix)


class Outcome(NamedTuple):
    """How `fit_isa` ended, as scalars."""

    cost: Array
    """Equation 2, as a mean over the rows."""
    steps: Array
    converged: Array


def pooled(filters: Float[Array, "subspaces size inputs"], data: Array) -> Float[Array, "*batch subspaces"]:
    """Pool the filters' responses to `data`, *batch × inputs, over each subspace (Eq. 1).

    p_i = √(ε + Σ_k V_ik (W_k x)²)
    """
    responses = (data @ filters.reshape(-1, filters.shape[-1]).T).reshape(*data.shape[:-1], *filters.shape[:2])
    return jnp.sqrt(EPSILON + sum(map(jnp.square, jnp.unstack(responses, axis=-1))))


def fit_isa(
    key: PRNGKeyArray,
    data: Float[ArrayLike, "rows inputs"],
    subspaces: int,
    size: int = 1,
    *,
    dimensions: int | None = None,
    most_steps: int = 500,
    tolerance: float = 1e-5,
) -> tuple[Isa, Outcome]:
    """Fit an ISA layer: minimise Σ_i p_i subject to W Wᵀ = I (Eq. 2).

    Args:
        key: Draws the initial filters.
        data: One example in each row. The rows are sharded over this host's devices.
        subspaces: The number of pooled units.
        size: The number of filters in each subspace.
        dimensions: The number of principal components that are kept. The default is the number of filters.
        most_steps: The limit on gradient steps.
        tolerance: Stop when ten steps lower the cost by less than this share.
    """
    dimensions = dimensions or subspaces * size
    if np.ndim(data) != 2 or not 0 < subspaces * size <= dimensions <= min(np.shape(data)):
        raise UserError(
            f"ISA cannot fit {subspaces} × {size} filters in {dimensions} dimensions to data shaped {np.shape(data)}. "
            "Give rows × inputs, with at least as many of each as dimensions, and of those as filters."
        )
    whitening, whitened = _whiten(shard_rows(data), dimensions)
    filters, outcome = _fit_filters(key, whitened, subspaces, size, most_steps, tolerance)
    if not jnp.isfinite(outcome.cost):
        raise UserError("The data for ISA has values that are not finite. Remove those rows.")
    return Isa(whitening, filters), outcome


def shard_rows(data: ArrayLike) -> Array:
    """Shard the rows over this host's devices, dropping the last few if they do not divide evenly."""
    rows = data if isinstance(data, jax.Array) else np.asarray(data)
    extra = len(rows) % jax.local_device_count()
    mesh = jax.sharding.Mesh(np.array(jax.local_devices()), ("rows",))
    return jax.device_put(rows[:-extra] if extra else rows, jax.NamedSharding(mesh, jax.P("rows")))


def orthonormalise(matrix: Float[Array, "rows columns"]) -> Float[Array, "rows columns"]:
    """Find the nearest matrix with orthonormal rows, by Newton–Schulz iterations, which need only products."""

    def unfinished(state: tuple[Array, Array, int]) -> Array:
        _, gram, iteration = state
        return (jnp.abs(gram - jnp.eye(len(gram))).max() > 1e-5) & (iteration < 60)

    def improve(state: tuple[Array, Array, int]) -> tuple[Array, Array, int]:
        matrix, gram, iteration = state
        matrix = 1.5 * matrix - 0.5 * _precise_matmul(gram, matrix)
        return matrix, _precise_matmul(matrix, matrix.T), iteration + 1

    gram = _precise_matmul(matrix, matrix.T)
    # They converge only if every eigenvalue of the Gram matrix is below 3, and its row sums bound those.
    excess = jnp.maximum(jnp.abs(gram).sum(axis=1).max() / 2, 1)
    return jax.lax.while_loop(unfinished, improve, (matrix * jax.lax.rsqrt(excess), gram / excess, 0))[0]


@jax.jit(static_argnames="dimensions")
def _whiten(data: Array, dimensions: int) -> tuple[Whitening, Float[Array, "rows dimensions"]]:
    data = data.astype(jnp.float32)
    mean = data.mean(axis=0)
    centred = data - mean
    variances, directions = jnp.linalg.eigh(_precise_matmul(centred.T, centred) / len(data))
    variances, directions = variances[::-1][:dimensions], directions[:, ::-1][:, :dimensions]
    matrix = (directions * jax.lax.rsqrt(jnp.maximum(variances, _MIN_VARIANCE * variances[0] + 1e-30))).T
    return Whitening(mean, matrix), _precise_matmul(centred, matrix.T)


@jax.jit(static_argnames=("subspaces", "size"))
def _fit_filters(
    key: PRNGKeyArray, whitened: Array, subspaces: int, size: int, most_steps: int, tolerance: float
) -> tuple[Array, Outcome]:
    """Learn the filters singly, group them into subspaces, and refine them together.

    They cannot start in groups, because no small step moves a filter into another subspace.
    """
    matrix = orthonormalise(jax.random.normal(key, (subspaces * size, whitened.shape[1])))
    minibatch_steps = jnp.minimum(_MINIBATCH_STEPS, most_steps * 3 // 5)
    matrix = _minibatch_descent(matrix, whitened, minibatch_steps)
    if size > 1:
        matrix = matrix[_group_filters(jnp.abs(whitened @ matrix.T), size)]
    matrix, outcome = _full_batch_descent(matrix, whitened, size, most_steps - minibatch_steps, tolerance)
    return matrix.reshape(subspaces, size, -1), outcome._replace(steps=minibatch_steps + outcome.steps)


def _group_filters(magnitudes: Float[Array, "rows filters"], size: int) -> Int[Array, "filters"]:
    """Order the filters so that each `size` in a row have responses whose magnitudes are correlated.

    A group starts with the free filter that has the best free partner, and grows by the one most like its members.
    """
    count = magnitudes.shape[1]
    correlations = jnp.nan_to_num(jnp.corrcoef(magnitudes.T)) - 3 * jnp.eye(count)

    def choose(state: tuple[Array, Array], starts_group: Array) -> tuple[tuple[Array, Array], Array]:
        free, affinity = state
        best_partner = jnp.where(free, correlations, -3).max(axis=1)
        chosen = jnp.where(free, jnp.where(starts_group, best_partner, affinity), -jnp.inf).argmax()
        return (free.at[chosen].set(False), correlations[chosen] + jnp.where(starts_group, 0, affinity)), chosen

    return jax.lax.scan(choose, (jnp.ones(count, bool), jnp.zeros(count)), jnp.arange(count) % size == 0)[1]


def _cost_and_gradient(matrix: Array, rows: Array, size: int) -> tuple[Array, Array]:
    responses = (rows @ matrix.T).reshape(len(rows), -1, size)
    energies = EPSILON + sum(map(jnp.square, jnp.unstack(responses, axis=-1)))
    slopes = (responses * jax.lax.rsqrt(energies)[..., None]).reshape(len(rows), -1)
    return jnp.sqrt(energies).sum(axis=1).mean(), slopes.T @ rows / len(rows)


def _manifold_step(matrix: Array, velocity: Array, rate: Array) -> tuple[Array, Array]:
    """Step along the manifold of orthonormal matrices. Also gives the part of the velocity that is tangent to it."""
    overlap = _precise_matmul(velocity, matrix.T)
    velocity -= _precise_matmul((overlap + overlap.T) / 2, matrix)
    return orthonormalise(matrix - rate * velocity), velocity


def _minibatch_descent(start: Array, whitened: Array, steps: Array) -> Array:
    """Descend with momentum on single filters, at a rate that falls to zero.

    Far from the optimum, part of the data shows the way as well as all of it. So it is dealt into as many as eight
    minibatches, with at least twelve rows for each dimension.
    """
    rows, dimensions = whitened.shape
    count = int(np.clip(rows // (12 * dimensions), 1, 8))
    minibatches = whitened[: rows - rows % count].reshape(-1, count, dimensions).swapaxes(0, 1)

    def step(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        matrix, velocity = state
        _, gradient = _cost_and_gradient(matrix, minibatches[index % count], size=1)
        return _manifold_step(matrix, _MINIBATCH_MOMENTUM * velocity + gradient, _MINIBATCH_RATE * (1 - index / steps))

    return jax.lax.fori_loop(0, steps, step, (start, jnp.zeros_like(start)))[0]


class _Descent(NamedTuple):
    matrix: Array
    velocity: Array
    rate: Any = _FULL_BATCH_RATE
    cost: Any = np.inf
    checked_cost: Any = np.inf
    """The cost when convergence was last checked."""
    steps: Any = 0
    converged: Any = False


def _full_batch_descent(
    start: Array, whitened: Array, size: int, most_steps: Array, tolerance: float
) -> tuple[Array, Outcome]:
    """Descend with momentum until the cost settles. A rise in the cost stops the momentum and lowers the rate."""

    def step(state: _Descent) -> _Descent:
        cost, gradient = _cost_and_gradient(state.matrix, whitened, size)
        overshot = cost > state.cost
        velocity = jnp.where(overshot, 0, _FULL_BATCH_MOMENTUM) * state.velocity + gradient
        rate = state.rate * jnp.where(overshot, 0.7, 1.01)
        matrix, velocity = _manifold_step(state.matrix, velocity, rate)
        check = state.steps % 10 == 0
        converged = check & (jnp.abs(state.checked_cost - cost) < tolerance * cost)
        checked_cost = jnp.where(check, cost, state.checked_cost)
        return _Descent(matrix, velocity, rate, cost, checked_cost, state.steps + 1, converged)

    state = _Descent(start, jnp.zeros_like(start))
    state = jax.lax.while_loop(lambda state: ~state.converged & (state.steps < most_steps), step, state)
    return state.matrix, Outcome(_cost_and_gradient(state.matrix, whitened, size)[0], state.steps, state.converged)
