"""The streaming step as ONNX, converted from the same JAX code."""

import json
import logging
import os
from pathlib import Path

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

from svrnn_jax.api.predict import ModelOrFolder, as_predictor
from svrnn_jax.errors import UserError, needing_extra
from svrnn_jax.pipelines.streaming import make_streaming
from svrnn_jax.storage import replacing


class _TreeNodeTypes:
    def __contains__(self, node_type: type) -> bool:
        return jax.tree_util.is_tree_node(node_type)


def export(model: ModelOrFolder, out: str | Path, *, entities: int | None = None) -> str:
    """Write the streaming step as ONNX, with room for `entities` or as many as in training, and describe the file."""
    if Path(out).suffix.lower() != ".onnx":
        raise UserError(f"{out} does not end in .onnx. Give such a file as --out.")
    predictor = as_predictor(model)
    live, levels = make_streaming(predictor, entities), predictor.levels
    # The converter loads onnxruntime.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    # It also loads `flax.nnx`, which in Flax 0.12.12 imports a private table that JAX 0.12.2 has dropped.
    vars(jax._src.tree_util).setdefault("_registry", _TreeNodeTypes())
    with needing_extra("onnx", "Exporting"):
        import onnx
        from jax2onnx import to_onnx
    logging.getLogger("jax2onnx").setLevel(logging.ERROR)

    def step(state: jax.Array, frame: jax.Array) -> list:
        state, (beliefs, surprise) = live.step(state, frame)
        return [state, surprise, *(part for level in levels for part in beliefs[level.name])]

    inputs = [np.asarray(live.init()), np.zeros((live.entities, len(live.columns)), np.float32)]
    parts = ("known", "probabilities", "following", "steady")
    outputs = ["next_state", "surprise", *(f"{level.name}_{part}" for level in levels for part in parts)]
    # Traced first, because the converter's own tracing cannot follow `vmap` over Flax's layers.
    with jax.disable_jit():
        traced = jaxpr_as_fun(jax.make_jaxpr(step)(*inputs))
    shapes = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in inputs]
    graph = to_onnx(traced, shapes, model_name="svrnn_step", input_names=["state", "frame"], output_names=outputs)
    classes = {level.name: level.classes for level in levels}
    metadata = {"columns": live.columns, "classes": classes, "fps": predictor.file_preprocessor.clock.fps}
    onnx.helper.set_model_props(graph, {name: json.dumps(value) for name, value in metadata.items()})
    with replacing(Path(out)) as partial:
        partial.write_bytes(graph.SerializeToString())
    return f"Wrote {out}. It takes state {inputs[0].shape} and frame {inputs[1].shape}, and gives {', '.join(outputs)}."
