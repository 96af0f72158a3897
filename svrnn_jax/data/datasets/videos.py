"""The video benchmarks. They are read as a user's folders are, and none can be downloaded."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svrnn_jax.data.datasets import Data, kinect
from svrnn_jax.data.datasets.files import Source, number_table, read_folder, size_caveats
from svrnn_jax.data.footage import DEPTH, RGB
from svrnn_jax.data.io.poses.assemble import assemble, from_grid
from svrnn_jax.data.io.video.folders import find_videos, read_videos
from svrnn_jax.data.io.video.recordings import join_modalities
from svrnn_jax.data.recording import MIN_CONFIDENCE, PICTURE, Dataset, Level, Recording, Schema
from svrnn_jax.errors import UserError

MSR_CLASSES = (
    *("high arm wave", "horizontal arm wave", "hammer", "hand catch", "forward punch", "high throw", "draw x"),
    *("draw tick", "draw circle", "hand clap", "two hand wave", "side boxing", "bend", "forward kick", "side kick"),
    *("jogging", "tennis swing", "tennis serve", "golf swing", "pick up and throw"),
)
_MSR_NAME = r"a(?:0[1-9]|1\d|20)_s\d\d_e\d\d"
_UNKNOWN_FOLDER = Path("DIR")


class _Clip(NamedTuple):
    video: Recording
    label: str
    subject: str


def msr_action3d(settings: Data, data_dir: Path | None) -> Dataset:
    """Read MSR Action3D's depth clips, and its skeletons if `settings` ask. Even subjects are tested."""
    folder = (data_dir or _UNKNOWN_FOLDER) / "msr_action3d"
    videos = _read([folder / DEPTH], _MSR_NAME, "a01_s01_e01_sdepth.mat")
    if settings.skeletons:
        files = read_folder(folder / "skeleton", rf"({_MSR_NAME})_skeleton3D\.txt")
        if missing := [video.name for video in videos if video.name not in files]:
            raise UserError(f"{folder / 'skeleton'} has no {missing[0]}_skeleton3D.txt. Add it.")
        videos = [join_modalities([video], _msr_skeleton(video.name, files[video.name])) for video in videos]
    clips = [_Clip(video.at_rate(15), MSR_CLASSES[int(video.name[1:3]) - 1], video.name[4:7]) for video in videos]
    even = [clip.video.name for clip in clips if int(clip.subject[1:]) % 2 == 0]
    return _dataset("MSR Action3D", "Li, Zhang and Liu, CVPR Workshops 2010", clips, [even], 556, MSR_CLASSES)


def weizmann(settings: Data, data_dir: Path | None) -> Dataset:
    """Read Weizmann's clips. Each fold tests one person."""
    videos = _read([(data_dir or _UNKNOWN_FOLDER) / "weizmann"], r"\w+/[a-z]+_\w+", "bend/daria_bend.avi")
    clips = [_Clip(video, video.name.partition("/")[0], re.split("[/_]", video.name)[1]) for video in videos]
    people = sorted({clip.subject for clip in clips})
    folds = [[clip.video.name for clip in clips if clip.subject == person] for person in people]
    return _dataset("Weizmann", "Gorelick, Blank, Shechtman, Irani and Basri, TPAMI 2007", clips, folds, 90)


def utkinect_rgbd(settings: Data, data_dir: Path | None) -> Dataset:
    """Read UTKinect's RGB and depth frames, cut into one clip for each action. Each fold tests one clip."""
    # Imported late, because it loads TFDS.
    from svrnn_jax.data.datasets import utkinect

    folder = (data_dir or _UNKNOWN_FOLDER) / "utkinect"
    videos = _read([folder / "RGB", folder / DEPTH], r"s\d\d_e\d\d", "s01_e01/ and its frames")
    labels = read_folder(folder, r"(actionLabel)\.txt").get("actionLabel")
    if labels is None:
        raise UserError(f"{folder} has no actionLabel.txt. Put the published file there.")
    ranges, clips = utkinect.parse_ranges(labels), []
    for video in videos:
        for line, (label, first, last) in ranges.get(video.name, {}).items():
            action = video[np.searchsorted(video.frames, first) : np.searchsorted(video.frames, last, "right")]
            if not len(action):
                raise labels.fault(line, f"{video.name} has no frame from {first} to {last}")
            clips.append(_Clip(replace(action, name=f"{video.name}/{first}"), utkinect.CLASSES[label], video.name[:3]))
    folds = [[clip.video.name] for clip in clips]
    return _dataset("UTKinect-Action3D's video", utkinect.Utkinect.CREDIT, clips, folds, 199, utkinect.CLASSES)


def pioneer(settings: Data, data_dir: Path | None) -> Dataset:
    """Read PioneerActivity's clips. Each of `settings.runs` folds trains on a random third of each class."""
    folder = (data_dir or _UNKNOWN_FOLDER) / "pioneer"
    videos = _read([folder / RGB, folder / DEPTH], r"[^/]+/.+", "waving/01.avi")
    # Its subjects are not known, so `--validation` holds out every fourth clip.
    clips = [_Clip(video, video.name.partition("/")[0], f"part_{index % 4}") for index, video in enumerate(videos)]
    folds: list[list[str]] = [[] for _ in range(settings.runs)]
    for seed, test in enumerate(folds):
        rng = np.random.default_rng(seed)
        for label in sorted({clip.label for clip in clips}):
            names = rng.permutation([clip.video.name for clip in clips if clip.label == label]).tolist()
            test += names[max(round(len(names) / 3), 1) :]
    return _dataset("PioneerActivity", "Zhang and Parker, IROS 2011", clips, folds, 198)


def _msr_skeleton(name: str, source: Source) -> Recording:
    _, rows = number_table(source, 4, largest=1e6)
    count = len(kinect.MSR_JOINTS)
    if len(rows) % count:
        raise UserError(f"{source.place} does not have {count} rows for each frame. Replace it.")
    points = rows.reshape(-1, 1, count, 4)[..., :3]
    detections = from_grid("MSR", np.arange(len(points)), ["0"], joints=kinect.MSR_JOINTS, points=points)
    return assemble(detections, name, source.place, MIN_CONFIDENCE)


def _read(folders: Sequence[Path], pattern: str, example: str) -> list[Recording]:
    for folder in folders:
        if not find_videos([folder]):
            raise UserError(f"{folder} has no video. Put your own copy, with {example}, there, and pass --data_dir.")
    sources = find_videos(folders)
    if misnamed := [source.place for source in sources if not re.fullmatch(pattern, source.name)]:
        raise UserError(f"{misnamed[0]} is not named like {example}. Rename it, or move it away.")
    return read_videos(sources, MIN_CONFIDENCE)


def _dataset(
    title: str,
    credit: str,
    clips: list[_Clip],
    folds: list[list[str]],
    published_size: int,
    classes: Sequence[str] = (),
) -> Dataset:
    classes = classes or sorted({clip.label for clip in clips})
    recordings = [
        replace(video, labels={"action": np.full((len(video), 1), classes.index(label))}, subjects=(subject,))
        for video, label, subject in clips
    ]
    schema = Schema((PICTURE,), (Level("action", tuple(classes)),))
    caveats = tuple(size_caveats(len(recordings), published_size))
    return Dataset(title, credit, schema, recordings, list(map(frozenset, folds)), caveats)
