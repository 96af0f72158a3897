"""The video benchmarks. They are read as a user's folders are, and none can be downloaded."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from svrnn_jax.data.datasets import VideoData, kinect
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


def load_videos(settings: VideoData, data_dir: Path | None) -> Dataset:
    return _LOADERS[settings.name](settings, data_dir or Path("DIR"))


def _msr_action3d(settings: VideoData, data_dir: Path) -> Dataset:
    folder = data_dir / "msr_action3d"
    films = _films([folder / DEPTH], _MSR_NAME, "a01_s01_e01_sdepth.mat")
    if settings.skeletons:
        files = read_folder(folder / "skeleton", rf"({_MSR_NAME})_skeleton3D\.txt")
        for film in (film for film in films if film.name not in files):
            raise UserError(f"{folder / 'skeleton'} has no {film.name}_skeleton3D.txt. Add it.")
        films = [join_modalities([film], _msr_skeleton(film.name, files[film.name])) for film in films]
    clips = [(film.at_rate(15), MSR_CLASSES[int(film.name[1:3]) - 1], film.name[4:7]) for film in films]
    even = [film.name for film in films if int(film.name[5:7]) % 2 == 0]
    return _dataset("MSR Action3D", "Li, Zhang and Liu, CVPR Workshops 2010", clips, [even], 556, MSR_CLASSES)


def _msr_skeleton(name: str, source: Source) -> Recording:
    rows, count = number_table(source, 4, largest=1e6)[1], len(kinect.MSR_JOINTS)
    if len(rows) % count:
        raise UserError(f"{source.place} does not have {count} rows for each frame. Replace it.")
    points = rows.reshape(-1, 1, count, 4)[..., :3]
    found = from_grid("MSR", np.arange(len(points)), ["0"], joints=kinect.MSR_JOINTS, points=points)
    return assemble(found, name, source.place, MIN_CONFIDENCE)


def _weizmann(settings: VideoData, data_dir: Path) -> Dataset:
    films = _films([data_dir / "weizmann"], r"\w+/[a-z]+_\w+", "bend/daria_bend.avi")
    clips = [(film, film.name.partition("/")[0], re.split("[/_]", film.name)[1]) for film in films]
    folds = [[film.name for film, _, who in clips if who == person] for person in sorted({who for *_, who in clips})]
    return _dataset("Weizmann", "Gorelick, Blank, Shechtman, Irani and Basri, TPAMI 2007", clips, folds, 90)


def _utkinect_rgbd(settings: VideoData, data_dir: Path) -> Dataset:
    # Imported late, because it loads TFDS.
    from svrnn_jax.data.datasets import utkinect

    folder = data_dir / "utkinect"
    films = _films([folder / "RGB", folder / DEPTH], r"s\d\d_e\d\d", "s01_e01/ and its frames")
    labels = read_folder(folder, r"(actionLabel)\.txt").get("actionLabel")
    if labels is None:
        raise UserError(f"{folder} has no actionLabel.txt. Put the published file there.")
    ranges, clips = utkinect.parse_ranges(labels), []
    for film in films:
        for line, (label, first, last) in ranges.get(film.name, {}).items():
            clip = film[np.searchsorted(film.frames, first) : np.searchsorted(film.frames, last, "right")]
            if not len(clip):
                raise labels.fault(line, f"{film.name} has no frame from {first} to {last}")
            clips.append((replace(clip, name=f"{film.name}/{first}"), utkinect.CLASSES[label], film.name[:3]))
    folds = [[clip.name] for clip, _, _ in clips]
    return _dataset("UTKinect-Action3D's video", utkinect.Utkinect.CREDIT, clips, folds, 199, utkinect.CLASSES)


def _pioneer(settings: VideoData, data_dir: Path) -> Dataset:
    folder = data_dir / "pioneer"
    films = _films([folder / RGB, folder / DEPTH], r"[^/]+/.+", "waving/01.avi")
    # Its subjects are not known, so `--validation` holds out every fourth clip.
    clips = [(film, film.name.partition("/")[0], f"part_{index % 4}") for index, film in enumerate(films)]
    members = [[film.name for film, own, _ in clips if own == label] for label in sorted({own for _, own, _ in clips})]
    folds = [
        [name for names in members for name in rng.permutation(names)[max(round(len(names) / 3), 1) :].tolist()]
        for rng in map(np.random.default_rng, range(settings.runs))
    ]
    return _dataset("PioneerActivity", "Zhang and Parker, IROS 2011", clips, folds, 198)


def _films(folders: Sequence[Path], pattern: str, example: str) -> list[Recording]:
    for folder in (folder for folder in folders if not find_videos([folder])):
        raise UserError(f"{folder} has no video. Put your own copy, with {example}, there, and pass --data_dir.")
    found = find_videos(folders)
    for one in (one for one in found if not re.fullmatch(pattern, one.name)):
        raise UserError(f"{one.place} is not named like {example}. Rename it, or move it away.")
    return read_videos(found, MIN_CONFIDENCE)


def _dataset(
    title: str,
    credit: str,
    clips: Sequence,
    folds: Sequence[Sequence[str]],
    published: int,
    classes: Sequence[str] = (),
) -> Dataset:
    """`clips` has each film with its class and its subject."""
    classes = classes or sorted({label for _, label, _ in clips})
    films = [
        replace(film, labels={"action": np.full((len(film), 1), classes.index(label))}, subjects=(subject,))
        for film, label, subject in clips
    ]
    schema = Schema((PICTURE,), (Level("action", tuple(classes)),))
    return Dataset(
        title, credit, schema, films, list(map(frozenset, folds)), tuple(size_caveats(len(films), published))
    )


_LOADERS: dict[str, Callable[[VideoData, Path], Dataset]] = {
    "msr_action3d": _msr_action3d,
    "weizmann": _weizmann,
    "utkinect_rgbd": _utkinect_rgbd,
    "pioneer": _pioneer,
}
