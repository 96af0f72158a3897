"""Finding the videos in files and folders, and the modalities that belong together."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from svrnn_jax.data.footage import DEPTH, RGB, SKELETON, FrameFile
from svrnn_jax.data.io.poses.folders import Found, is_pose_file, poses_below
from svrnn_jax.data.io.video.recordings import join_modalities, read_video
from svrnn_jax.data.io.video.sources import IMAGES, MOVIES, is_video_array, numbered, numpy_array
from svrnn_jax.data.io.walk import files_below, natural
from svrnn_jax.data.names import listed
from svrnn_jax.data.recording import Recording
from svrnn_jax.errors import UserError
from svrnn_jax.threads import parallel_map

_MODALITIES = {RGB: "rgb|colou?r", DEPTH: "s?depth", SKELETON: "skeletons?(3d)?"}
_VIDEOS_FOR_A_POSE_FILE = 4
"""Trackers leave their videos and plots beside their results, so poses count unless there are far more videos."""
_FEWEST_IMAGES = 2


class Source(NamedTuple):
    """One modality of one recording."""

    name: str
    modality: str | None
    """If a folder or the file's name says."""
    place: Path
    files: Sequence[Path] = ()
    poses: Found | None = None


def find_videos(paths: Sequence[Path]) -> list[Source]:
    """Nothing if these are pose recordings."""
    videos: list[Source] = []
    poses: list[Source] = []
    for path in dict.fromkeys(paths):
        if not path.exists():
            return []
        # Folders that are given side by side keep their own names, as in `rgb depth` or `wave clap`.
        top = Path(path.resolve().name if path.is_dir() and len(paths) > 1 else "")
        own = list(_videos(path, top))
        taken = {file for one in own for file in one.files}
        found = poses_below(path) if path.is_dir() else [Found(path.stem, path)] * is_pose_file(path)
        videos += own
        poses += [
            _source(top / one.name, path, one.place)._replace(poses=one) for one in found if one.place not in taken
        ]
    videos, skeletons = (
        [one for one in videos if one.modality != SKELETON],
        [one for one in poses if one.modality == SKELETON],
    )
    paired = {one.name for one in videos} & {one.name for one in skeletons}
    return videos + skeletons if paired or len(videos) > _VIDEOS_FOR_A_POSE_FILE * len(poses) else []


def read_videos(found: Sequence[Source], least_confidence: float) -> list[Recording]:
    recordings: dict[str, dict[str | None, Source]] = defaultdict(dict)
    for one in sorted(found, key=lambda one: (natural(one.name), [RGB, None, DEPTH, SKELETON].index(one.modality))):
        if (other := recordings[one.name].setdefault(one.modality, one)) is not one:
            raise UserError(f'{other.place} and {one.place} would both be "{one.name}". Rename or remove one.')
    kinds = {modality for own in recordings.values() for modality in own}
    # A name alone, such as `colour_test.mp4` among others, is no reason to expect a second modality.
    for own in recordings.values() if any(len(own) > 1 for own in recordings.values()) or SKELETON in kinds else ():
        if lacking := [kind or RGB for kind in kinds if kind not in own]:
            raise UserError(
                f"{next(iter(own.values())).place} has no {listed(sorted(lacking))} of the same name, as the others "
                "have. Add it, or leave that recording out."
            )
    frame_file = FrameFile()

    def read(own: dict[str | None, Source]) -> Recording:
        films = [read_video(one.name, one.files, one.modality, frame_file) for one in own.values() if not one.poses]
        poses = own[SKELETON].poses if SKELETON in own else None
        return join_modalities(films, poses and poses.read(least_confidence))

    return parallel_map(read, list(recordings.values()), "Reading")


def _videos(top: Path, prefix: Path) -> Iterator[Source]:
    images = defaultdict(list)
    for path in files_below(top) if top.is_dir() else [top]:
        suffix, inside = path.suffix.lower(), path.relative_to(top if top.is_dir() else top.parent)
        if suffix in (*MOVIES, ".mat") or (suffix == ".npy" and is_video_array(numpy_array(path))):
            yield _source(prefix / inside.with_suffix(""), top, path)._replace(files=[path])
        elif suffix in IMAGES and numbered(path)[1]:
            images[inside.parent, numbered(path)[0].strip("_- .").casefold(), suffix].append(path)
    series = {key: files for key, files in images.items() if len(files) >= _FEWEST_IMAGES}
    for (folder, stem, _), files in series.items():
        several = sum(key[0] == folder for key in series) > 1
        name = prefix / (folder if folder.parts or prefix.parts else top.resolve().name) / (stem if several else "")
        files.sort(key=lambda path: float(numbered(path)[1]))
        yield _source(name, top, files[0].parent)._replace(files=files)


def _source(name: Path, top: Path, place: Path) -> Source:
    """The folder of a modality is no part of the name, and nor is that word at the end of a file's name."""
    parts = list(name.parts)
    for index, part in enumerate(parts):
        if modality := _modality(part, "(?:img|images?|frames?)?"):
            del parts[index]
            break
    else:
        home = Path(os.path.abspath(top if top.is_dir() else top.parent))  # noqa: PTH100
        modality = _modality(home.name) or _modality(re.split(r"[ _.-]", parts[-1])[-1])
    parts = parts or [place.resolve().parent.name]
    if modality:
        parts[-1] = re.sub(rf"(?<=.)[ _.-]({_MODALITIES[modality]})$", "", parts[-1], flags=re.IGNORECASE)
    return Source("/".join(parts), modality, place)


def _modality(word: str, ending: str = "") -> str | None:
    fits = (name for name, words in _MODALITIES.items() if re.fullmatch(f"({words})_?{ending}", word, re.IGNORECASE))
    return next(fits, None)
