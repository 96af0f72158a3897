"""What the PyTorch peer is given. It holds nothing of JAX's."""

from typing import Any, NamedTuple

import numpy as np

OBSERVED, STEPS, FUTURES = 6, 25, 100
"""For generation: the frames seen, the frames made, and how many futures."""


class Problem(NamedTuple):
    size: str
    settings: dict[str, Any]
    weights: dict[str, np.ndarray]
    scales: dict[str, tuple[np.ndarray, ...]]
    mirror: np.ndarray
    """`values @ mirror` is the mirror image."""
    values: np.ndarray
    """Rows × frames × 2 people × coordinates."""
    labels: np.ndarray
    first: np.ndarray
    clip: np.ndarray
