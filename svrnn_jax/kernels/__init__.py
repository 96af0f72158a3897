"""χ² kernels and the multi-kernel SVM that combines them, on plain arrays."""
