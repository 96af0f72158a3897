"""Two layers of ISA, learned greedily, and the dense descriptors that they give (section 3.1)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from svrnn_jax.errors import UserError
from svrnn_jax.settings import Positive, Settings, Size
from svrnn_jax.video.blocks import Blocks, Moving, Pictures, cut_out, moving_blocks
from svrnn_jax.video.isa import EPSILON, Isa, fit_isa, pooled

BATCH = 512
"""Rows go through the layers this many at a time, so one compiled program serves every size of video."""


class Layers(Settings, frozen=True):
    first: Size = 300
    """Filters, each a subspace of its own."""
    second: Size = 100
    """Subspaces of two filters. A descriptor has twice as many values."""
    samples: Size = 30_000
    """About how many blocks each layer learns from."""
    most_steps: Size = 200
    tolerance: Positive = 3e-4


class Stack(NamedTuple):
    filters: Float[Array, "filters frames height width"]
    """The first layer as a convolution, with its whitening and the removal of each block's mean inside."""
    bias: Float[Array, "filters"]
    second: Isa


def fit_stack(
    key: PRNGKeyArray, blocks: Blocks, layers: Layers, videos: Sequence[Pictures]
) -> tuple[Stack, Float[np.ndarray, "2 samples values"]]:
    """The stack, and the descriptors of the blocks that it learned from and of their mirror images."""
    sample_key, first_key, second_key = jax.random.split(key, 3)
    rng = np.random.default_rng(np.asarray(jax.random.key_data(sample_key)))
    outer = _sample(blocks, videos, layers.samples, rng)
    if len(outer) < (least := 2 * max(layers.first, 2 * layers.second)):
        raise UserError(f"The training clips have {len(outer)} moving blocks, and filters need {least}. Add clips.")
    corners = blocks.offsets * blocks.stride

    def inner(rows: np.ndarray, corner: np.ndarray) -> np.ndarray:
        spans = (slice(start, start + size) for start, size in zip(corner, blocks.inner, strict=True))
        return rows[:, *spans].reshape(len(rows), -1)

    stopping: dict[str, Any] = {"most_steps": layers.most_steps, "tolerance": layers.tolerance}
    parts = zip(np.array_split(outer, len(corners)), corners, strict=True)
    flat = np.concatenate([inner(*part) for part in parts]).astype(np.float32)
    first, _ = fit_isa(first_key, flat - flat.mean(axis=1, keepdims=True), layers.first, **stopping)
    filters = first.input_filters[:, 0]
    bias = -filters @ first.whitening.mean
    filters = (filters - filters.mean(axis=1, keepdims=True)).reshape(-1, *blocks.inner)

    def responses(rows: np.ndarray) -> np.ndarray:
        return np.hstack([in_batches(_first_layer, (filters, bias), inner(rows, corner)) for corner in corners])

    second, _ = fit_isa(second_key, plain := responses(outer), layers.second, 2, **stopping)
    descriptors = [in_batches(_second_layer, second, own) for own in (plain, responses(outer[..., ::-1]))]
    return Stack(filters, bias, second), np.array(descriptors)


def describe(
    blocks: Blocks, stack: Stack, pictures: Pictures
) -> Iterator[tuple[Int[np.ndarray, "blocks 3"], Float[np.ndarray, "blocks values"]]]:
    """A piece at a time: the step, row and column of each moving block, and its descriptor."""
    for moving in moving_blocks(blocks, pictures):
        if len(moving.corners):
            yield moving.corners + [moving.first_step, 0, 0], _descriptors(blocks, stack, moving)


def in_batches(
    function: Callable[[Any, np.ndarray], Array],
    weights: Any,
    rows: np.ndarray,
    fetch: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> np.ndarray:
    """`function(weights, fetch(rows))`. The next batch is fetched while the device works on the last."""
    starts = range(0, len(rows), BATCH)
    batches = (rows.take(np.arange(start, start + BATCH), axis=0, mode="clip") for start in starts)
    found: list[Array] = []
    for batch in batches:
        found.append(function(weights, fetch(batch)))
        # Waiting for the one before keeps the batches from piling up in memory.
        found[max(len(found) - 2, 0)].block_until_ready()
    return np.concatenate(found)[: len(rows)]


def _descriptors(blocks: Blocks, stack: Stack, moving: Moving) -> np.ndarray:
    """The convolution is worked out once at each place that a moving block covers, and nowhere else."""
    wanted, shape = moving.corners[:, None] + blocks.offsets, moving.pictures.shape
    places, index = np.unique(np.ravel_multi_index(tuple(wanted.reshape(-1, 3).T), shape), return_inverse=True)

    def inner(corners: np.ndarray) -> np.ndarray:
        return cut_out(moving.pictures, corners, blocks.inner, blocks.stride).reshape(len(corners), -1)

    responses = in_batches(_first_layer, stack[:2], np.transpose(np.unravel_index(places, shape)), inner)
    index = index.reshape(wanted.shape[:2])
    return in_batches(_second_layer, stack.second, index, lambda rows: responses[rows].reshape(len(rows), -1))


@jax.jit
def _first_layer(weights: tuple[Array, Array], inner: Float[Array, "blocks values"]) -> Float[Array, "blocks filters"]:
    filters, bias = weights
    return jnp.sqrt(EPSILON + jnp.square(inner.astype(jnp.float32) @ filters.reshape(len(filters), -1).T + bias))


@jax.jit
def _second_layer(second: Isa, responses: Float[Array, "blocks inputs"]) -> Float[Array, "blocks values"]:
    """Its pooled units and as many principal components of its input, each half at unit length."""
    whitened = second.whitening(responses)
    halves = pooled(second.filters, whitened), whitened[:, : len(second.filters)]
    return jnp.hstack([half * jax.lax.rsqrt(jnp.square(half).sum(axis=1, keepdims=True) + 1e-12) for half in halves])


def _sample(blocks: Blocks, videos: Iterable[Pictures], count: int, rng: np.random.Generator) -> np.ndarray:
    """A reservoir of moving outer blocks in random order, so that memory does not grow with the videos."""
    kept, seen = np.empty((count, *blocks.outer), np.float16), 0
    for pictures in videos:
        for moving in moving_blocks(blocks, pictures):
            numbers = seen + np.arange(len(moving.corners))
            slots = np.where(numbers < count, numbers, rng.integers(0, numbers + 1))
            taken, seen = slots < count, seen + len(numbers)
            kept[slots[taken]] = cut_out(moving.pictures, moving.corners[taken], blocks.outer, blocks.stride)
    return kept[rng.permutation(min(seen, count))]
