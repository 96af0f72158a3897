"""Our side of the video pipeline's cases, on synthetic clips of stick figures with sensor noise."""

from pathlib import Path

import jax
import numpy as np
from scipy.sparse import csr_array

from experiments.benchmarks.harness import Run
from experiments.benchmarks.video_problems import (
    DescribeProblem,
    IsaProblem,
    KmeansProblem,
    MklProblem,
    histograms,
    inertia,
)
from experiments.example_clips import clip, draw
from experiments.example_files import ACTIONS
from svrnn_jax.kernels.chi_square import chi_square, kernel_width
from svrnn_jax.kernels.mkl import Svm, one_against_rest
from svrnn_jax.video import stack
from svrnn_jax.video.blocks import Blocks, cut_out, moving_blocks
from svrnn_jax.video.isa import Isa, Whitening, fit_isa
from svrnn_jax.video.vocabulary import fit_vocabulary

_BLOCKS, _LAYERS = Blocks(), stack.Layers()


def _clips(count: int) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    grey = [draw(clip(ACTIONS[index % len(ACTIONS)], rng), rng)[0] for index in range(count)]
    return [(own / 255 + rng.normal(0, 0.01, own.shape)).astype(np.float32) for own in grey]


def _stack(clips: int, samples: int) -> tuple[stack.Stack, np.ndarray]:
    layers = stack.Layers(samples=samples, most_steps=20)
    learned, descriptors = stack.fit_stack(jax.random.key(0), _BLOCKS, layers, _clips(clips))
    return learned, descriptors[0]


def isa_problem(size: str, folder: Path) -> IsaProblem:
    """50 subspaces of two from 5,000 blocks, or the default first layer: 300 of one from 30,000."""
    count, filters, pooled = (5_000, 100, 2) if size == "small" else (30_000, 300, 1)
    found = [
        cut_out(moving.pictures, moving.corners, _BLOCKS.inner, _BLOCKS.stride)
        for pictures in _clips(count // 800)
        for moving in moving_blocks(_BLOCKS, pictures)
    ]
    rows = np.random.default_rng(0).permutation(np.concatenate(found))[:count].reshape(-1, np.prod(_BLOCKS.inner))
    # Reduced beforehand, so that the whitening which every contender does is a small part of its time.
    rows = rows @ np.linalg.eigh(rows.T @ rows)[1][:, -filters:]
    return IsaProblem(rows, filters, pooled, isa(IsaProblem(rows, filters, pooled, 0)).call())


def isa(problem: IsaProblem) -> Run:
    def call() -> float:
        sizes = (problem.filters // problem.size, problem.size)
        stopping = {"most_steps": _LAYERS.most_steps, "tolerance": _LAYERS.tolerance}
        return float(fit_isa(jax.random.key(0), problem.rows, *sizes, **stopping)[1].cost)  # type: ignore[arg-type]

    return Run(call, lambda cost: {"cost": cost})


def describe_problem(size: str, folder: Path) -> DescribeProblem:
    """One clip; or 300 frames of noise, in which every block moves."""
    learned = _stack(4, 3000)[0]
    pictures = _clips(5)[-1] if size == "small" else np.random.default_rng(0).random((300, 120, 160), np.float32)
    weights = tuple(map(np.array, jax.tree.leaves(learned)))
    found = map(np.concatenate, zip(*stack.describe(_BLOCKS, learned, pictures), strict=True))
    return DescribeProblem(pictures, weights, _BLOCKS.inner, _BLOCKS.outer, _BLOCKS.stride, *found)


def describe(problem: DescribeProblem) -> Run:
    filters, bias, mean, matrix, second = jax.device_put(problem.weights)
    learned = stack.Stack(filters, bias, Isa(Whitening(mean, matrix), second))
    return Run(lambda: list(stack.describe(_BLOCKS, learned, problem.pictures)))


def kmeans_problem(size: str, folder: Path) -> KmeansProblem:
    """200 words from 5,000 descriptors, or the default 1,500 from 30,000."""
    count, words = (5_000, 200) if size == "small" else (30_000, 1_500)
    problem = KmeansProblem(_stack(count // 800, count)[1], words, 0)
    return problem._replace(inertia=inertia(problem.rows, kmeans(problem).call()))


def kmeans(problem: KmeansProblem) -> Run:
    return Run(
        lambda: np.asarray(fit_vocabulary(jax.random.key(0), problem.rows, problem.words)),
        lambda centres: {"inertia": inertia(problem.rows, centres)},
    )


def chi2_problem(size: str, folder: Path) -> csr_array:
    """90 clips with one histogram of 1,500 words, or 300 with a grid of 16."""
    return histograms(90, 1500, 1) if size == "small" else histograms(300, 1500, 16)


def chi2(rows: csr_array) -> Run:
    return Run(lambda: chi_square(rows, rows), lambda found: {"mean": float(found.mean())})


def mkl_problem(size: str, folder: Path) -> MklProblem:
    """20 classes: 100 clips with 4 kernels, or 600 with 9. As many again are held out."""
    count, grids = (100, 4) if size == "small" else (600, 9)
    distances = [chi_square(own, own[:count]) for seed in range(grids) for own in [histograms(2 * count, 300, 2, seed)]]
    kernels, labels = np.array([np.exp(-own / kernel_width(own[:count])) for own in distances]), np.arange(count) % 20
    return MklProblem(kernels[:, :count].copy(), kernels[:, count:], labels, labels)


def mkl(problem: MklProblem) -> Run:
    """The weights and SVMs of every class. MKLpy has no Platt scaling, so ours is left out."""
    members = problem.labels == np.unique(problem.labels)[:, None]
    return Run(
        lambda: one_against_rest(problem.train, members, Svm()),
        lambda found: {"accuracy": np.mean(found.decisions(problem.test).argmax(axis=1) == problem.truth)},
    )
