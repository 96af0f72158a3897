"""Independent subspace analysis of any matrix: PCA whitening, then orthonormal filters with sparse pooled responses."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from svrnn_jax.errors import UserError

EPSILON = 1e-4
"""Under the square root, so that the cost is smooth at zero."""
_STEP, _MOMENTUM, _CHECK_EVERY = 0.5, 0.9, 10
_ROUGH_STEPS, _ROUGH_STEP, _ROUGH_MOMENTUM = 120, 2.5, 0.8
_MOST_PARTS, _ROWS_PER_DIMENSION = 8, 12
_LEAST_VARIANCE = 1e-6
"""As a share of the largest. Weaker directions are rounding, and are not magnified."""

_exact = partial(jnp.matmul, precision="highest")


class Whitening(NamedTuple):
    mean: Float[Array, "inputs"]
    matrix: Float[Array, "dimensions inputs"]

    def __call__(self, data: Float[ArrayLike, "*batch inputs"]) -> Float[Array, "*batch dimensions"]:
        return (jnp.asarray(data) - self.mean) @ self.matrix.T


class Isa(NamedTuple):
    whitening: Whitening
    filters: Float[Array, "subspaces size dimensions"]
    """W, with the rows that V pools side by side."""

    def __call__(self, data: Float[ArrayLike, "*batch inputs"]) -> Float[Array, "*batch subspaces"]:
        return pooled(self.filters, self.whitening(data))

    @property
    def input_filters(self) -> Float[Array, "subspaces size inputs"]:
        """The whitening and W as one product."""
        return _exact(self.filters, self.whitening.matrix)


class Outcome(NamedTuple):
    cost: Array
    """Equation 2, as a mean over the rows."""
    steps: Array
    converged: Array


def pooled(filters: Float[Array, "subspaces size inputs"], data: Array) -> Float[Array, "*batch subspaces"]:
    """p_i = √(ε + Σ_k V_ik (W_k x)²) (Eq. 1)."""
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
    """Minimise Σ_i p_i subject to W Wᵀ = I (Eq. 2). The rows are sharded over this host's devices.

    Args:
        subspaces: how many pooled units there are, each of `size` filters.
        dimensions: how many principal components are kept. The default is the number of filters.
        tolerance: stop when ten steps lower the cost by less than this share.
    """
    dimensions, shape = dimensions or subspaces * size, np.shape(data)
    if len(shape) != 2 or not 0 < subspaces * size <= dimensions <= min(shape):
        raise UserError(
            f"ISA cannot fit {subspaces} × {size} filters in {dimensions} dimensions to data shaped {shape}. "
            "Give rows × inputs, with at least as many of each as dimensions, and of those as filters."
        )
    rows = sharded_rows(data)
    whitening, whitened = _whiten(rows, dimensions)
    filters, outcome = _fit(key, whitened, subspaces, size, most_steps, tolerance)
    if not jnp.isfinite(outcome.cost):
        raise UserError("The data for ISA has values that are not finite. Remove those rows.")
    return Isa(whitening, filters), outcome


def sharded_rows(data: ArrayLike) -> Array:
    """Over this host's devices, less the last few rows if they do not divide evenly."""
    rows = data if isinstance(data, jax.Array) else np.asarray(data)
    kept = len(rows) - len(rows) % jax.local_device_count()
    sharding = NamedSharding(Mesh(np.array(jax.local_devices()), ("rows",)), PartitionSpec("rows"))
    return jax.device_put(rows[:kept] if kept < len(rows) else rows, sharding)


@partial(jax.jit, static_argnums=1)
def _whiten(data: Array, dimensions: int) -> tuple[Whitening, Array]:
    data = data.astype(jnp.float32)
    mean = data.mean(axis=0)
    centred = data - mean
    variances, directions = jnp.linalg.eigh(_exact(centred.T, centred) / len(data))
    variances, directions = variances[::-1][:dimensions], directions[:, ::-1][:, :dimensions]
    matrix = (directions * jax.lax.rsqrt(jnp.maximum(variances, _LEAST_VARIANCE * variances[0] + 1e-30))).T
    return Whitening(mean, matrix), _exact(centred, matrix.T)


def orthonormalised(matrix: Float[Array, "rows columns"]) -> Float[Array, "rows columns"]:
    """The nearest matrix with orthonormal rows, by Newton–Schulz iterations, which need only products."""
    identity = jnp.eye(len(matrix))

    def improve(state: tuple[Array, Array, int]) -> tuple[Array, Array, int]:
        matrix, gram, count = state
        matrix = 1.5 * matrix - 0.5 * _exact(gram, matrix)
        return matrix, _exact(matrix, matrix.T), count + 1

    gram = _exact(matrix, matrix.T)
    # They converge only if every eigenvalue of the Gram matrix is below 3, and its row sums bound those.
    excess = jnp.maximum(jnp.abs(gram).sum(axis=1).max() / 2, 1)
    start = (matrix * jax.lax.rsqrt(excess), gram / excess, 0)
    return jax.lax.while_loop(lambda s: (jnp.abs(s[1] - identity).max() > 1e-5) & (s[2] < 60), improve, start)[0]


