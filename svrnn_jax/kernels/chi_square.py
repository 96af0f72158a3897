"""The χ² distance between histograms, in time that grows with their filled bins alone."""

import jax
import numpy as np
from jaxtyping import Array, Float, Int
from scipy.sparse import csr_array

type Histograms = np.ndarray | csr_array
"""Rows × bins, none of them negative."""
_BINS, _PIECES, _COLUMNS = 64, 512, 128


def chi_square(rows: Histograms, columns: Histograms) -> Float[np.ndarray, "rows columns"]:
    """Σ (x - y)² / (x + y), computed as Σ x + Σ y - 4 Σ x y / (x + y), whose last sum skips x's empty bins."""
    rows, columns = csr_array(rows, dtype=np.float32), csr_array(columns, dtype=np.float32)
    # Each row's filled bins go into pieces of one length, so that one compiled program serves every input.
    filled = np.diff(rows.indptr)
    pieces = np.maximum(-(-filled // _BINS), 1)
    firsts = np.cumsum(pieces) - pieces
    places = np.arange(rows.nnz) + np.repeat(firsts * _BINS - rows.indptr[:-1], filled)
    shape = (-(-pieces.sum() // _PIECES), _PIECES, _BINS)
    bins, values = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    bins.flat[places], values.flat[places] = rows.indices, rows.data
    shared = np.empty((rows.shape[0], columns.shape[0]))
    for start in range(0, columns.shape[0], _COLUMNS):
        own = columns[start : start + _COLUMNS]
        table = np.zeros((columns.shape[1], _COLUMNS), np.float32)
        table[own.indices, np.repeat(np.arange(own.shape[0]), np.diff(own.indptr))] = own.data
        on_device = jax.device_put(table)
        sums = np.concatenate([_shared(on_device, *batch) for batch in zip(bins, values, strict=True)])
        shared[:, start : start + _COLUMNS] = np.add.reduceat(sums, firsts, dtype=float)[:, : own.shape[0]]
    return np.maximum(rows.sum(axis=1)[:, None] + columns.sum(axis=1) - 4 * shared, 0)


def kernel_width(distances: Float[np.ndarray, "rows rows"]) -> float:
    """The mean distance between different training rows. The kernel is exp(-χ² / width)."""
    return float(distances.sum() / max(distances.size - len(distances), 1)) or 1.0


@jax.jit
def _shared(
    table: Float[Array, "bins columns"], bins: Int[Array, "pieces length"], values: Float[Array, "pieces length"]
) -> Float[Array, "pieces columns"]:
    def piece(own: tuple[Array, Array]) -> Array:
        others = table[own[0]]
        return own[1] @ (others / (others + own[1][:, None] + 1e-30))

    return jax.lax.map(piece, (bins, values))
