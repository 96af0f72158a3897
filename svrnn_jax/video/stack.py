"""Two layers of ISA, learned greedily, and the dense descriptors that they give (section 3.1)."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from svrnn_jax.errors import UserError
from svrnn_jax.settings import Positive, Settings, Size
from svrnn_jax.video.blocks import Blocks, MovingBlocks, Pictures, cut_out, moving_blocks
from svrnn_jax.video.isa import EPSILON, Isa, fit_isa, pooled

_BATCH_ROWS = 512


class Layers(Settings, frozen=True):
    """The sizes of the two ISA layers, and how long each is trained."""

    first: Size = 300
    """The first layer's filters, each a subspace of its own."""
    second: Size = 100
    """The second layer's subspaces, of two filters each. A descriptor has twice as many values."""
    samples: Size = 30_000
    """About how many blocks each layer learns from."""
    most_steps: Size = 200
    tolerance: Positive = 3e-4
    """This and `most_steps` are passed to `fit_isa`."""


class Stack(NamedTuple):
    """The weights of both layers."""

    filters: Float[Array, "filters frames height width"]
    """The first layer as a convolution, with its whitening and the removal of each block's mean folded in."""
    bias: Float[Array, "filters"]
    second: Isa


def fit_stack(
    key: PRNGKeyArray, blocks: Blocks, layers: Layers, videos: Sequence[Pictures]
) -> tuple[Stack, Float[np.ndarray, "2 samples values"]]:
    """Fit the first layer on a sample of the videos' moving blocks, and then the second on its responses.

    Returns:
        The stack, and the descriptors of the sampled blocks and of their mirror images.
    """
    sample_key, first_key, second_key = jax.random.split(key, 3)
    sample = _sample_blocks(sample_key, blocks, videos, layers.samples)
    if len(sample) < (needed := 2 * max(layers.first, 2 * layers.second)):
        raise UserError(f"The training clips have {len(sample)} moving blocks, and filters need {needed}. Add clips.")
    fit_layer = partial(fit_isa, most_steps=layers.most_steps, tolerance=layers.tolerance)
    corners = blocks.offsets * blocks.stride

    def inner_blocks(outer: np.ndarray, corner: np.ndarray) -> np.ndarray:
        return outer[:, *map(slice, corner, corner + blocks.inner)].reshape(len(outer), -1)

    # Each outer block gives one inner block, and all positions within it are used equally often.
    inputs = np.concatenate(list(map(inner_blocks, np.array_split(sample, len(corners)), corners)), dtype=np.float32)
    first, _ = fit_layer(first_key, inputs - inputs.mean(axis=1, keepdims=True), layers.first)
    filters = first.input_filters[:, 0]
    bias = -filters @ first.whitening.mean
    filters = (filters - filters.mean(axis=1, keepdims=True)).reshape(-1, *blocks.inner)

    def respond(outer: np.ndarray) -> np.ndarray:
        layer = partial(_first_layer, filters, bias)
        return np.hstack([in_batches(layer, inner_blocks(outer, corner)) for corner in corners])

    responses = respond(sample)
    second, _ = fit_layer(second_key, responses, layers.second, size=2)
    descriptors = [in_batches(partial(_second_layer, second), rows) for rows in (responses, respond(sample[..., ::-1]))]
    return Stack(filters, bias, second), np.array(descriptors)


def describe(
    blocks: Blocks, stack: Stack, pictures: Pictures
) -> Iterator[tuple[Int[np.ndarray, "blocks 3"], Float[np.ndarray, "blocks values"]]]:
    """Describe a video's moving blocks, a chunk at a time: each one's step, row and column, and its descriptor."""
    for moving in moving_blocks(blocks, pictures):
        if len(moving.corners):
            yield moving.corners + [moving.first_step, 0, 0], _describe_chunk(blocks, stack, moving)


def in_batches(function: Callable[[np.ndarray], Array], rows: np.ndarray) -> np.ndarray:
    """Apply a row-wise `function` in batches of one size, so that one compiled program serves any number of rows."""
    results: list[Array] = []
    for start in range(0, len(rows), _BATCH_ROWS):
        results.append(function(rows.take(np.arange(start, start + _BATCH_ROWS), axis=0, mode="clip")))
        # The host stays one batch ahead of the device, and no more, so that batches do not pile up in memory.
        results[max(len(results) - 2, 0)].block_until_ready()
    return np.concatenate(results)[: len(rows)]


def _describe_chunk(blocks: Blocks, stack: Stack, moving: MovingBlocks) -> Float[np.ndarray, "blocks values"]:
    """Run the first layer once on each inner block that some moving block holds, and the second on the results."""
    corners = (moving.corners[:, None] + blocks.offsets).reshape(-1, 3)
    flat_corners = np.ravel_multi_index(tuple(corners.T), moving.pictures.shape)
    _, distinct, inner_indices = np.unique(flat_corners, return_index=True, return_inverse=True)

    def first_layer(corners: np.ndarray) -> Array:
        inner = cut_out(moving.pictures, corners, blocks.inner, blocks.stride)
        return _first_layer(stack.filters, stack.bias, inner.reshape(len(corners), -1))

    responses = in_batches(first_layer, corners[distinct])
    inner_indices = inner_indices.reshape(len(moving.corners), -1)
    return in_batches(lambda rows: _second_layer(stack.second, responses[rows].reshape(len(rows), -1)), inner_indices)


@jax.jit
def _first_layer(filters: Array, bias: Array, inner: Float[Array, "blocks pixels"]) -> Float[Array, "blocks filters"]:
    return jnp.sqrt(EPSILON + jnp.square(inner.astype(jnp.float32) @ filters.reshape(len(filters), -1).T + bias))


@jax.jit
def _second_layer(second: Isa, responses: Float[Array, "blocks inputs"]) -> Float[Array, "blocks values"]:
    """Join the pooled units and as many principal components of the input, each half at unit length."""
    whitened = second.whitening(responses)
    halves = pooled(second.filters, whitened), whitened[:, : len(second.filters)]
    return jnp.hstack([half * jax.lax.rsqrt(jnp.square(half).sum(axis=1, keepdims=True) + 1e-12) for half in halves])


def _sample_blocks(key: PRNGKeyArray, blocks: Blocks, videos: Sequence[Pictures], count: int) -> np.ndarray:
    """Draw up to `count` moving outer blocks by reservoir sampling, so that memory does not grow with the videos."""
    rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
    reservoir = np.empty((count, *blocks.outer), np.float16)
    seen = 0
    for pictures in videos:
        for moving in moving_blocks(blocks, pictures):
            numbers = seen + np.arange(len(moving.corners))
            slots = np.where(numbers < count, numbers, rng.integers(0, numbers + 1))
            taken = slots < count
            reservoir[slots[taken]] = cut_out(moving.pictures, moving.corners[taken], blocks.outer, blocks.stride)
            seen += len(numbers)
    return reservoir[rng.permutation(min(seen, count))]
