"""Finding the videos in files and folders, and the modalities that belong together."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from svrnn_jax.data.footage import DEPTH, RGB, SKELETON, FrameFile
from svrnn_jax.data.io.poses.folders import PoseSource, find_poses, given_folder
from svrnn_jax.data.io.video.recordings import join_modalities, read_video
from svrnn_jax.data.io.video.sources import IMAGES, MOVIES, is_video_array, numpy_array, split_number
from svrnn_jax.data.io.walk import files_below, natural
from svrnn_jax.data.names import join_names
from svrnn_jax.data.recording import Recording
from svrnn_jax.errors import UserError
from svrnn_jax.threads import parallel_map

_MODALITIES = {RGB: "rgb|colou?r", DEPTH: "s?depth", SKELETON: "skeletons?(3d)?"}
_VIDEOS_PER_POSE_FILE = 4
"""Trackers leave their videos and plots beside their results, so poses count unless there are far more videos."""


class Source(NamedTuple):
    """Locates one modality of one recording on disk."""

    name: str
    modality: str | None
    """None if neither a folder's name nor the file's gives it."""
    place: Path
    files: Sequence[Path] = ()
    """For pictures: one file, or one for each frame."""
    poses: PoseSource | None = None
    """For a skeleton."""


def find_videos(paths: Sequence[Path]) -> list[Source]:
    """Find the videos in these files and folders, with any skeletons. Return [] if they are pose recordings."""
    videos: list[Source] = []
    poses: list[Source] = []
    for path in dict.fromkeys(paths):
        if not path.exists():
            return []
        # Folders that are given side by side keep their names, as in `rgb depth` or `wave clap`.
        prefix = Path(path.resolve().name if path.is_dir() and len(paths) > 1 else "")
        pictures = list(_find_pictures(path, prefix))
        picture_files = {file for source in pictures for file in source.files}
        videos += [source for source in pictures if source.modality != SKELETON]
        for source in find_poses(path):
            if source.place not in picture_files:
                poses.append(_source(prefix / source.name, path, source.place)._replace(poses=source))
    skeletons = [source for source in poses if source.modality == SKELETON]
    paired = {source.name for source in videos} & {source.name for source in skeletons}
    return videos + skeletons if paired or len(videos) > _VIDEOS_PER_POSE_FILE * len(poses) else []


def read_videos(sources: Sequence[Source], min_confidence: float) -> list[Recording]:
    """Read what `find_videos` found, in parallel. Sources with the same name are the modalities of one recording.

    A skeleton's joints that score below `min_confidence` (0 to 1) are missing.
    """
    order = [RGB, None, DEPTH, SKELETON]
    by_name: dict[str, dict[str | None, Source]] = defaultdict(dict)
    for source in sorted(sources, key=lambda source: (natural(source.name), order.index(source.modality))):
        if (other := by_name[source.name].setdefault(source.modality, source)) is not source:
            raise UserError(f'{other.place} and {source.place} would both be "{source.name}". Rename or remove one.')
    groups = list(by_name.values())
    modalities = {source.modality for source in sources}
    # A name alone, such as `colour_test.mp4` among others, is no reason to expect a second modality.
    is_multimodal = SKELETON in modalities or any(len(group) > 1 for group in groups)
    for group in groups:
        if is_multimodal and (lacking := sorted(modality or RGB for modality in modalities - group.keys())):
            raise UserError(
                f"{next(iter(group.values())).place} has no {join_names(lacking)} of the same name, "
                "as the others have. Add it, or leave that recording out."
            )
    frame_file = FrameFile()

    def read(group: dict[str | None, Source]) -> Recording:
        pictures = [source for source in group.values() if not source.poses]
        videos = [read_video(source.name, source.files, source.modality, frame_file) for source in pictures]
        poses = group[SKELETON].poses if SKELETON in group else None
        return join_modalities(videos, poses.read(min_confidence) if poses else None)

    return parallel_map(read, groups, "Reading")


def _find_pictures(top: Path, prefix: Path) -> Iterator[Source]:
    """Yield the video files, and the series of two or more numbered images. Their names begin with `prefix`."""
    images = defaultdict(list)
    for path in files_below(top) if top.is_dir() else [top]:
        suffix = path.suffix.lower()
        relative = path.relative_to(top if top.is_dir() else top.parent)
        stem, number = split_number(path)
        if suffix in (*MOVIES, ".mat") or (suffix == ".npy" and is_video_array(numpy_array(path))):
            yield _source(prefix / relative.with_suffix(""), top, path)._replace(files=[path])
        elif suffix in IMAGES and number:
            images[relative.parent, stem.strip("_- .").casefold(), suffix].append(path)
    series = {key: files for key, files in images.items() if len(files) > 1}
    series_in = Counter(folder for folder, _, _ in series)
    for (folder, stem, _), files in series.items():
        name = prefix / folder if folder.parts or prefix.parts else Path(top.resolve().name)
        files.sort(key=lambda path: float(split_number(path)[1]))
        yield _source(name / stem if series_in[folder] > 1 else name, top, files[0].parent)._replace(files=files)


def _source(name: Path, top: Path, place: Path) -> Source:
    """Take the modality out of a name: `depth/kick/a` and `kick/a_depth` are both the depth of `kick/a`."""
    parts = list(name.parts)
    for index, part in enumerate(parts):
        if modality := _modality(part, ending="(?:img|images?|frames?)?"):
            del parts[index]
            break
    else:
        modality = _modality(given_folder(top).name) or _modality(re.split(r"[ _.-]", parts[-1])[-1])
    parts = parts or [place.resolve().parent.name]
    if modality:
        parts[-1] = re.sub(rf"(?<=.)[ _.-]({_MODALITIES[modality]})$", "", parts[-1], flags=re.IGNORECASE)
    return Source("/".join(parts), modality, place)


def _modality(word: str, ending: str = "") -> str | None:
    """Find the modality that a word names. `ending` is a pattern for what may follow, as in `depth_frames`."""
    fits = (name for name, words in _MODALITIES.items() if re.fullmatch(f"({words})_?{ending}", word, re.IGNORECASE))
    return next(fits, None)
