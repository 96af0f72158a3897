"""The kernel weights of all classes at once, so that each step is one matrix product."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

_MOST_ROUNDS, _STEPS, _SETTLED = 40, 3, 2e-3
_FIRST_STEPS, _POWER_STEPS = 15, 6


def kernel_weights(
    kernels: Sequence[np.ndarray], members: Bool[np.ndarray, "classes examples"], cost: float, norm: float
) -> Float[np.ndarray, "classes kernels"]:
    """In turn, improve each class's SVM and give each kernel the weight that is best for its part of the normal.

    The SVMs' duals take accelerated projected steps. That their coefficients sum to zero is held by an augmented
    Lagrangian, whose multiplier is the bias.
    """
    centred, count = _centred(kernels), members.shape[1]
    largest, signs = _largest_eigenvalues(centred), np.where(members, 1, -1).astype(np.float32)
    low, high, flat = np.minimum(cost * signs, 0), np.maximum(cost * signs, 0), centred.reshape(-1, count)
    weights = np.full((len(members), len(kernels)), 1 / len(kernels), np.float32)
    coefficients = ahead = np.zeros_like(signs)
    bias, run = np.zeros((2, len(members), 1), np.float32)
    for number in range(_MOST_ROUNDS):
        curvature = weights @ largest[:, None]
        for _ in range(_STEPS if number else _FIRST_STEPS):
            parts = (ahead @ flat.T).reshape(len(members), -1, count)
            squared_norms = (parts @ ahead[..., None])[..., 0]
            excess = curvature * ahead.mean(axis=1, keepdims=True)
            slopes = (weights[:, None] @ parts)[:, 0] - signs + bias + excess
            moved = np.minimum(np.maximum(ahead - slopes / curvature, low), high)
            step = moved - coefficients
            # The momentum starts again wherever it points uphill.
            run = (run + 1) * (np.sum((ahead - moved) * step, axis=1, keepdims=True) <= 0)
            coefficients, ahead = moved, moved + run / (run + 3) * step
        bias += excess / 2
        better = (weights**2 * np.maximum(squared_norms, 1e-12)) ** (1 / (1 + norm))
        better /= better.sum(axis=1, keepdims=True)
        if np.abs(better - weights).max() < _SETTLED:
            break
        weights = better
    return weights / weights.sum(axis=1, keepdims=True, dtype=float)


def _centred(kernels: Sequence[np.ndarray]) -> Float[np.ndarray, "kernels examples examples"]:
    """That changes no SVM, and takes away the one large eigenvalue that would make the steps small."""
    centred = np.empty((len(kernels), *kernels[0].shape), np.float32)
    for own, kernel in zip(centred, kernels, strict=True):
        means = kernel.mean(axis=0) - kernel.mean() / 2
        own[:] = kernel - means - means[:, None]
    return centred


def _largest_eigenvalues(kernels: np.ndarray) -> Float[np.ndarray, "kernels"]:
    """By power iteration from the longest rows, with room for its error."""
    longest = np.argsort(-np.einsum("kij,kij->ki", kernels, kernels))[:, :4]
    vectors = kernels[np.arange(len(kernels))[:, None], longest]
    for _ in range(_POWER_STEPS):
        vectors = vectors / (np.linalg.norm(vectors, axis=2, keepdims=True) + 1e-20) @ kernels
    return 1.2 * np.linalg.norm(vectors, axis=2).max(axis=1) + 1e-12
