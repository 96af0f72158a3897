"""Finding and reading the pose recordings in files and folders."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from svrnn_jax.data.io.labels.files import holds_labels
from svrnn_jax.data.io.poses import arrays, bvh, ntu, openpose, sleap, table
from svrnn_jax.data.io.poses.assemble import Detections, assemble
from svrnn_jax.data.io.walk import files_below, natural
from svrnn_jax.data.memmap import Spiller
from svrnn_jax.data.recording import Recording
from svrnn_jax.errors import UserError
from svrnn_jax.threads import parallel_map

READERS: dict[str, Callable[[Path], Detections]] = {
    ".csv": table.read_table,
    ".tsv": table.read_table,
    ".npy": arrays.read_numpy,
    ".npz": arrays.read_numpy,
    ".bvh": bvh.read_bvh,
    ".h5": sleap.read_analysis,
    ".slp": sleap.read_project,
    ".skeleton": ntu.read_ntu,
}
"""The reader of each file suffix, in lower case. A new format needs only a reader and an entry here.

A reader takes one file's path and returns its `Detections`, most easily through `from_grid`; `bvh.py` is a short
example. It refuses a bad file with a one-line `UserError` that names the path, and may be called from several threads
at once. Other programs and plugins can add an entry at run time: `READERS[".trc"] = read_trc`. Every file with that
suffix then counts as a recording, so avoid the suffixes of video, `.mat` and `.xml` among them.
"""


class PoseSource(NamedTuple):
    """Locates one recording of poses on disk."""

    name: str
    place: Path
    """The file, or for OpenPose the folder."""
    frame_files: Sequence[Path] = ()
    """For OpenPose, the file of each frame."""

    def read(self, min_confidence: float) -> Recording:
        """Read the recording. Joints that score below `min_confidence` (0 to 1) are missing."""
        reader = READERS.get(self.place.suffix.lower(), table.read_table)
        detections = openpose.read_openpose(self.frame_files) if self.frame_files else reader(self.place)
        return assemble(detections, self.name, str(self.place), min_confidence)


def read_paths(paths: Sequence[Path], min_confidence: float) -> list[Recording]:
    """Read every pose recording in these files and folders, once each and in parallel.

    A recording is named by its path below the folder given, without the suffix. If names from several paths would
    clash, all are taken from the folder that those have in common.
    """
    unique = {}
    for path in paths:
        for source in _sources(path):
            unique[source.place.resolve(), tuple(source.frame_files[:1])] = (given_folder(path), source)
    sources = [source for _, source in unique.values()]
    if len({source.name for source in sources}) < len(sources) and len(paths) > 1:
        folders = [folder for folder, _ in unique.values()]
        # Folders on two of Windows' drives have no path in common.
        common = os.path.commonpath(folders) if len({folder.anchor for folder in folders}) == 1 else None
        sources = [
            source._replace(name=(folder.relative_to(common or folder.anchor) / source.name).as_posix())
            for folder, source in unique.values()
        ]
    if clashes := [name for name, count in Counter(source.name for source in sources).items() if count > 1]:
        first, second, *_ = (source.place for source in sources if source.name == clashes[0])
        raise UserError(f'{first} and {second} would both be the recording "{clashes[0]}". Rename or remove one.')
    spill = Spiller()
    return parallel_map(lambda source: spill(source.read(min_confidence)), sources, "Reading")


def given_folder(path: Path) -> Path:
    """Return a folder's absolute path, or that of a file's folder. Links keep the names that the user gave them."""
    return Path(os.path.abspath(path if path.is_dir() else path.parent))  # noqa: PTH100


def find_poses(top: Path) -> Iterator[PoseSource]:
    """Yield the pose recordings below a folder, or the one that a file is. Labels files are skipped."""
    if not top.is_dir():
        yield from [PoseSource(top.stem, top)] if _is_pose_file(top) else []
        return
    files = dict.fromkeys(files_below(top))
    openpose_files: dict[Path, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in files:
        # DeepLabCut writes each result as both .h5 and .csv.
        is_duplicate = path.suffix.lower() == ".h5" and path.with_suffix(".csv") in files
        if (match := openpose.FILE_NAME.fullmatch(path.name)) and b'"people"' in path.read_bytes()[:200]:
            openpose_files[path.parent][match[1]].append(path)
        elif not is_duplicate and _is_pose_file(path):
            yield PoseSource(path.relative_to(top).with_suffix("").as_posix(), path)
    for folder, videos in openpose_files.items():
        for video, frame_files in videos.items():
            name = folder.relative_to(top) / (video if len(videos) > 1 else "")
            yield PoseSource(name.as_posix() if name.parts else top.resolve().name, folder, frame_files)


def _is_pose_file(path: Path) -> bool:
    return path.suffix.lower() in READERS and not holds_labels(path)


def _sources(path: Path) -> list[PoseSource]:
    """List the recordings at a path that the user gave, and refuse a path that cannot hold any."""
    formats = f"{', '.join(READERS)}, a folder of OpenPose's JSON, or video"
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a recording, or a folder of them.")
    if path.is_dir():
        if not (sources := sorted(find_poses(path), key=lambda source: natural(source.name))):
            raise UserError(f"{path} holds no recordings. They are {formats}.")
        return sources
    if path.suffix.lower() not in (*READERS, ".txt"):
        raise UserError(f"{path} is not a kind of recording that can be read. Give {formats}.")
    # A shell's `*.csv` takes in the labels file too.
    return [] if holds_labels(path) else [PoseSource(path.stem, path)]
