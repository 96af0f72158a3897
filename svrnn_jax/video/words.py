"""A video as visual words, and their histograms over grids of space and time (section 3.2)."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray
from scipy.sparse import csr_array
from scipy.special import ndtr

from svrnn_jax.video.blocks import Blocks, Extent, Pictures
from svrnn_jax.video.stack import Layers, Stack, describe, fit_stack, in_batches
from svrnn_jax.video.vocabulary import fit_vocabulary, nearest

_VOTES = 0.7 ** np.arange(3)
"""The weights with which a block votes for its nearest, second and third word."""


class Codebook(NamedTuple):
    """What turns one modality of video into words. None of it is learned from labels."""

    stack: Stack
    centres: Float[Array, "words values"]
    mirror: Int[Array, "words"]
    """The word that each word usually becomes in a mirror."""


class Words(NamedTuple):
    """The moving blocks of one video, in order of time, each with its nearest words."""

    places: Int[np.ndarray, "blocks 3"]
    """Step, row and column."""
    nearest: Int[np.ndarray, "blocks votes"]
    mirror: Int[np.ndarray, "words"]
    """As in `Codebook`. Its length is the size of the vocabulary."""

    @property
    def mirrored(self) -> "Words":
        """Approximately the words of the mirrored video, without describing it again."""
        return Words(self.places * [1, 1, -1], self.mirror[self.nearest], self.mirror)

    def before(self, step: int) -> "Words":
        """Keep the blocks of the steps before this one."""
        count = np.searchsorted(self.places[:, 0], step)
        return Words(self.places[:count], self.nearest[:count], self.mirror)


def fit_codebook(key: PRNGKeyArray, blocks: Blocks, layers: Layers, words: int, videos: Sequence[Pictures]) -> Codebook:
    """Fit the ISA layers on `videos`, and a vocabulary of this many `words` on their descriptors."""
    stack_key, vocabulary_key = jax.random.split(key)
    stack, (descriptors, mirrored) = fit_stack(stack_key, blocks, layers, videos)
    centres = fit_vocabulary(vocabulary_key, descriptors, words)
    assigned = in_batches(partial(nearest, centres), descriptors)[:, 0]
    mirrored_sums = np.zeros(centres.shape, np.float32)
    np.add.at(mirrored_sums, assigned, mirrored)
    mirrored_centres = mirrored_sums / np.maximum(np.bincount(assigned, minlength=len(centres)), 1)[:, None]
    # Gathered onto one device, because videos are described a small batch at a time.
    return jax.device_put(jax.device_get(Codebook(stack, centres, nearest(centres, mirrored_centres)[:, 0])))


def as_words(blocks: Blocks, codebook: Codebook, pictures: Pictures) -> Words:
    """Find the moving blocks of a video, and the nearest words of each."""
    votes = min(len(_VOTES), len(codebook.centres))
    places, words = [np.zeros((0, 3), np.int32)], [np.zeros((0, votes), np.int32)]
    for corners, descriptors in describe(blocks, codebook.stack, pictures):
        places.append(corners.astype(np.int32))
        words.append(in_batches(partial(nearest, codebook.centres, count=votes), descriptors))
    return Words(np.concatenate(places), np.concatenate(words), np.asarray(codebook.mirror))


def histogram(words: Words, grid: Extent) -> csr_array:
    """Count the words in each cell of a grid, as one row of cells × vocabulary bins that sums to one.

    The grid is laid over the motion and follows it sideways, and a block is shared between the cells around it. So it
    matters little where and when in a clip the action is.

    Args:
        words: One video's words. If it has none, the row is all zeros.
        grid: The number of cells along time, height and width.
    """
    bins = int(np.prod(grid)) * len(words.mirror)
    if not len(words.places):
        return csr_array((1, bins), dtype=np.float32)
    steps = words.places[:, 0]
    centred = words.places - words.places.mean(axis=0)
    centred[:, 2] -= np.bincount(steps, centred[:, 2])[steps] / np.bincount(steps)[steps]
    # One scale for height and width, so that a tall motion differs from a wide one.
    spread = np.array([centred[:, 0].std(), centred[:, 1:].std()])[[0, 1, 1]]
    positions = ndtr(centred / (spread + 1e-6)) * grid - 0.5
    cells, shares = np.zeros((1, len(steps)), int), np.ones((1, len(steps)))
    for position, count in zip(positions.T, grid, strict=True):
        if count > 1:
            lower_cell = np.floor(position).clip(0, count - 2).astype(int)
            upper_share = (position - lower_cell).clip(0, 1)
            cells = np.vstack([cells * count + lower_cell, cells * count + lower_cell + 1])
            shares = np.vstack([shares * (1 - upper_share), shares * upper_share])
    votes = shares[..., None] * _VOTES[: words.nearest.shape[1]]
    counts = np.bincount((cells[..., None] * len(words.mirror) + words.nearest).ravel(), votes.ravel(), bins)
    return csr_array((counts / counts.sum())[None], dtype=np.float32)


def step_histograms(words: Words, steps: int) -> tuple[csr_array, Float[np.ndarray, "steps 5"]]:
    """Summarise each of a video's `steps` on its own.

    Returns:
        The square roots of the histograms, steps × vocabulary. Then for each step log(1 + the number of blocks), and
        the means and the standard deviations of their rows and columns, which are NaN where nothing moves.
    """
    votes = _VOTES[: words.nearest.shape[1]]
    block_steps = words.places[:, 0]
    counts = np.bincount(block_steps, minlength=steps)
    shares = votes / votes.sum() / counts[block_steps, None]
    entries = (shares.ravel(), (np.repeat(block_steps, len(votes)), words.nearest.ravel()))

    def step_means(values: np.ndarray) -> np.ndarray:
        sums = np.transpose([np.bincount(block_steps, column, steps) for column in values.T])
        return sums / np.where(counts > 0, counts, np.nan)[:, None]

    means = step_means(words.places[:, 1:])
    deviations = np.sqrt(np.maximum(step_means(words.places[:, 1:] ** 2) - means**2, 0))
    return csr_array(entries, (steps, len(words.mirror)), np.float32).sqrt(), np.c_[np.log1p(counts), means, deviations]