class _Descent(NamedTuple):
    matrix: Array
    velocity: Array
    rate: Array
    cost: Array
    checked: Array
    """The cost at the last check."""
    steps: Array
    converged: Array


@partial(jax.jit, static_argnums=(2, 3))
def _fit(
    key: PRNGKeyArray, whitened: Array, subspaces: int, size: int, most_steps: int, tolerance: float
) -> tuple[Array, Outcome]:
    matrix = orthonormalised(jax.random.normal(key, (subspaces * size, whitened.shape[1])))
    early = jnp.minimum(_ROUGH_STEPS, most_steps * 3 // 5)
    # No small step moves a filter into another subspace. So they are first learned singly, and then grouped.
    matrix = _descend_roughly(matrix, whitened, early)
    if size > 1:
        matrix = matrix[_grouped(jnp.abs(whitened @ matrix.T), size)]
    matrix, outcome = _descend(matrix, whitened, size, most_steps - early, tolerance)
    return matrix.reshape(subspaces, size, -1), outcome._replace(steps=early + outcome.steps)


def _grouped(strengths: Float[Array, "rows filters"], size: int) -> Array:
    """An order of the filters in which each `size` in a row tend to be strong together."""
    count = strengths.shape[1]
    alike = jnp.nan_to_num(jnp.corrcoef(strengths.T)) - 3 * jnp.eye(count)

    def take(state: tuple[Array, Array], place: Array) -> tuple[tuple[Array, Array], Array]:
        free, pull = state
        begins = place % size == 0
        chosen = jnp.where(free, jnp.where(begins, jnp.where(free, alike, -3).max(axis=1), pull), -jnp.inf).argmax()
        return (free.at[chosen].set(False), alike[chosen] + jnp.where(begins, 0, pull)), chosen

    return jax.lax.scan(take, (jnp.ones(count, bool), jnp.zeros(count)), jnp.arange(count))[1]


def _cost_and_gradient(matrix: Array, rows: Array, size: int) -> tuple[Array, Array]:
    responses = (rows @ matrix.T).reshape(len(rows), -1, size)
    energies = EPSILON + sum(map(jnp.square, jnp.unstack(responses, axis=-1)))
    slopes = (responses * jax.lax.rsqrt(energies)[..., None]).reshape(len(rows), -1)
    return jnp.sqrt(energies).sum(axis=1).mean(), slopes.T @ rows / len(rows)


def _moved(matrix: Array, velocity: Array, rate: Array) -> tuple[Array, Array]:
    """The matrix after a step along the manifold of orthonormal ones, and the velocity's part along it."""
    turn = _exact(velocity, matrix.T)
    velocity -= _exact((turn + turn.T) / 2, matrix)
    return orthonormalised(matrix - rate * velocity), velocity


def _descend_roughly(start: Array, whitened: Array, steps: Array) -> Array:
    """Far from the optimum a part of the rows shows the way as well as all do. The rate falls to zero."""
    count = int(np.clip(len(whitened) // (_ROWS_PER_DIMENSION * whitened.shape[1]), 1, _MOST_PARTS))
    parts = whitened[: len(whitened) // count * count].reshape(-1, count, whitened.shape[1]).swapaxes(0, 1)

    def step(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        gradient = _cost_and_gradient(state[0], parts[index % count], 1)[1]
        return _moved(state[0], _ROUGH_MOMENTUM * state[1] + gradient, _ROUGH_STEP * (1 - index / steps))

    return jax.lax.fori_loop(0, steps, step, (start, jnp.zeros_like(start)))[0]


def _descend(
    start: Array, whitened: Array, size: int, most_steps: ArrayLike, tolerance: float
) -> tuple[Array, Outcome]:
    """Momentum on all the rows, until the cost settles."""

    def step(state: _Descent) -> _Descent:
        value, gradient = _cost_and_gradient(state.matrix, whitened, size)
        overshot = value > state.cost
        velocity = jnp.where(overshot, 0, _MOMENTUM) * state.velocity + gradient
        rate = state.rate * jnp.where(overshot, 0.7, 1.01)
        check = state.steps % _CHECK_EVERY == 0
        converged = check & (jnp.abs(state.checked - value) < tolerance * value)
        checked = jnp.where(check, value, state.checked)
        return _Descent(*_moved(state.matrix, velocity, rate), rate, value, checked, state.steps + 1, converged)

    never = jnp.array(jnp.inf)
    state = _Descent(start, jnp.zeros_like(start), jnp.array(_STEP), never, never, jnp.array(0), jnp.array(False))
    state = jax.lax.while_loop(lambda state: ~state.converged & (state.steps < most_steps), step, state)
    return state.matrix, Outcome(_cost_and_gradient(state.matrix, whitened, size)[0], state.steps, state.converged)
