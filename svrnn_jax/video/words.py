"""A video as words, and their histograms over grids of space and time (section 3.2)."""

from collections.abc import Sequence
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
"""Of a block, for its nearest words."""


class Codebook(NamedTuple):
    """All that is learned of one modality, and none of it from labels."""

    stack: Stack
    centres: Float[Array, "words values"]
    mirror: Int[Array, "words"]
    """What each word usually becomes in a mirror."""


class Words(NamedTuple):
    """The moving blocks of one video, in order of time."""

    places: Int[np.ndarray, "blocks 3"]
    """Step, row and column."""
    nearest: Int[np.ndarray, "blocks votes"]
    mirror: Int[np.ndarray, "words"]
    """As in `Codebook`."""

    @property
    def vocabulary(self) -> int:
        return len(self.mirror)

    @property
    def mirrored(self) -> "Words":
        """Nearly those of the mirrored video, at no cost."""
        return Words(self.places * [1, 1, -1], self.mirror[self.nearest], self.mirror)

    def before(self, step: int) -> "Words":
        count = np.searchsorted(self.places[:, 0], step)
        return Words(self.places[:count], self.nearest[:count], self.mirror)


def fit_codebook(key: PRNGKeyArray, blocks: Blocks, layers: Layers, words: int, videos: Sequence[Pictures]) -> Codebook:
    stack_key, vocabulary_key = jax.random.split(key)
    stack, (descriptors, mirrored) = fit_stack(stack_key, blocks, layers, videos)
    centres = fit_vocabulary(vocabulary_key, descriptors, words)
    members, totals = in_batches(nearest, centres, descriptors)[:, 0], np.zeros(centres.shape, np.float32)
    np.add.at(totals, members, mirrored)
    mirror = nearest(centres, totals / np.maximum(np.bincount(members, minlength=len(centres)), 1)[:, None])[:, 0]
    # On one device, because describing is done a small batch at a time.
    return jax.device_put(jax.device_get(Codebook(stack, centres, mirror)))


def as_words(blocks: Blocks, codebook: Codebook, pictures: Pictures) -> Words:
    votes = min(len(_VOTES), len(codebook.centres))
    places, found = [np.zeros((0, 3), np.int32)], [np.zeros((0, votes), np.int32)]
    for own, descriptors in describe(blocks, codebook.stack, pictures):
        places.append(own.astype(np.int32))
        found.append(in_batches(lambda centres, rows: nearest(centres, rows, votes), codebook.centres, descriptors))
    return Words(np.concatenate(places), np.concatenate(found), np.asarray(codebook.mirror))


def histogram(words: Words, grid: Extent) -> csr_array:
    """One row that sums to one, with the words counted apart in each cell of the grid.

    The grid is laid over the motion and follows it sideways, and a block is shared between the cells around it. So it
    matters little where and when in a clip the action is.
    """
    size = int(np.prod(grid)) * words.vocabulary
    if not len(words.places):
        return csr_array((1, size), dtype=np.float32)
    centred, steps = words.places - words.places.mean(axis=0), words.places[:, 0]
    centred[:, 2] -= np.bincount(steps, centred[:, 2])[steps] / np.bincount(steps)[steps]
    # One scale for height and width, so that a tall motion differs from a wide one.
    spread = np.array([centred[:, 0].std(), *[centred[:, 1:].std()] * 2])
    position = ndtr(centred / (spread + 1e-6)) * grid - 0.5
    cells, shares = np.zeros((1, len(position)), int), np.ones((1, len(position)))
    for along, count in zip(position.T, grid, strict=True):
        if count > 1:
            low = np.floor(along).clip(0, count - 2).astype(int)
            beyond = (along - low).clip(0, 1)
            cells = np.vstack([cells * count + low, cells * count + low + 1])
            shares = np.vstack([shares * (1 - beyond), shares * beyond])
    votes = shares[..., None] * _VOTES[: words.nearest.shape[1]]
    counts = np.bincount((cells[..., None] * words.vocabulary + words.nearest).ravel(), votes.ravel(), size)
    return csr_array((counts / counts.sum())[None], dtype=np.float32)


def step_histograms(words: Words, steps: int) -> tuple[csr_array, Float[np.ndarray, "steps 5"]]:
    """For each step alone: the square root of its histogram, and how much moves, where, and how widely."""
    votes, time = words.nearest.shape[1], words.places[:, 0]
    counts = np.bincount(time, minlength=steps)
    shares = _VOTES[:votes] / _VOTES[:votes].sum() / counts[time, None]
    entries = (shares.ravel(), (np.repeat(time, votes), words.nearest.ravel()))
    histograms = csr_array(entries, (steps, words.vocabulary), np.float32).sqrt()
    means, squares = (
        np.transpose([np.bincount(time, axis, steps) / np.maximum(counts, 1) for axis in words.places.T[1:] ** power])
        for power in (1, 2)
    )
    extent = np.where(counts[:, None] > 0, np.c_[means, np.sqrt(np.maximum(squares - means**2, 0))], np.nan)
    return histograms, np.c_[np.log1p(counts), extent]
