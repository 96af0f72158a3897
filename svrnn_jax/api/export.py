"""The streaming step as ONNX, converted from the same JAX code."""

import json
import logging
import os
from pathlib import Path

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

from svrnn_jax.api.predict import as_predictor
from svrnn_jax.errors import UserError, needing_extra
from svrnn_jax.pipelines.live import make_streaming, of_poses
from svrnn_jax.pipelines.saved import AnyModel
from svrnn_jax.storage import replacing


def export(model: AnyModel | str | Path, out: str | Path, *, entities: int | None = None) -> str:
    """Write `out`, with room for `entities` or for as many as in training, and describe it."""
    if Path(out).suffix.lower() != ".onnx":
        raise UserError(f"{out} does not end in .onnx. Give such a file as --out.")
    predictor = of_poses(as_predictor(model), "be exported")
    # The converter loads onnxruntime.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    with needing_extra("onnx", "Exporting"):
        import onnx
        from jax2onnx import to_onnx
    logging.getLogger("jax2onnx").setLevel(logging.ERROR)
    live, levels = make_streaming(predictor, entities), predictor.levels

    def step(state: jax.Array, frame: jax.Array) -> list:
        state, (beliefs, surprise) = live.step(state, frame)
        return [state, surprise, *(part for level in levels for part in beliefs[level.name])]

    inputs = [np.asarray(live.init()), np.zeros((live.entities, len(live.columns)), np.float32)]
    parts = ("known", "probabilities", "following", "steady")
    outputs = ["next_state", "surprise", *(f"{level.name}_{part}" for level in levels for part in parts)]
    # Traced first, because the converter's own tracing cannot follow `vmap` over Flax's layers.
    with jax.disable_jit():
        traced = jaxpr_as_fun(jax.make_jaxpr(step)(*inputs))
    shapes = [jax.ShapeDtypeStruct(one.shape, one.dtype) for one in inputs]
    graph = to_onnx(traced, shapes, model_name="svrnn_step", input_names=["state", "frame"], output_names=outputs)
    facts = {"columns": live.columns, "classes": {level.name: level.classes for level in levels}}
    onnx.helper.set_model_props(
        graph, {name: json.dumps(own) for name, own in (facts | {"fps": predictor.expects.clock.fps}).items()}
    )
    with replacing(Path(out)) as partial:
        partial.write_bytes(graph.SerializeToString())
    return f"Wrote {out}. It takes state {inputs[0].shape} and frame {inputs[1].shape}, and gives {', '.join(outputs)}."
