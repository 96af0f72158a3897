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
from svrnn_jax.pipelines.video.model import VideoModel
from svrnn_jax.pipelines.video.stored import VideoDescription, from_stored, to_stored
from svrnn_jax.settings import Settings, to_json
from svrnn_jax.training.checkpoints import restore_tree, save_tree

FORMAT_VERSION = 3
"""Formats 1 and 2 have fewer settings, and the defaults of the others describe them."""
AnyModel = Predictor | VideoModel
_REMEDY = "Copy the model again, or train a new one."


class _Version(msgspec.Struct):
    format_version: int
    stages: tuple[str, ...] = ()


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


def save_model(predictor: AnyModel, folder: str | Path) -> None:
    """Write the model into `folder`, which must not exist yet. It appears only once it is whole."""
    folder = Path(folder)
    if folder.exists():
        raise UserError(f"{folder} already exists. Choose another folder, or delete that one first.")
    partial = folder.with_name(f".{folder.name}.part")
    shutil.rmtree(partial, ignore_errors=True)
    description, arrays = (
        to_stored(predictor, FORMAT_VERSION) if isinstance(predictor, VideoModel) else _stored(predictor)
    )
    save_tree(partial / "arrays", arrays)
    for number, svrnn in enumerate(predictor.svrnns if isinstance(predictor, VideoModel) else (), 1):
        save_model(svrnn, partial / f"svrnn_{number}")
    (partial / "model.json").write_text(to_json(description), encoding="utf-8")
    partial.rename(folder)


def _stored(predictor: Predictor) -> tuple[_Description, dict]:
    model = predictor.model
    normalisation = {
        name: {group: _SavedScale(scale.mean.tolist(), scale.deviation.tolist()) for group, scale in groups.items()}
        for name, groups in model.scales.items()
    }
    own = (predictor.intake, predictor.calibration, predictor.trained_on)
    return _Description(FORMAT_VERSION, ("svrnn",), model.spec, predictor.pipeline, normalisation, *own), model.params


def load_model(folder: str | Path) -> AnyModel:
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
        head = msgspec.json.decode(path.read_bytes(), type=_Version)
        if (version := head.format_version) > FORMAT_VERSION:
            raise UserError(f"{path} has format {version}, and this release reads {FORMAT_VERSION}. Upgrade svrnn-jax.")
        return _load_video(folder) if "isa" in head.stages else _load_svrnn(folder)
    except (msgspec.DecodeError, ValueError, LookupError, TypeError) as error:
        raise UserError(f"{path} cannot be read: {str(error).splitlines()[0]}. {_REMEDY}") from error


def _load_svrnn(folder: Path) -> Predictor:
    description = msgspec.json.decode((folder / "model.json").read_bytes(), type=_Description)
    spec = description.specification
    shapes = jax.eval_shape(lambda: initial_model(spec, jax.random.key(0), blank_frames(spec.schema)))
    scales = {
        name: {group: Scale(jnp.array(scale.mean), jnp.array(scale.deviation)) for group, scale in groups.items()}
        for name, groups in description.normalisation.items()
    }
    scales = jax.tree.map(lambda like, saved: saved.reshape(like.shape), shapes.scales, scales)
    own = (description.intake, description.calibration, description.trained_on)
    return Predictor(Model(spec, _arrays(folder, shapes.params), scales), description.pipeline, *own)


def _load_video(folder: Path) -> VideoModel:
    description = msgspec.json.decode((folder / "model.json").read_bytes(), type=VideoDescription)
    like = {name: jax.ShapeDtypeStruct(shape, kind) for name, (kind, shape) in description.arrays.items()}
    svrnns = [_load_svrnn(folder / f"svrnn_{number + 1}") for number in range(description.svrnns)]
    return from_stored(description, _arrays(folder, like), svrnns)


def _arrays(folder: Path, like: dict) -> dict:
    return restore_tree(folder / "arrays", like, jax.sharding.SingleDeviceSharding(jax.local_devices()[0]), _REMEDY)
