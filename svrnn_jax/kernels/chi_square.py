"""The χ² distance between histograms, in time that grows with their filled bins alone."""

import jax
import numpy as np
from jaxtyping import Array, Float, Int
from scipy.sparse import csr_array

_CHUNK_BINS, _BATCH_CHUNKS, _BATCH_COLUMNS = 64, 512, 128
"""The fixed sizes in which the work is done, so that one compiled program serves every input."""


def chi_square(rows: np.ndarray | csr_array, columns: np.ndarray | csr_array) -> Float[np.ndarray, "rows columns"]:
    """Compute the distance Σ (x - y)² / (x + y) between every pair from two sets of histograms.

    That equals Σ x + Σ y - 4 Σ x y / (x + y), whose last sum can skip the empty bins of x.

    Args:
        rows: Histograms × bins, dense or sparse, with no negative value.
        columns: The histograms to compare them with, over the same bins.
    """
    rows, columns = csr_array(rows, dtype=np.float32), csr_array(columns, dtype=np.float32)
    # Each row's filled bins are laid out in whole chunks, padded with zeros.
    filled = np.diff(rows.indptr)
    chunks = np.ceil(filled / _CHUNK_BINS).astype(int).clip(1)
    offsets = np.cumsum(chunks) - chunks
    positions = np.arange(rows.nnz) + np.repeat(offsets * _CHUNK_BINS - rows.indptr[:-1], filled)
    shape = (int(np.ceil(chunks.sum() / _BATCH_CHUNKS)), _BATCH_CHUNKS, _CHUNK_BINS)
    bins, values = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    bins.flat[positions], values.flat[positions] = rows.indices, rows.data
    shared = np.empty((rows.shape[0], columns.shape[0]))
    for start in range(0, columns.shape[0], _BATCH_COLUMNS):
        batch = columns[start : start + _BATCH_COLUMNS]
        dense = np.zeros((columns.shape[1], _BATCH_COLUMNS), np.float32)
        dense[batch.indices, np.repeat(np.arange(batch.shape[0]), np.diff(batch.indptr))] = batch.data
        on_device = jax.device_put(dense)
        sums = np.concatenate([_overlaps(on_device, bins[index], values[index]) for index in range(len(bins))])
        shared[:, start : start + _BATCH_COLUMNS] = np.add.reduceat(sums, offsets, dtype=float)[:, : batch.shape[0]]
    return np.maximum(rows.sum(axis=1)[:, None] + columns.sum(axis=1) - 4 * shared, 0)


def kernel_width(distances: Float[np.ndarray, "rows rows"]) -> float:
    """Choose the width of the kernel exp(-χ² / width): the mean distance between different training rows."""
    return float(distances.sum() / max(distances.size - len(distances), 1)) or 1.0


@jax.jit
def _overlaps(
    columns: Float[Array, "bins columns"], bins: Int[Array, "chunks length"], values: Float[Array, "chunks length"]
) -> Float[Array, "chunks columns"]:
    """Sum x y / (x + y) over each chunk of bins."""

    def overlap(chunk: tuple[Array, Array]) -> Array:
        indices, x = chunk
        return x @ (columns[indices] / (columns[indices] + x[:, None] + 1e-30))

    return jax.lax.map(overlap, (bins, values))
