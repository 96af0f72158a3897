"""Statistics of arrays in which NaN is a missing value. NumPy's own warn where every value is missing."""

import numpy as np


def nanmean(values: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """Average the values that are present along `axis`, giving NaN where none is."""
    count = np.isfinite(values).sum(axis=axis)
    return np.where(count > 0, np.nansum(values, axis=axis) / np.maximum(count, 1), np.nan)


def nanmedian(values: np.ndarray) -> float:
    """Return the median of all values that are present, or NaN if none is."""
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) else np.nan
