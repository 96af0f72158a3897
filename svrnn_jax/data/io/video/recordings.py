"""Making a `Recording` from a video's frames, and joining the modalities of one recording."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from svrnn_jax.data.footage import DEPTH, RGB, THUMBNAIL, Footage, FrameFile
from svrnn_jax.data.io.video import sources
from svrnn_jax.data.io.video.pictures import depth_pictures, grey_pictures, resized
from svrnn_jax.data.recording import PICTURE, Recording, usual_step
from svrnn_jax.errors import UserError

_MIN_SIDE = 20
_MAX_LENGTH_RATIO = 1.25
"""One modality may last this many times as long as another of the same recording."""


def read_video(name: str, files: Sequence[Path], modality: str | None, frame_file: FrameFile) -> Recording:
    """Read one modality of a recording.

    Args:
        name: The recording's name.
        files: A video file or an array, or the image of each frame in order.
        modality: `RGB` or `DEPTH`. With None it is depth if the file says so or the values look like distances.
        frame_file: Where to store the pictures.
    """
    path = files[0]
    if (suffix := path.suffix.lower()) in sources.IMAGES:
        modality = modality or (DEPTH if suffix == ".xml" else None)
        return _recording(name, str(path.parent), "images", sources.image_frames(files), modality, frame_file)
    if suffix == ".mat":
        key, array = sources.matlab_array(path)
        modality = modality or (DEPTH if DEPTH in key.lower() else None)
        return _recording(name, str(path), "MATLAB", sources.array_frames(array, str(path)), modality, frame_file)
    if suffix == ".npy":
        return _recording(name, str(path), "array", sources.numpy_frames(path), modality, frame_file)
    return _recording(name, str(path), "video", sources.movie_frames(path, modality == DEPTH), modality, frame_file)


def video_from_arrays(
    name: str, arrays: Mapping[str | None, np.ndarray], skeleton: Recording | None, frame_file: FrameFile
) -> Recording:
    """Make a recording from arrays of frames × height × width (× colours), by modality or under None if unknown."""
    place = f'Recording "{name}"'
    frames = {modality: sources.array_frames(np.asarray(array), place) for modality, array in arrays.items()}
    videos = [_recording(name, place, "array", frames[modality], modality, frame_file) for modality in frames]
    return join_modalities(videos, skeleton)


def join_modalities(videos: Sequence[Recording], skeleton: Recording | None) -> Recording:
    """Join a recording's videos and its skeleton. Each is aligned to the frames of the first video."""
    first = videos[0]
    footage: dict[str, Footage] = {}
    for video in videos:
        footage |= {modality: pictures.take(_align(first, video)) for modality, pictures in video.footage.items()}
    rows = None if skeleton is None else _align(first, skeleton)
    subjects, notes = (skeleton.subjects, skeleton.notes) if skeleton else ((), ())
    return replace(first, footage=footage, skeleton=skeleton, skeleton_rows=rows, subjects=subjects, notes=notes)


def _recording(
    name: str, place: str, format: str, frames: Iterator[sources.Frame], modality: str | None, frame_file: FrameFile
) -> Recording:
    """Scale the frames down and store them one at a time. Only their thumbnails stay in memory."""
    if (first := next(frames, None)) is None:
        raise UserError(f"{place} has no frames. Leave it out.")
    height, width = first.size or first.pixels.shape[:2]
    if min(height, width) < _MIN_SIDE:
        remedy = f"Give pictures of {_MIN_SIDE} pixels a side or more."
        raise UserError(f"{place} is too small: {width} × {height}. {remedy}")
    modality = modality or (DEPTH if _looks_like_depth(first.pixels) else RGB)
    is_depth = modality == DEPTH
    numbers: list[int | None] = []
    times: list[float | None] = []

    def pixels() -> Iterator[np.ndarray]:
        for frame in chain([first], frames):
            if frame.pixels.shape[:2] != first.pixels.shape[:2]:
                raise UserError(f"{place}: frame {frame.number or len(numbers)} changes size. Give all one size.")
            numbers.append(frame.number)
            times.append(frame.time)
            yield frame.pixels

    offsets, thumbnails = [], []
    for picture in depth_pictures(pixels()) if is_depth else grey_pictures(pixels()):
        offsets.append(frame_file.append(picture, is_depth))
        thumbnails.append(resized(picture, THUMBNAIL))
    return Recording(
        name,
        np.arange(len(offsets)) if None in numbers else np.array(numbers),
        {PICTURE.name: np.reshape(thumbnails, (len(offsets), 1, -1))},
        {PICTURE.name: ("0",)},
        times=None if None in times else np.array(times),
        place=place,
        format=format,
        footage={modality: Footage(place, (height, width), picture.shape, is_depth, frame_file, np.array(offsets))},
    )


def _looks_like_depth(pixels: np.ndarray) -> bool:
    """Tell whether a frame is one channel of more than 8 bits, and if floats, is in metres or millimetres."""
    if pixels.shape[2:] not in ((), (1,)) or pixels.dtype.itemsize == 1:
        return False
    largest = np.max(pixels, where=np.isfinite(pixels), initial=0)
    # Grey levels go up to 1 or up to 255.
    return bool(pixels.dtype.kind != "f" or 1.001 < largest < 20 or largest > 255.5)


def _align(first: Recording, other: Recording) -> np.ndarray:
    """Find the latest row of `other` at each row of `first`, by time if both have it, else by frame number."""
    if len(other) == len(first):
        return np.arange(len(first))
    if first.times is not None and other.times is not None:
        unit, clock, other_clock = "seconds", first.times - first.times[0], other.times - other.times[0]
    else:
        unit, clock, other_clock = "frames", first.frames, other.frames
    shorter, longer = np.sort([np.ptp(clock), np.ptp(other_clock)]) + 3 * usual_step(clock)
    if longer > _MAX_LENGTH_RATIO * shorter or other_clock[0] > clock[-1] or clock[0] > other_clock[-1]:
        raise UserError(
            f"{first.place} covers {unit} {clock[0]:g} to {clock[-1]:g}, and {other.place} {other_clock[0]:g} to "
            f"{other_clock[-1]:g}. Give the modalities of one recording the same frames, or times."
        )
    return (np.searchsorted(other_clock, clock + 0.25 * usual_step(clock)) - 1).clip(0)
