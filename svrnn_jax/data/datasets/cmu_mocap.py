"""CMU motion capture, as split and converted by Li, Zhang, Lee and Lee (CVPR 2018), as a TFDS builder."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from svrnn_jax.data.datasets import Data
from svrnn_jax.data.datasets.files import Part, find_part
from svrnn_jax.data.datasets.mocap import MocapBuilder
from svrnn_jax.data.recording import Dataset
from svrnn_jax.data.rig import Tree
from svrnn_jax.errors import UserError

URL = "https://github.com/chaneyddtt/Convolutional-Sequence-to-Sequence-Model-for-Human-Dynamics/archive"
METRES = 0.0254 / 0.45
"""The length of the files' unit."""


class CmuMocap(MocapBuilder):
    """The root's position and 38 exponential maps, at 60 rows a second.

    Args:
        source: The folder that holds `cmu_mocap/`. If it is not there, it is downloaded.
        url: Where to download from.
    """

    TITLE = "CMU motion capture"
    CREDIT = (
        "from mocap.cs.cmu.edu, created with funding from NSF EIA-0196217; split by Li, Zhang, Lee and Lee, CVPR 2018"
    )
    ACTIONS = (
        "basketball", "basketball_signal", "directing_traffic", "jumping", "running", "soccer", "walking", "washwindow",
    )  # fmt: skip
    JOINTS = 38
    MIRROR_PAIRS = [(joint, joint + 6) for joint in range(1, 7)] + [(joint, joint + 9) for joint in range(20, 29)]
    FPS = 60.0

    def __init__(self, source: Path | None = None, url: str = URL, **kwargs: Any) -> None:
        action = f"(?:{'|'.join(self.ACTIONS)})"
        pattern = rf"(train/{action}/{action}_\d+|test/{action}/{action}_1)\.txt"
        part = Part("master.zip", pattern, "train/walking/walking_1.txt")
        super().__init__(find_part("cmu_mocap", self.TITLE, part, source, url), test_folder="test", **kwargs)

    def subject(self, name: str) -> str:
        """Use the take's number, because the files do not say who was recorded."""
        return f"take_{name.rpartition('_')[2]}"

    def model_inputs(self, rows: np.ndarray) -> np.ndarray:
        """Replace the root's position by its step in metres. Row 0 is a T-pose, not motion, so it is made missing."""
        values = rows.copy()
        values[1:, :3] = METRES * np.diff(rows[:, :3], axis=0)
        values[0] = np.nan
        return values


class _TreeFile(msgspec.Struct):
    parents: tuple[int, ...]
    offsets: tuple[tuple[float, float, float], ...]


def load(settings: Data, data_dir: Path | None) -> Dataset:
    """Load CMU motion capture from `data_dir/cmu_mocap`. A `skeleton.json` there allows animations."""
    builder = CmuMocap(data_dir, settings.url or URL)
    path = data_dir / "cmu_mocap" / "skeleton.json" if data_dir else None
    return builder.load(_read_tree(path) if path and path.is_file() else None)


def _read_tree(path: Path) -> Tree:
    try:
        tree = msgspec.json.decode(path.read_text("utf-8-sig", errors="replace"), type=_TreeFile)
        if not len(tree.parents) == len(tree.offsets) == CmuMocap.JOINTS:
            raise ValueError(f"it needs {CmuMocap.JOINTS} parents and offsets")
        if any(parent >= joint for joint, parent in enumerate(tree.parents)):
            raise ValueError("a parent must come before its joint")
    except (msgspec.DecodeError, ValueError) as error:
        remedy = "Correct it, or delete it to go without animations."
        raise UserError(f"{path} cannot be read: {error}. {remedy}") from error
    return Tree(tree.parents, tuple((METRES * x, METRES * y, METRES * z) for x, y, z in tree.offsets))
