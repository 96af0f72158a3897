"""The data sets that a config can name."""

import importlib
from pathlib import Path
from typing import Literal

from svrnn_jax.data.recording import Dataset
from svrnn_jax.settings import Settings, Size


class Data(Settings, frozen=True):
    name: Literal["sbu", "synthetic"] = "sbu"
    url: str = ""
    """A mirror to download from, in place of the publisher's site."""
    roles: bool = False
    """For SBU: tell the model who is active and who is passive, as the paper does."""
    scenes: Size = 320
    """For synthetic data: how many scenes to generate."""


def load_dataset(settings: Data, data_dir: Path | None) -> Dataset:
    """Read the data set from its folder in `data_dir`, downloading what is not there."""
    # Imported by name, so that only the benchmarks pay for loading TFDS.
    return importlib.import_module(f"{__name__}.{settings.name}").load(settings, data_dir)
