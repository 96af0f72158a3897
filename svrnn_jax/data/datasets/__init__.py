"""The data sets that a config can name."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from svrnn_jax.data.recording import Dataset
from svrnn_jax.errors import UserError
from svrnn_jax.settings import Settings, Size


class Data(Settings, frozen=True):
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


class VideoData(Settings, frozen=True):
    name: Literal["msr_action3d", "weizmann", "utkinect_rgbd", "pioneer"] = "msr_action3d"
    skeletons: bool = False
    """For MSR Action3D: add them as a modality."""
    runs: Size = 20
    """For Pioneer: how many random thirds train."""


def _bundled(settings: Data, data_dir: Path | None) -> Dataset:
    # Imported by name, so that only the benchmarks pay for loading TFDS.
    return importlib.import_module(f"{__name__}.{settings.name}").load(settings, data_dir)


DATASETS: dict[str, Callable[[Data, Path | None], Dataset]] = dict.fromkeys(
    ("sbu", "utkinect", "cad120", "cmu_mocap", "h36m", "synthetic"), _bundled
)
"""Add an entry to use your own."""


def load_dataset(settings: Data, data_dir: Path | None) -> Dataset:
    """Read the data set from its folder in `data_dir`, downloading what is not there."""
    if settings.name not in DATASETS:
        raise UserError(f'config.data.name: there is no data set "{settings.name}". Use one of: {", ".join(DATASETS)}.')
    return DATASETS[settings.name](settings, data_dir)
