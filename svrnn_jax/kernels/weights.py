"""Which kernels to use, and their weights. All classes are solved at once, so that each step is one matrix product."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

_MIN_ALIGNMENT = 3.0
"""In standard deviations of a kernel's alignment with labels that it knows nothing of."""
_MAX_ROUNDS, _TOLERANCE = 40, 2e-3
_STEPS_IN_FIRST_ROUND, _STEPS_PER_ROUND = 15, 3


def informative_kernels(
    kernels: Float[np.ndarray, "kernels examples examples"], members: Bool[np.ndarray, "classes examples"]
) -> Bool[np.ndarray, "kernels"]:
    """Find the kernels that make different examples of one class more alike than chance would, or all if none does.

    The margin cannot tell: it favours a kernel of noise, with which every training example can be learned by heart.
    """
    targets = (members - members.mean(axis=1, keepdims=True)).astype(np.float32)
    target_kernel = targets.T @ targets
    np.fill_diagonal(target_kernel, 0)
    informative = np.zeros(len(kernels), bool)
    for index, kernel in enumerate(kernels):
        means = (kernel.sum(axis=0) - np.diag(kernel)) / max(len(kernel) - 2, 1)
        means = (means - means.sum() / max(len(kernel) - 1, 1) / 2).astype(np.float32)
        terms = (target_kernel * (kernel.astype(np.float32) - means - means[:, None])).ravel()
        informative[index] = terms.sum() / np.sqrt(2 * terms @ terms + 1e-30) > _MIN_ALIGNMENT
    return informative if informative.any() else ~informative


def kernel_weights(
    kernels: Sequence[np.ndarray], members: Bool[np.ndarray, "classes examples"], cost: float, norm: float
) -> Float[np.ndarray, "classes kernels"]:
    """Learn each class's kernel weights, which sum to one, by p-norm multiple kernel learning.

    Each round improves the SVMs by a few accelerated projected gradient steps on their duals, and then updates the
    weights in closed form. An augmented Lagrangian, whose multiplier is the bias, holds the sum of each SVM's
    coefficients at zero.

    Args:
        kernels: Gram matrices, each examples × examples.
        members: Whether each example belongs to each class.
        cost: The SVMs' C.
        norm: The p of the weights' p-norm.
    """
    centred = _centre(kernels)
    eigenvalues = _largest_eigenvalues(centred)
    signs = np.where(members, 1, -1).astype(np.float32)
    lower, upper = np.minimum(cost * signs, 0), np.maximum(cost * signs, 0)
    weights = np.full((len(members), len(kernels)), 1 / len(kernels), np.float32)
    coefficients = lookahead = np.zeros_like(signs)
    bias, momentum_steps = np.zeros((2, len(members), 1), np.float32)
    for round_number in range(_MAX_ROUNDS):
        curvature = weights @ eigenvalues[:, None]
        for _ in range(_STEPS_PER_ROUND if round_number else _STEPS_IN_FIRST_ROUND):
            outputs = (lookahead @ centred.reshape(-1, members.shape[1]).T).reshape(*weights.shape, -1)
            squared_norms = (outputs @ lookahead[..., None])[..., 0]
            imbalance = curvature * lookahead.mean(axis=1, keepdims=True)
            gradient = (weights[:, None] @ outputs)[:, 0] - signs + bias + imbalance
            updated = np.minimum(np.maximum(lookahead - gradient / curvature, lower), upper)
            step = updated - coefficients
            downhill = np.sum((lookahead - updated) * step, axis=1, keepdims=True) <= 0
            momentum_steps = np.where(downhill, momentum_steps + 1, 0)
            coefficients, lookahead = updated, updated + momentum_steps / (momentum_steps + 3) * step
        bias += imbalance / 2
        new_weights = (weights**2 * np.maximum(squared_norms, 1e-12)) ** (1 / (1 + norm))
        new_weights /= new_weights.sum(axis=1, keepdims=True)
        if np.abs(new_weights - weights).max() < _TOLERANCE:
            break
        weights = new_weights
    return weights / weights.sum(axis=1, keepdims=True, dtype=float)


def _centre(kernels: Sequence[np.ndarray]) -> Float[np.ndarray, "kernels examples examples"]:
    """Centre the kernels. That changes no SVM, and removes the one large eigenvalue that would make the steps small."""
    centred = np.empty((len(kernels), *kernels[0].shape), np.float32)
    for index, kernel in enumerate(kernels):
        means = kernel.mean(axis=0) - kernel.mean() / 2
        centred[index] = kernel - means - means[:, None]
    return centred


def _largest_eigenvalues(kernels: np.ndarray, iterations: int = 6) -> Float[np.ndarray, "kernels"]:
    """Estimate them by power iteration from the four longest rows, with a margin for its error."""
    longest = np.argsort(-np.einsum("kij,kij->ki", kernels, kernels))[:, :4]
    vectors = kernels[np.arange(len(kernels))[:, None], longest]
    for _ in range(iterations):
        vectors = vectors / (np.linalg.norm(vectors, axis=2, keepdims=True) + 1e-20) @ kernels
    return 1.2 * np.linalg.norm(vectors, axis=2).max(axis=1) + 1e-12
