"""Semi-supervised variational RNNs for human activity.

Names are imported on first use, so `svrnn_jax.losses` loads nothing but JAX.
"""

import importlib
from typing import Any

_HOMES = {
    "Recording": "svrnn_jax.data.recording",
    "read": "svrnn_jax.api.inputs",
    "from_array": "svrnn_jax.api.inputs",
    "from_video": "svrnn_jax.api.inputs",
    "fit_isa": "svrnn_jax.video.isa",
    "fit_mkl": "svrnn_jax.kernels.mkl",
    "inspect": "svrnn_jax.api.inspect",
    "train": "svrnn_jax.api.train",
    "evaluate": "svrnn_jax.api.evaluate",
    "predict": "svrnn_jax.api.predict",
    "generate": "svrnn_jax.api.generate",
    "suggest": "svrnn_jax.api.suggest",
    "export": "svrnn_jax.api.export",
    "streaming": "svrnn_jax.api.stream",
    "Stream": "svrnn_jax.api.stream",
    "fit": "svrnn_jax.estimators.svrnn",
    "load_model": "svrnn_jax.pipelines.saving",
    "save_model": "svrnn_jax.pipelines.saving",
    "run_experiment": "svrnn_jax.evaluation.experiment",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
