"""The problems of the video pipeline as plain arrays, and how their results are judged."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array


class IsaProblem(NamedTuple):
    rows: np.ndarray
    filters: int
    size: int
    cost: float
    """What ours reaches, and so what the peers have to."""


class DescribeProblem(NamedTuple):
    pictures: np.ndarray
    weights: tuple[np.ndarray, ...]
    """The first layer's filters and bias, and the second's mean, whitening and filters."""
    inner: tuple[int, ...]
    outer: tuple[int, ...]
    stride: tuple[int, ...]
    places: np.ndarray
    """Of the blocks that move. The peer is given them, and ours has to find them."""
    descriptors: np.ndarray


class KmeansProblem(NamedTuple):
    rows: np.ndarray
    words: int
    inertia: float


class MklProblem(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    labels: np.ndarray
    truth: np.ndarray


def inertia(rows: np.ndarray, centres: np.ndarray) -> float:
    """The mean squared distance of all rows from their nearest centres."""
    halves = np.square(centres).sum(axis=1) / 2
    nearest = [(halves - part @ centres.T).min(axis=1) for part in np.array_split(rows, 30)]
    return float(np.mean(2 * np.concatenate(nearest) + np.square(rows).sum(axis=1), dtype=float))


def histograms(clips: int, words: int, cells: int, seed: int = 0) -> csr_array:
    """Synthetic. Clip i has class i mod 20, and a fifth or so of its bins are filled, as for real clips."""
    rng = np.random.default_rng(seed)
    odds = rng.lognormal(0, 1.5, words * cells) * rng.lognormal(0, 0.3, (20, words * cells))
    odds = odds[np.arange(clips) % 20] * rng.lognormal(0, 0.6, (clips, words * cells))
    counts = rng.poisson(0.4 * odds / odds.mean()).astype(np.float32)
    return csr_array(counts / counts.sum(axis=1, keepdims=True))
