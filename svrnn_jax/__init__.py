"""Semi-supervised variational RNNs for human activity.

Names are imported on first use, so `svrnn_jax.losses` loads nothing but JAX.
"""

import importlib
from typing import Any

_HOMES = {
    "Recording": "svrnn_jax.data.recording",
    "fit": "svrnn_jax.pipelines.skeleton",
    "load_model": "svrnn_jax.pipelines.saved",
    "save_model": "svrnn_jax.pipelines.saved",
    "run_experiment": "svrnn_jax.evaluation.experiment",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
