"""A saved model: a folder with `model.json` and Orbax arrays. Nothing in it is code."""

import shutil
from pathlib import Path
from typing import Literal

import jax
import jax.numpy as jnp
import msgspec

from svrnn_jax.data.batching import blank_frames
from svrnn_jax.data.intake import Intake
from svrnn_jax.errors import UserError
from svrnn_jax.model.features import Scale
from svrnn_jax.model.initialise import initial_model
from svrnn_jax.model.parts import Model
from svrnn_jax.model.spec import Spec
from svrnn_jax.pipelines.calibration import Calibration
from svrnn_jax.pipelines.skeleton import Pipeline, Predictor
from svrnn_jax.settings import Settings, to_json
from svrnn_jax.training.checkpoints import restore_tree, save_tree

FORMAT_VERSION = 3
"""Formats 1 and 2 have fewer settings, and the defaults of the others describe them."""
_REMEDY = "Copy the model again, or train a new one."


class _Version(msgspec.Struct):
    format_version: int


class _SavedScale(Settings, frozen=True):
    mean: list[list[float]]
    deviation: list[list[float]]


class _Description(Settings, frozen=True):
    format_version: int
    stages: tuple[Literal["svrnn"], ...]
    specification: Spec
    pipeline: Pipeline
    normalisation: dict[str, dict[str, _SavedScale]]
    intake: Intake | None = None
    calibration: dict[str, Calibration] = {}
    trained_on: tuple[str, ...] = ()


def save_model(predictor: Predictor, folder: str | Path) -> None:
    """Write the model into `folder`, which must not exist yet. It appears only once it is whole."""
    folder, model = Path(folder), predictor.model
    if folder.exists():
        raise UserError(f"{folder} already exists. Choose another folder, or delete that one first.")
    normalisation = {
        name: {group: _SavedScale(scale.mean.tolist(), scale.deviation.tolist()) for group, scale in groups.items()}
        for name, groups in model.scales.items()
    }
    own = (predictor.intake, predictor.calibration, predictor.trained_on)
    description = _Description(FORMAT_VERSION, ("svrnn",), model.spec, predictor.pipeline, normalisation, *own)
    partial = folder.with_name(f".{folder.name}.part")
    shutil.rmtree(partial, ignore_errors=True)
    save_tree(partial / "arrays", model.params)
    (partial / "model.json").write_text(to_json(description), encoding="utf-8")
    partial.rename(folder)


def load_model(folder: str | Path) -> Predictor:
    """Open a model folder, or a folder that has one as `model/`."""
    folder = Path(folder)
    if (folder / "model").is_dir():
        folder /= "model"
    path = folder / "model.json"
    if not path.is_file():
        raise UserError(
            f"{folder} has no model.json. Give a model folder, such as WORKDIR/model or WORKDIR/fold_1/model."
        )
    try:
        version = msgspec.json.decode(path.read_bytes(), type=_Version).format_version
        if version > FORMAT_VERSION:
            raise UserError(f"{path} has format {version}, and this release reads {FORMAT_VERSION}. Upgrade svrnn-jax.")
        description = msgspec.json.decode(path.read_bytes(), type=_Description)
        spec = description.specification
        shapes = jax.eval_shape(lambda: initial_model(spec, jax.random.key(0), blank_frames(spec.schema)))
        scales = {
            name: {group: Scale(jnp.array(scale.mean), jnp.array(scale.deviation)) for group, scale in groups.items()}
            for name, groups in description.normalisation.items()
        }
        scales = jax.tree.map(lambda like, saved: saved.reshape(like.shape), shapes.scales, scales)
    except (msgspec.DecodeError, ValueError) as error:
        raise UserError(f"{path} cannot be read: {str(error).splitlines()[0]}. {_REMEDY}") from error
    device = jax.sharding.SingleDeviceSharding(jax.local_devices()[0])
    params = restore_tree(folder / "arrays", shapes.params, device, _REMEDY)
    own = (description.intake, description.calibration, description.trained_on)
    return Predictor(Model(spec, params, scales), description.pipeline, *own)
