"""Finding and reading the recordings in files and folders."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from svrnn_jax.data.io.labels.files import holds_labels
from svrnn_jax.data.io.poses import openpose
from svrnn_jax.data.io.poses.arrays import read_numpy
from svrnn_jax.data.io.poses.assemble import Detections, assemble
from svrnn_jax.data.io.poses.bvh import read_bvh
from svrnn_jax.data.io.poses.ntu import read_ntu
from svrnn_jax.data.io.poses.sleap import read_analysis, read_project
from svrnn_jax.data.io.poses.table import read_table
from svrnn_jax.data.io.walk import files_below, natural
from svrnn_jax.data.memmap import Spiller
from svrnn_jax.data.recording import Recording
from svrnn_jax.errors import UserError
from svrnn_jax.threads import parallel_map

READERS: dict[str, Callable[[Path], Detections]] = {
    ".csv": read_table,
    ".tsv": read_table,
    ".npy": read_numpy,
    ".npz": read_numpy,
    ".bvh": read_bvh,
    ".h5": read_analysis,
    ".slp": read_project,
    ".skeleton": read_ntu,
}
_FORMATS = f"{', '.join(READERS)}, a folder of OpenPose's JSON, or video"


class Found(NamedTuple):
    name: str
    place: Path
    frame_files: Sequence[Path] = ()
    """For OpenPose."""

    def read(self, least_confidence: float) -> Recording:
        reader = READERS.get(self.place.suffix.lower(), read_table)
        found = openpose.read_openpose(self.frame_files) if self.frame_files else reader(self.place)
        return assemble(found, self.name, str(self.place), least_confidence)


def read_paths(paths: Sequence[Path], least_confidence: float) -> list[Recording]:
    """A recording is named by its path below the folder given, or above it too where names would clash."""
    found = {(one.place.resolve(), tuple(one.frame_files[:1])): (path, one) for path in paths for one in _find(path)}
    listed = [one for _, one in found.values()]
    if len({one.name for one in listed}) < len(listed) and len(paths) > 1:
        homes = [Path(os.path.abspath(path if path.is_dir() else path.parent)) for path, _ in found.values()]  # noqa: PTH100
        # Folders on two of Windows' drives have no path in common.
        top = os.path.commonpath(homes) if len({home.anchor for home in homes}) == 1 else None
        listed = [
            one._replace(name=(home.relative_to(top or home.anchor) / one.name).as_posix())
            for home, one in zip(homes, listed, strict=True)
        ]
    for name in (name for name, count in Counter(one.name for one in listed).items() if count > 1):
        first, second, *_ = (one.place for one in listed if one.name == name)
        raise UserError(f'{first} and {second} would both be the recording "{name}". Rename or remove one.')
    shelf = Spiller()
    return parallel_map(lambda one: shelf(one.read(least_confidence)), listed, "Reading")


def is_pose_file(path: Path) -> bool:
    return path.suffix.lower() in READERS and not holds_labels(path)


def _find(path: Path) -> list[Found]:
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a recording, or a folder of them.")
    if path.is_dir():
        found = sorted(poses_below(path), key=lambda one: natural(one.name))
        if not found:
            raise UserError(f"{path} holds no recordings. They are {_FORMATS}.")
        return found
    if path.suffix.lower() not in (*READERS, ".txt"):
        raise UserError(f"{path} is not a kind of recording that can be read. Give {_FORMATS}.")
    # A shell's `*.csv` takes in the labels file too.
    return [] if holds_labels(path) else [Found(path.stem, path)]


def poses_below(top: Path) -> Iterator[Found]:
    files = list(files_below(top))
    there = set(files)
    videos: dict[Path, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in files:
        suffix = path.suffix.lower()
        if (match := openpose.FILE_NAME.fullmatch(path.name)) and b'"people"' in path.read_bytes()[:200]:
            videos[path.parent][match[1]].append(path)
        # DeepLabCut writes each result as both.
        elif not (suffix == ".h5" and path.with_suffix(".csv") in there) and is_pose_file(path):
            yield Found(path.relative_to(top).with_suffix("").as_posix(), path)
    for folder, own in videos.items():
        for video, frames in own.items():
            name = folder.relative_to(top) / (video if len(own) > 1 else "")
            yield Found(name.as_posix() if name.parts else top.resolve().name, folder, frames)
