"""A saved model: a folder with `model.json` and Orbax arrays. Nothing in it is code."""

import hashlib
import shutil
from functools import partial
from pathlib import Path
from typing import Any, Literal

import jax
import msgspec
import numpy as np
from msgspec.structs import astuple, replace

from svrnn_jax.data.batching import blank_frames
from svrnn_jax.errors import UserError
from svrnn_jax.model.features import Scale
from svrnn_jax.model.initialise import initial_model
from svrnn_jax.model.networks import UnknownPart, check_names
from svrnn_jax.model.parts import Model
from svrnn_jax.model.spec import Spec
from svrnn_jax.pipelines.calibration import Calibration
from svrnn_jax.pipelines.skeleton import Pipeline, Predictor
from svrnn_jax.pipelines.video.model import VideoModel
from svrnn_jax.pipelines.video.stored import VideoDescription, from_stored, to_stored
from svrnn_jax.preprocess.preprocessor import Intake
from svrnn_jax.settings import Settings, to_json
from svrnn_jax.storage import write_text
from svrnn_jax.training.checkpoints import restore_tree, save_tree
from svrnn_jax.training.hosts import is_leader

FORMAT_VERSION = 4
"""Earlier formats have fewer fields, and the defaults of the others describe them."""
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
    checksum: str = ""
    shapes: dict[str, Any] = {}
    """Of the weights. Working them out from the specification would take half a second."""
    shapes_for: str = ""
    """A digest of what the shapes follow from, which shows whether that was edited."""


def save_model(predictor: AnyModel, folder: str | Path) -> None:
    """Write the model into `folder`, which must not exist yet. It appears only once it is whole."""
    folder = Path(folder)
    if folder.exists():
        raise UserError(f"{folder} already exists. Choose another folder, or delete that one first.")
    staging = folder.with_name(f".{folder.name}.part")
    shutil.rmtree(staging, ignore_errors=True)
    description, arrays = (
        to_stored(predictor, FORMAT_VERSION) if isinstance(predictor, VideoModel) else _stored(predictor)
    )
    save_tree(staging / "arrays", arrays)
    description = replace(description, checksum=_checksum(arrays))
    for number, svrnn in enumerate(predictor.svrnns if isinstance(predictor, VideoModel) else (), 1):
        save_model(svrnn, staging / f"svrnn_{number}")
    write_text(staging / "model.json", to_json(description))
    staging.rename(folder)


def keep_model(predictor: AnyModel, folder: Path) -> None:
    """Save a run's model, unless an earlier go at the same run did or another host does."""
    if is_leader() and not folder.exists():
        save_model(predictor, folder)


def _stored(predictor: Predictor) -> tuple[_Description, dict]:
    model = predictor.model
    normalisation = {
        name: {group: _SavedScale(scale.mean.tolist(), scale.deviation.tolist()) for group, scale in groups.items()}
        for name, groups in model.scales.items()
    }
    own = (predictor.intake, predictor.calibration, predictor.trained_on)
    found = _Description(FORMAT_VERSION, ("svrnn",), model.spec, predictor.pipeline, normalisation, *own)
    return replace(found, shapes=jax.tree.map(np.shape, model.params), shapes_for=_shapes_for(found)), model.params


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
    except UnknownPart as error:
        raise UserError(f"{path}: {error}.") from error
    except (msgspec.DecodeError, ValueError, LookupError, TypeError) as error:
        raise UserError(f"{path} cannot be read: {str(error).splitlines()[0]}. {_REMEDY}") from error


def _load_svrnn(folder: Path) -> Predictor:
    description = msgspec.json.decode((folder / "model.json").read_bytes(), type=_Description)
    spec = description.specification
    check_names(spec)
    scales = {
        name: {
            group: Scale._make(np.array(own, np.float32) for own in astuple(scale)) for group, scale in groups.items()
        }
        for name, groups in description.normalisation.items()
    }
    if description.shapes_for == _shapes_for(description):
        like = jax.tree.map(
            partial(jax.ShapeDtypeStruct, dtype=np.float32),
            description.shapes,
            is_leaf=lambda own: isinstance(own, list),
        )
    else:
        shapes = jax.eval_shape(lambda: initial_model(spec, jax.random.key(0), blank_frames(spec.schema)))
        like, scales = shapes.params, jax.tree.map(lambda own, saved: saved.reshape(own.shape), shapes.scales, scales)
    model = Model(spec, _arrays(folder, like, description.checksum), jax.device_put(scales))
    own = (description.intake, description.calibration, description.trained_on)
    return Predictor(model, description.pipeline, *own)


def _load_video(folder: Path) -> VideoModel:
    description = msgspec.json.decode((folder / "model.json").read_bytes(), type=VideoDescription)
    like = {name: jax.ShapeDtypeStruct(shape, kind) for name, (kind, shape) in description.arrays.items()}
    svrnns = [_load_svrnn(folder / f"svrnn_{number + 1}") for number in range(description.svrnns)]
    return from_stored(description, _arrays(folder, like, description.checksum), svrnns)


def _arrays(folder: Path, like: dict, checksum: str) -> dict:
    arrays = restore_tree(folder / "arrays", like, _REMEDY)
    if checksum not in ("", _checksum(arrays)):
        raise UserError(f"{folder / 'arrays'} is damaged: its values are not those that were saved. {_REMEDY}")
    return jax.device_put(arrays)


def _checksum(arrays: dict) -> str:
    """Orbax does not notice a changed byte in an array."""
    return hashlib.sha256(b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(arrays))).hexdigest()[:16]


def _shapes_for(description: _Description) -> str:
    return hashlib.sha256(to_json((description.specification, description.normalisation)).encode()).hexdigest()[:16]
