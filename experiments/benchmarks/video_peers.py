"""The peers' side of the video pipeline's cases. Each imports its own library alone."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from experiments.benchmarks.harness import Run
from experiments.benchmarks.video_problems import DescribeProblem, IsaProblem, KmeansProblem, MklProblem, inertia

_MAX_ISA_STEPS, _MAX_KMEANS_STEPS = 600, 25
"""A peer stops here even if it is short of our result, which its quality then shows."""
_AS_GOOD = 1.001
"""Different starts end in different optima, so a cost this near to ours counts as the same."""


def _whitened(problem: IsaProblem) -> tuple[np.ndarray, np.ndarray]:
    """The rows, and an orthonormal start."""
    centred = problem.rows - problem.rows.mean(axis=0)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    start = np.linalg.qr(np.random.default_rng(0).normal(size=directions.shape))[0]
    return centred @ (directions / np.sqrt(variances)), start.astype(np.float32)


def _isa_cost(rows: Any, matrix: Any, size: int) -> tuple[float, Any]:
    """In PyTorch, with the gradient written out, which is faster than its own or NumPy."""
    responses = (rows @ matrix).unflatten(1, (size, -1))
    pooled = (responses.square() if size == 1 else responses.square().sum(1, keepdim=True)).add_(1e-4).sqrt_()
    return float(pooled.sum()) / len(rows), rows.T @ responses.div_(pooled).flatten(1) / len(rows)


def isa_pymanopt(problem: IsaProblem) -> Run:
    """Conjugate gradients on the Stiefel manifold."""
    import pymanopt
    import torch

    manifold = pymanopt.manifolds.Stiefel(problem.filters, problem.filters)

    def call() -> float:
        rows, start = _whitened(problem)
        last: dict[str, Any] = {}

        def both(matrix: np.ndarray) -> tuple[float, Any]:
            if last.get("matrix") is not matrix:
                found = _isa_cost(torch.from_numpy(rows), torch.tensor(matrix, dtype=torch.float32), problem.size)
                last.update(matrix=matrix, found=found)
            if last["found"][0] <= _AS_GOOD * problem.cost:
                raise StopIteration
            return last["found"]

        cost = pymanopt.function.numpy(manifold)(lambda matrix: both(matrix)[0])
        gradient = pymanopt.function.numpy(manifold)(lambda matrix: both(matrix)[1].numpy())
        optimiser = pymanopt.optimizers.ConjugateGradient(max_iterations=_MAX_ISA_STEPS, verbosity=0)
        with suppress(StopIteration):
            optimiser.run(pymanopt.Problem(manifold, cost, euclidean_gradient=gradient), initial_point=start)
        return last["found"][0]

    return Run(call, lambda cost: {"cost": cost})


def isa_geoopt(problem: IsaProblem) -> Run:
    """Riemannian descent with momentum, at the best of the rates 0.5, 1 and 2."""
    import geoopt
    import torch

    def call() -> float:
        rows, start = map(torch.from_numpy, _whitened(problem))
        matrix = geoopt.ManifoldParameter(start, geoopt.EuclideanStiefel())
        optimiser = geoopt.optim.RiemannianSGD([matrix], 1.0, momentum=0.9)
        for _ in range(_MAX_ISA_STEPS):
            cost, matrix.grad = _isa_cost(rows, matrix.detach(), problem.size)
            if cost <= _AS_GOOD * problem.cost:
                break
            optimiser.step()
        return cost

    return Run(call, lambda cost: {"cost": cost})


def describe_conv3d(problem: DescribeProblem) -> Run:
    """Both layers as dense convolutions, 64 frames at a time."""
    import torch
    from torch.nn.functional import conv3d, normalize

    device = "cuda" if torch.cuda.is_available() else "cpu"
    filters, bias, mean, matrix, second = (torch.tensor(own, device=device) for own in problem.weights)
    counts = (np.subtract(problem.outer, problem.inner) // problem.stride + 1).tolist()
    whitening = matrix.unflatten(1, (*counts, -1)).movedim(-1, 1).contiguous(memory_format=torch.channels_last_3d)

    @torch.inference_mode()
    def call() -> np.ndarray:
        pictures, places = (torch.from_numpy(own).to(device) for own in (problem.pictures, problem.places))
        changes = pictures[(torch.arange(problem.stride[0] - 1 - problem.outer[0], len(pictures))).clamp(0)].diff(dim=0)
        found, steps = [], 64 // problem.stride[0]
        for first in range(0, len(pictures) // problem.stride[0], steps):
            piece = changes[first * problem.stride[0] :][: 64 - problem.stride[0] + problem.outer[0]]
            responses = conv3d(piece[None, None], filters[:, None], bias, problem.stride).square_().add_(1e-4).sqrt_()
            time, row, column = places[places[:, 0] // steps == first // steps].T
            whitened = conv3d(responses, whitening, -matrix @ mean)[0, :, time - first, row, column].T
            energy = (whitened @ second.flatten(0, 1).T).unflatten(1, second.shape[:2]).square().sum(-1)
            found.append(torch.cat([normalize((energy + 1e-4).sqrt()), normalize(whitened[:, : len(second)])], 1))
        return torch.cat(found).cpu().numpy()

    return Run(call, lambda found: {"largest_gap": float(np.abs(found - problem.descriptors).max())})


def _to_our_inertia(problem: KmeansProblem, lloyd: Callable[[np.ndarray, int], np.ndarray]) -> Run:
    """The iterations that reach our inertia, or else the peer's own best, are counted beforehand and untimed."""
    start = centres = np.random.default_rng(0).choice(problem.rows, problem.words, replace=False)
    reached = np.array([inertia(problem.rows, centres := lloyd(centres, 1)) for _ in range(_MAX_KMEANS_STEPS)])
    steps = 1 + int(np.argmax(reached <= _AS_GOOD * max(problem.inertia, reached.min())))
    return Run(lambda: lloyd(start, steps), lambda found: {"inertia": inertia(problem.rows, found), "steps": steps})


def kmeans_faiss(problem: KmeansProblem) -> Run:
    import faiss

    def lloyd(start: np.ndarray, steps: int) -> np.ndarray:
        kmeans = faiss.Kmeans(start.shape[1], len(start), niter=steps, min_points_per_centroid=1)
        kmeans.train(problem.rows, init_centroids=start)
        return np.asarray(kmeans.centroids)

    return _to_our_inertia(problem, lloyd)


def kmeans_sklearn(problem: KmeansProblem) -> Run:
    from sklearn.cluster import KMeans

    def lloyd(start: np.ndarray, steps: int) -> np.ndarray:
        return KMeans(len(start), init=start, max_iter=steps, tol=0).fit(problem.rows).cluster_centers_

    return _to_our_inertia(problem, lloyd)


def chi2_sklearn(rows: csr_array) -> Run:
    from sklearn.metrics.pairwise import additive_chi2_kernel

    dense = rows.toarray()
    return Run(lambda: -additive_chi2_kernel(dense), lambda found: {"mean": float(found.mean())})


def mkl_mklpy(problem: MklProblem) -> Run:
    """EasyMKL, which takes one step where ours iterates, with the same SVM after it."""
    import torch
    from MKLpy.algorithms import EasyMKL
    from sklearn.svm import SVC

    warnings.simplefilter("ignore")
    train, test = (list(torch.from_numpy(own)) for own in (problem.train, problem.test))
    return Run(
        lambda: EasyMKL(SVC(C=100)).fit(train, torch.from_numpy(problem.labels)),
        lambda found: {"accuracy": np.mean(found.predict(test) == problem.truth)},
    )
