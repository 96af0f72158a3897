"""Reading recordings and labels, from paths or from memory."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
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
from svrnn_jax.data.io.labels.pairing import folder_annotations, pair_annotations
from svrnn_jax.data.io.poses import arrays
from svrnn_jax.data.io.poses.assemble import assemble
from svrnn_jax.data.io.poses.folders import READERS, read_paths
from svrnn_jax.data.io.poses.table import read_data_frame
from svrnn_jax.data.io.video.folders import find_videos, read_videos
from svrnn_jax.data.io.video.recordings import video_from_arrays
from svrnn_jax.data.io.video.sources import IMAGES, MOVIES, is_video_array
from svrnn_jax.data.io.walk import files_below
from svrnn_jax.data.names import join_names
from svrnn_jax.data.recording import MIN_CONFIDENCE, Annotation, Recording, Up
from svrnn_jax.errors import UserError

type Data = Any
"""A path, an array, a DataFrame or a `Recording`; a list of them; or a dict of those in memory, by name."""
type Labels = Any
"""A path, "folders", or a list of `Path`s and "folders"; a DataFrame like a labels file; or for each recording, in a
list or by name, one label or a label for each frame, with None or "" for no label."""
_NEARBY_FILES = 20_000


def read(
    data: Data, *, fps: float | None = None, confidence: float = MIN_CONFIDENCE, up: Up | None = None
) -> list[Recording]:
    """Read recordings in their own units and frame numbers. Unnamed ones are called "0", "1" and so on.

    Args:
        fps: for recordings that do not give their rate.
        confidence: a joint with a lower one is missing.
        up: the vertical axis, in place of the one that the format or the poses show.
    """
    if fps is not None:
        arrays.check_rate(fps, "--fps")
    if not 0 <= confidence <= 1:
        raise UserError(f"--confidence is {confidence:g}. Give a share between 0 and 1.")
    if not isinstance(data, Mapping):
        data = dict(enumerate(data if isinstance(data, list | tuple) else [data]))
    paths = [Path(item) for item in data.values() if _is_path(item)]
    videos, frame_file = find_videos(paths), cache(FrameFile)
    recordings = list(read_videos(videos, confidence) if videos else read_paths(paths, confidence))
    in_memory = {str(key): item for key, item in data.items() if not _is_path(item)}
    recordings += [_from_memory(name, item, confidence, frame_file) for name, item in in_memory.items()]
    if not recordings:
        raise UserError("There are no recordings. Give at least one file or folder of them.")
    if len({recording.is_video for recording in recordings}) > 1:
        raise UserError("Some recordings are video and some are poses. Give one kind, or both for each recording.")
    [(name, count)] = Counter(recording.name for recording in recordings).most_common(1)
    if count > 1:
        raise UserError(f'Two recordings are named "{name}". Give each its own name.')
    return [replace(recording.at_rate(fps), declared_up=up or recording.declared_up) for recording in recordings]


def from_array(
    name: str,
    values: ArrayLike,
    *,
    joints: Sequence[str] | None = None,
    entities: Sequence[str] | None = None,
    frames: ArrayLike | None = None,
    fps: float | None = None,
) -> Recording:
    """Make a recording from frames (× entities) × joints × axes, or frames × features. NaN is a missing value.

    Args:
        joints: the names of the joints or features. Names with left and right in them allow mirroring.
        frames: the frame numbers, if they do not count from 0.
    """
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
    """Make a recording from frames × height × width (× colours), and perhaps a skeleton from `from_array`."""
    given: dict[str | None, np.ndarray] = {
        modality: np.asarray(frames) for modality, frames in ((RGB, rgb), (DEPTH, depth)) if frames is not None
    }
    if not given:
        raise UserError(f'Recording "{name}" has no pictures. Give rgb, depth or both.')
    return video_from_arrays(name, given, skeleton, FrameFile()).at_rate(fps and arrays.check_rate(fps, "fps"))


def annotate(recordings: Sequence[Recording], labels: Labels) -> tuple[list[Recording], list[str]]:
    """Give the recordings their annotations, and return notes too. Without `labels`, a `label` column's stay."""
    if labels is None:
        return list(recordings), []
    sources, notes, paths = labels if isinstance(labels, list | tuple) else [labels], [], []
    if isinstance(labels, pd.DataFrame):
        annotations = data_frame_annotations(labels)
    elif _is_path(labels) or any(isinstance(source, os.PathLike) or _is_folders(source) for source in sources):
        paths, annotations = [Path(source) for source in sources if not _is_folders(source)], []
        for file_annotations, file_notes in map(read_labels, paths):
            annotations += file_annotations
            notes += file_notes
        if len(paths) < len(sources):
            annotations += folder_annotations(recordings)
    else:
        annotations = _listed_annotations(recordings, labels)
    if annotations and all(annotation.suggested for annotation in annotations):
        annotations += [annotation for recording in recordings for annotation in recording.annotations]
    elif any(recording.annotations for recording in recordings):
        notes.append("The recordings' own `label` column is not used, because labels were given.")
    is_nearby = _nearby([*paths, *(Path(recording.place) for recording in recordings)])
    paired, left_out = pair_annotations(recordings, annotations, is_nearby)
    if left_out:
        notes.append(f"Labels of recordings that were not given are not used: {join_names(left_out)}.")
    return paired, notes


