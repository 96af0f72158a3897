"""The data sets that a config can name."""

import pkgutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from svrnn_jax.data.recording import BODY, Dataset, EntityType, Schema
from svrnn_jax.errors import UserError
from svrnn_jax.settings import Settings, Size


class Data(Settings, frozen=True):
    """Which data set an experiment uses, and how it is read."""

    name: str = "sbu"
    """One of `DATASETS`."""
    url: str = ""
    """A mirror to download from, in place of the publisher's site."""
    roles: bool = False
    """For SBU: tell the model who is active and who is passive, as the paper does."""
    scenes: Size = 320
    """For synthetic data: how many scenes to generate."""
    label_fraction: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    """The share of each class's training clips or segments that keep their labels. All are trained on."""
    background: bool = False
    """For UTKinect: label the gaps between actions as `none`."""
    centred: bool = False
    """For UTKinect: move the root joint to the origin in every frame, as the paper does."""
    hierarchy: bool = True
    """For CAD-120: include the activity, as the parent of the sub-activity."""
    skeletons: bool = False
    """For MSR Action3D: add them as a modality."""
    runs: Size = 20
    """For Pioneer: how many random thirds train."""
    raw: bool = False
    """For skeletons: treat them as a user's files, so that they are preprocessed and the settings are derived."""


type Loader = Callable[[Data, Path | None], Dataset]


def _imported_on_use(name: str) -> Loader:
    """Only the benchmarks should pay for loading TFDS."""
    return lambda settings, data_dir: pkgutil.resolve_name(f"{__name__}.{name}")(settings, data_dir)


DATASETS: dict[str, Loader] = {
    **{
        name: _imported_on_use(f"{name}:load")
        for name in ("sbu", "utkinect", "cad120", "cmu_mocap", "h36m", "synthetic")
    },
    **{name: _imported_on_use(f"videos:{name}") for name in ("msr_action3d", "weizmann", "utkinect_rgbd", "pioneer")},
}
"""The data sets that `data.name` can name. Add an entry to use your own."""


def load_dataset(settings: Data, data_dir: Path | None) -> Dataset:
    """Read the data set from its folder in `data_dir`, downloading what is not there."""
    if settings.name not in DATASETS:
        raise UserError(f'config.data.name: there is no data set "{settings.name}". Use one of: {", ".join(DATASETS)}.')
    dataset = DATASETS[settings.name](settings, data_dir)
    return _as_raw(dataset) if settings.raw else dataset


def _as_raw(dataset: Dataset) -> Dataset:
    """Name the joints and time the frames, as a file would."""
    schema, body = dataset.schema, dataset.schema.types[0]
    if len(schema.types) > 1 or body.skeleton is None or not schema.fps:
        raise UserError("config.data.raw needs a data set of skeletons of one type, with a rate. Leave it out.")
    recordings = [
        replace(
            recording,
            values={BODY: recording.values[body.name]},
            entities={BODY: recording.entity_names},
            times=np.arange(len(recording)) / schema.fps,
            joints=body.skeleton.joints,
            place=recording.name,
        )
        for recording in dataset.recordings
    ]
    levels = Dataset.of(recordings, schema.levels).schema.levels
    schema = Schema((EntityType(BODY, body.size, body.skeleton),), levels, schema.fps)
    return replace(dataset, schema=schema, recordings=recordings)
