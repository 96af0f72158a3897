"""Human3.6M as exponential maps (Ionescu, Papava, Olaru and Sminchisescu, TPAMI 2014), as a TFDS builder.

Its licence forbids passing it on, so it is never downloaded.
"""

from pathlib import Path
from typing import Any

from svrnn_jax.data.datasets import Data
from svrnn_jax.data.datasets.files import Part, find_part
from svrnn_jax.data.datasets.mocap import MocapBuilder
from svrnn_jax.data.recording import Dataset
from svrnn_jax.data.rig import Tree

_LEG = ((0, -0.443, 0), (0, -0.454, 0), (0, 0, 0.163), (0, 0, 0.075))
_SPINE = ((0, 0, 0), (0, 0.233, 0), (0, 0.257, 0), (0, 0.121, 0), (0, 0.115, 0))
_ARM = ((0, 0.257, 0), (0, 0.151, 0), (0, 0.279, 0), (0, 0.252, 0), (0, 0, 0), (0, 0, 0.1), (0, 0.1, 0), (0, 0, 0))
TREE = Tree(
    parents=(-1, 0, 1, 2, 3, 4, 0, 6, 7, 8, 9, 0, 11, 12, 13, 14,
             12, 16, 17, 18, 19, 20, 19, 22, 12, 24, 25, 26, 27, 28, 27, 30),
    offsets=((0, 0, 0), (-0.133, 0, 0), *_LEG, (0.133, 0, 0), *_LEG, *_SPINE, *_ARM, *_ARM),
)  # fmt: skip
"""The skeleton, in metres to the millimetre. Only the animations use it."""


class H36m(MocapBuilder):
    """The root's position and 32 exponential maps, at 25 rows a second.

    Args:
        source: The folder that holds `h36m/`.
    """

    TITLE = "Human3.6M"
    CREDIT = "Ionescu, Papava, Olaru and Sminchisescu, TPAMI 2014"
    ACTIONS = (
        "walking", "eating", "smoking", "discussion", "directions", "greeting", "phoning", "posing",
        "purchases", "sitting", "sittingdown", "takingphoto", "waiting", "walkingdog", "walkingtogether",
    )  # fmt: skip
    JOINTS = 32
    MIRROR_PAIRS = [(joint, joint + 5) for joint in range(1, 6)] + [(joint, joint + 8) for joint in range(16, 24)]
    FPS = 25.0

    def __init__(self, source: Path | None = None, **kwargs: Any) -> None:
        pattern = rf"(S(?:[156789]|11)/(?:{'|'.join(self.ACTIONS)})_[12])\.txt"
        part = Part("h3.6m.zip", pattern, "h3.6m/dataset/S1/walking_1.txt")
        super().__init__(find_part("h36m", self.TITLE, part, source, url=""), test_folder="S5", **kwargs)

    def subject(self, name: str) -> str:
        """Give the file's folder, such as `S1`."""
        return name.partition("/")[0]


def load(settings: Data, data_dir: Path | None) -> Dataset:
    """Load Human3.6M from `data_dir/h36m`. The one fold tests on subject 5."""
    return H36m(data_dir).load(TREE)
