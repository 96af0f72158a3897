"""Recordings and labels, from paths or from memory."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from svrnn_jax.data.copies import stem
from svrnn_jax.data.footage import DEPTH, RGB, FrameFile
from svrnn_jax.data.io.labels.files import data_frame_annotations, holds_labels, read_labels
from svrnn_jax.data.io.labels.pairing import folder_annotations, pair
from svrnn_jax.data.io.poses import arrays
from svrnn_jax.data.io.poses.assemble import assemble
from svrnn_jax.data.io.poses.folders import READERS, read_paths
from svrnn_jax.data.io.poses.table import read_data_frame
from svrnn_jax.data.io.video.folders import find_videos, read_videos
from svrnn_jax.data.io.video.recordings import video_from_arrays
from svrnn_jax.data.io.video.sources import IMAGES, MOVIES, is_video_array
from svrnn_jax.data.io.walk import files_below
from svrnn_jax.data.names import listed
from svrnn_jax.data.recording import MIN_CONFIDENCE, Annotation, Recording
from svrnn_jax.errors import UserError

Data = Any
"""A path, an array, a DataFrame or a `Recording`; a list of them; or a dict of those in memory, by name."""
Labels = Any
"""A path, "folders", or a list of `Path`s and "folders"; a DataFrame like a labels file; or for each recording, in a
list or by name, one label or a label for each frame, with None or "" for no label."""
_NEARBY_FILES = 20_000
_KINDS = (*READERS, *MOVIES, *IMAGES, ".mat")


def read(data: Data, *, fps: float | None = None, confidence: float = MIN_CONFIDENCE) -> list[Recording]:
    """Recordings as they are read, with untrusted joints missing. Unnamed ones are "0", "1" and so on."""
    if fps is not None:
        arrays.check_rate(fps, "--fps")
    if not 0 <= confidence <= 1:
        raise UserError(f"--confidence is {confidence:g}. Give a share between 0 and 1.")
    items = list(data.values() if isinstance(data, Mapping) else data if isinstance(data, list | tuple) else [data])
    names = [str(name) for name in (data if isinstance(data, Mapping) else range(len(items)))]
    paths = [Path(item) for item in items if _is_path(item)]
    videos, frame_file = find_videos(paths), cache(FrameFile)
    readings: list[Recording] = [*read_videos(videos, confidence)] if videos else read_paths(paths, confidence)
    for name, item in zip(names, items, strict=True):
        place = f'Recording "{name}"'
        if isinstance(item, Recording):
            readings.append(item)
        elif isinstance(item, pd.DataFrame):
            readings.append(assemble(read_data_frame(item, place), name, place, confidence))
        elif isinstance(item, np.ndarray) and is_video_array(item):
            readings.append(video_from_arrays(name, {None: item}, None, frame_file()))
        elif not _is_path(item):
            readings.append(assemble(arrays.read_array(item, place, {}), name, place, confidence))
    if not readings:
        raise UserError("There are no recordings. Give at least one file or folder of them.")
    if len({one.is_video for one in readings}) > 1:
        raise UserError("Some recordings are video and some are poses. Give one kind, or both for each recording.")
    for name in (name for name, count in Counter(one.name for one in readings).items() if count > 1):
        raise UserError(f'Two recordings are named "{name}". Give each its own name.')
    return [reading.at_rate(fps) for reading in readings]


def from_array(
    name: str,
    values: ArrayLike,
    *,
    joints: Sequence[str] | None = None,
    entities: Sequence[str] | None = None,
    frames: ArrayLike | None = None,
    fps: float | None = None,
) -> Recording:
    """An array with names for its joints (or plain features) and entities. Joint names allow mirroring."""
    place, given = f'Recording "{name}"', {"joints": joints, "entities": entities, "frames": frames, "fps": fps}
    return assemble(arrays.read_array(values, place, given), name, place, MIN_CONFIDENCE)


def from_video(
    name: str,
    *,
    rgb: ArrayLike | None = None,
    depth: ArrayLike | None = None,
    skeleton: Recording | None = None,
    fps: float | None = None,
) -> Recording:
    """One recording from arrays of frames × height × width (× colours), and perhaps a skeleton from `from_array`."""
    given: dict[str | None, np.ndarray] = {
        modality: np.asarray(own) for modality, own in ((RGB, rgb), (DEPTH, depth)) if own is not None
    }
    if not given:
        raise UserError(f'Recording "{name}" has no pictures. Give rgb, depth or both.')
    return video_from_arrays(name, given, skeleton, FrameFile()).at_rate(fps and arrays.check_rate(fps, "fps"))


def with_labels(readings: Sequence[Recording], labels: Labels) -> tuple[list[Recording], list[str]]:
    """The readings with their marks, and notes. Without `labels`, those of a `label` column stay."""
    if labels is None:
        return list(readings), []
    sources, notes, paths = labels if isinstance(labels, list | tuple) else [labels], [], []
    if isinstance(labels, pd.DataFrame):
        marks = data_frame_annotations(labels)
    elif _is_path(labels) or any(isinstance(one, os.PathLike) or _is_folders(one) for one in sources):
        paths = [Path(source) for source in sources if not _is_folders(source)]
        found = [read_labels(path) for path in paths]
        marks, notes = [mark for own, _ in found for mark in own], [note for _, own in found for note in own]
        marks += folder_annotations(readings) if len(paths) < len(sources) else []
    else:
        marks = _listed_marks(readings, labels)
    if marks and all(mark.suggested for mark in marks):
        marks += [mark for reading in readings for mark in reading.annotations]
    elif any(reading.annotations for reading in readings):
        notes.append("The recordings' own `label` column is not used, because labels were given.")
    paired, left_out = pair(readings, marks, _nearby([*paths, *(Path(one.place) for one in readings)]))
    return paired, notes + [f"Labels of recordings that were not given are not used: {listed(left_out)}."] * bool(
        left_out
    )


def notes_of(readings: Sequence[Recording]) -> list[str]:
    """Each note once, with the recordings that it is about."""
    about: dict[str, list[str]] = {}
    for reading in readings:
        unseen = not any(np.isfinite(values).any() for values in reading.values.values())
        for note in (*reading.notes, *["Nobody is seen in any frame."] * unseen):
            about.setdefault(note, []).append(reading.name)
    return [f"{listed(names, 3)}: {note}" for note, names in about.items()]


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _is_folders(item: object) -> bool:
    return isinstance(item, str) and item == "folders"


def _listed_marks(readings: Sequence[Recording], labels: Labels) -> list[Annotation]:
    if not isinstance(labels, Mapping):
        labels = [labels] if len(readings) == 1 and len(labels) > 1 else labels
        if len(labels) != len(readings):
            raise UserError(f"There are {len(labels)} labels for {len(readings)} recordings. Give one for each.")
        labels = {reading.name: own for reading, own in zip(readings, labels, strict=True)}
    frames, marks = {reading.name: reading.frames for reading in readings}, []
    for name, own in labels.items():
        place, text = (
            f'The labels of "{name}"',
            ["" if pd.isna(one) else str(one) for one in np.ravel(np.array(own, object))],
        )
        if np.ndim(own) == 0 or str(name) not in frames:
            marks += [Annotation(place, str(name), text[0])] * bool(text[0] or np.ndim(own))
            continue
        numbers = frames[str(name)]
        if len(text) != len(numbers):
            raise UserError(
                f"{place}: there are {len(text)} for {len(numbers)} frames. Give one for each, or one for all."
            )
        cuts = [0, *(index for index in range(1, len(text)) if text[index] != text[index - 1]), len(text)]
        marks += [
            Annotation(place, str(name), text[a], numbers[a], numbers[b - 1]) for a, b in pairwise(cuts) if text[a]
        ]
    return marks


def _nearby(paths: Sequence[Path]) -> Callable[[str], bool]:
    """Whether a name is that of a recording beside these files. If so it was left out, and is no typing error."""

    @cache
    def files() -> list[tuple[str, Path]]:
        folders = dict.fromkeys(path.parent for path in paths if path.exists())
        found = islice((one for folder in folders for one in files_below(folder)), _NEARBY_FILES)
        places = (one.parent if one.suffix.lower() in IMAGES else one for one in found if one.suffix.lower() in _KINDS)
        return [(f"/{stem(one.as_posix())}", one) for one in dict.fromkeys(places)]

    @cache
    def exists(name: str) -> bool:
        return any(own.endswith(f"/{stem(name)}") and not holds_labels(path) for own, path in files())

    return exists
