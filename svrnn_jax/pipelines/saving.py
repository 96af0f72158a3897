"""A saved model: a folder with `model.json` and Orbax arrays. Nothing in it is code."""

import hashlib
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import msgspec
import numpy as np

from svrnn_jax.data.batching import blank_frames
from svrnn_jax.errors import UserError
from svrnn_jax.model.features import Scale
from svrnn_jax.model.initialise import initial_model
from svrnn_jax.model.networks import UnknownPart, check_names
from svrnn_jax.model.parts import Model
from svrnn_jax.model.spec import Spec
from svrnn_jax.pipelines.calibration import Calibration
from svrnn_jax.pipelines.migrations import FORMAT_VERSION, migrate_model
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.pipelines.svrnn import SvrnnPredictor
from svrnn_jax.pipelines.video.arrays import StoredVideo, from_arrays, to_arrays
from svrnn_jax.pipelines.video.predictor import VideoPredictor
from svrnn_jax.preprocess.preprocessor import Preprocessor
from svrnn_jax.settings import Settings, to_json
from svrnn_jax.storage import write_text
from svrnn_jax.training.checkpoints import restore_tree, save_tree
from svrnn_jax.training.hosts import is_leader

_REMEDY = "Copy the model again, or train a new one."


class _StoredSvrnn(Settings, frozen=True):
    specification: Spec
    pipeline: Pipeline
    normalisation: dict[str, dict[str, dict[str, list[list[float]]]]]
    """By entity type, then by group of features: the fields of a `Scale`."""
    shapes: dict[str, Any]
    """Of the weights. Working them out from the specification would take half a second."""
    shapes_for: str
    """A digest of what the shapes follow from, which shows whether that was edited."""


class _ModelFile(Settings, frozen=True):
    """`model.json`. It has either `svrnn` or `video`."""

    format_version: int
    preprocessor: Preprocessor | None
    calibration: dict[str, Calibration]
    trained_on: tuple[str, ...]
    checksum: str | None
    svrnn: _StoredSvrnn | None
    video: StoredVideo | None


def save_model(predictor: Predictor, folder: str | Path) -> None:
    """Write an SVRNN or a model of video into `folder`, which must not exist yet. It appears only once it is whole."""
    folder = Path(folder)
    if folder.exists():
        raise UserError(f"{folder} already exists. Choose another folder, or delete that one first.")
    staging = folder.with_name(f".{folder.name}.part")
    shutil.rmtree(staging, ignore_errors=True)
    svrnn = video = None
    arrays: dict
    match predictor:
        case SvrnnPredictor():
            svrnn, arrays = _describe(predictor), predictor.model.params
        case VideoPredictor():
            video, arrays = to_arrays(predictor)
            for number, part in enumerate(predictor.svrnns, 1):
                save_model(part, staging / f"svrnn_{number}")
        case _:
            raise UserError(f"The model {predictor.name} has no saved format. Keep it in memory.")
    save_tree(staging / "arrays", arrays)
    calibration, trained_on = predictor.calibration, predictor.trained_on
    file = _ModelFile(FORMAT_VERSION, predictor.preprocessor, calibration, trained_on, _checksum(arrays), svrnn, video)
    write_text(staging / "model.json", to_json(file))
    staging.rename(folder)


def keep_model(predictor: Predictor, folder: Path) -> None:
    """Save a run's model, unless it has no saved format, the run saved it before, or another host does."""
    if isinstance(predictor, SvrnnPredictor | VideoPredictor) and is_leader() and not folder.exists():
        save_model(predictor, folder)


def load_model(folder: str | Path) -> Predictor:
    """Open a model folder of any released format, or a folder that has one as `model/`."""
    folder = Path(folder)
    if (folder / "model").is_dir():
        folder /= "model"
    path = folder / "model.json"
    if not path.is_file():
        raise UserError(
            f"{folder} has no model.json. Give a model folder, such as WORKDIR/model or WORKDIR/fold_1/model."
        )
    try:
        file = msgspec.convert(migrate_model(msgspec.json.decode(path.read_bytes()), path), _ModelFile)
        predictor = _load_video(folder, file) if file.video else _load_svrnn(folder, file)
    except UnknownPart as error:
        raise UserError(f"{path}: {error}.") from error
    except (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError, AssertionError) as error:
        raise UserError(f"{path} cannot be read: {str(error).partition('\n')[0]}. {_REMEDY}") from error
    return replace(predictor, calibration=file.calibration, trained_on=file.trained_on)


def _describe(predictor: SvrnnPredictor) -> _StoredSvrnn:
    model = predictor.model
    normalisation = {
        name: {group: jax.tree.map(lambda array: array.tolist(), scale._asdict()) for group, scale in groups.items()}
        for name, groups in model.scales.items()
    }
    shapes = jax.tree.map(np.shape, model.params)
    digest = _shapes_digest(model.spec, normalisation)
    return _StoredSvrnn(model.spec, predictor.pipeline, normalisation, shapes, digest)


def _load_svrnn(folder: Path, file: _ModelFile) -> Predictor:
    assert file.svrnn, "it has no model"
    spec, normalisation = file.svrnn.specification, file.svrnn.normalisation
    check_names(spec)
    scales = {
        name: {group: Scale._make(np.float32(scale[part]) for part in Scale._fields) for group, scale in groups.items()}
        for name, groups in normalisation.items()
    }
    if file.svrnn.shapes_for == _shapes_digest(spec, normalisation):
        shapes = file.svrnn.shapes
        like = jax.tree.map(lambda shape: jax.ShapeDtypeStruct(shape, np.float32), shapes, is_leaf=_is_shape)
    else:
        expected = jax.eval_shape(lambda: initial_model(spec, jax.random.key(0), blank_frames(spec.schema)))
        like = expected.params
        scales = jax.tree.map(lambda wanted, saved: saved.reshape(wanted.shape), expected.scales, scales)
    model = Model(spec, _read_arrays(folder, like, file.checksum), jax.device_put(scales))
    return SvrnnPredictor.of(model, file.svrnn.pipeline, file.preprocessor)


def _load_video(folder: Path, file: _ModelFile) -> Predictor:
    assert file.video and file.preprocessor, "it has no preprocessor"
    like = {name: jax.ShapeDtypeStruct(shape, dtype) for name, (dtype, shape) in file.video.arrays.items()}
    svrnns: list[Any] = [load_model(folder / f"svrnn_{number + 1}") for number in range(file.video.svrnns)]
    return from_arrays(file.video, file.preprocessor, _read_arrays(folder, like, file.checksum), svrnns)


def _is_shape(node: object) -> bool:
    return isinstance(node, list)


def _read_arrays(folder: Path, like: dict, checksum: str | None) -> dict:
    arrays = restore_tree(folder / "arrays", like, _REMEDY)
    if checksum and checksum != _checksum(arrays):
        raise UserError(f"{folder / 'arrays'} is damaged: its values are not those that were saved. {_REMEDY}")
    return jax.device_put(arrays)


def _checksum(arrays: dict) -> str:
    """Digest the arrays, because Orbax does not notice a changed byte."""
    return hashlib.sha256(b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(arrays))).hexdigest()[:16]


def _shapes_digest(spec: Spec, normalisation: dict) -> str:
    return hashlib.sha256(to_json((spec, normalisation)).encode()).hexdigest()[:16]