def require_labels(recordings: Sequence[Recording]) -> None:
    """Refuse recordings of which no annotation has a label."""
    if not any(annotation.label for recording in recordings for annotation in recording.annotations):
        raise UserError(
            "There are no labels. Give --labels FILE or --labels folders, or a column `label` in the recordings."
        )


def source_files(recordings: Sequence[Recording]) -> list[str]:
    """List the files that recordings and their labels came from."""
    labels = (annotation.source for recording in recordings for annotation in recording.annotations)
    return [*(recording.place for recording in recordings), *labels]


def notes_of(recordings: Sequence[Recording]) -> list[str]:
    """Give each note once, with the recordings that it is about."""
    about: dict[str, list[str]] = {}
    for recording in recordings:
        for note in (*recording.notes, "Nobody is seen in any frame.") if recording.is_empty else recording.notes:
            about.setdefault(note, []).append(recording.name)
    return [f"{join_names(names, 3)}: {note}" for note, names in about.items()]


def _from_memory(name: str, item: Any, confidence: float, frame_file: Callable[[], FrameFile]) -> Recording:
    place = f'Recording "{name}"'
    if isinstance(item, Recording):
        return item
    if isinstance(item, np.ndarray) and is_video_array(item):
        return video_from_arrays(name, {None: item}, None, frame_file())
    table = read_data_frame(item, place) if isinstance(item, pd.DataFrame) else arrays.read_array(item, place, {})
    return assemble(table, name, place, confidence)


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _is_folders(item: object) -> bool:
    return isinstance(item, str) and item == "folders"


def _listed_annotations(recordings: Sequence[Recording], labels: Labels) -> list[Annotation]:
    frames, annotations = {recording.name: recording.frames for recording in recordings}, []
    if not isinstance(labels, Mapping):
        labels = [labels] if len(recordings) == 1 and len(labels) > 1 else labels
        if len(labels) != len(recordings):
            raise UserError(f"There are {len(labels)} labels for {len(recordings)} recordings. Give one for each.")
        labels = dict(zip(frames, labels, strict=True))
    for key, given in labels.items():
        name, place = str(key), f'The labels of "{key}"'
        texts = ["" if pd.isna(label) else str(label) for label in np.ravel(np.array(given, object))]
        if np.ndim(given) and name in frames:
            annotations += _frame_annotations(place, name, texts, frames[name])
        elif texts[0] or np.ndim(given):
            annotations.append(Annotation(place, name, texts[0]))
    return annotations


def _frame_annotations(place: str, name: str, texts: Sequence[str], frames: np.ndarray) -> list[Annotation]:
    if len(texts) != len(frames):
        raise UserError(f"{place}: there are {len(texts)} for {len(frames)} frames. Give one for each, or one for all.")
    changes = [index for index in range(1, len(texts)) if texts[index] != texts[index - 1]]
    spans = [(start, stop) for start, stop in pairwise([0, *changes, len(texts)]) if texts[start]]
    return [Annotation(place, name, texts[start], frames[start], frames[stop - 1]) for start, stop in spans]


def _nearby(paths: Sequence[Path]) -> Callable[[str], bool]:
    """Make a test of whether a name is that of a recording beside these files, and so was left out, not mistyped."""
    suffixes = (*READERS, *MOVIES, *IMAGES, ".mat")

    @cache
    def candidates() -> dict[Path, str]:
        folders = dict.fromkeys(path.parent for path in paths if path.exists())
        files = islice((file for folder in folders for file in files_below(folder)), _NEARBY_FILES)
        known = (file for file in files if file.suffix.lower() in suffixes)
        places = (file.parent if file.suffix.lower() in IMAGES else file for file in known)
        return {place: f"/{stem(place.as_posix())}" for place in places}

    @cache
    def exists(name: str) -> bool:
        return any(text.endswith(f"/{stem(name)}") and not holds_labels(path) for path, text in candidates().items())

    return exists
