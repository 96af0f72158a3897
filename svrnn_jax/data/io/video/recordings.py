"""From frames to a `Recording`, and from the films and skeleton of one recording to one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from svrnn_jax.data.footage import DEPTH, RGB, THUMBNAIL, Footage, FrameFile, stored
from svrnn_jax.data.io.video import sources
from svrnn_jax.data.io.video.pictures import depth_pictures, grey_pictures, resized
from svrnn_jax.data.io.video.sources import Still
from svrnn_jax.data.recording import PICTURE, Recording, usual_step
from svrnn_jax.errors import UserError

SMALLEST = 20
"""Pixels on a side."""
_SAME_LENGTH = 1.25


def read_video(name: str, files: Sequence[Path], modality: str | None, frame_file: FrameFile) -> Recording:
    """From one file, or from one for each frame. Without a `modality`, 16 bits or a name with "depth" mean depth."""
    path, suffix = files[0], files[0].suffix.lower()
    if suffix in sources.IMAGES:
        modality = modality or (DEPTH if suffix == ".xml" else None)
        return video_recording(name, str(path.parent), "images", sources.image_frames(files), modality, frame_file)
    if suffix == ".mat":
        key, array = sources.matlab_array(path)
        modality = modality or (DEPTH if DEPTH in key.lower() else None)
        return video_recording(name, str(path), "MATLAB", sources.array_frames(array, str(path)), modality, frame_file)
    if suffix == ".npy":
        return video_recording(name, str(path), "array", sources.numpy_frames(path), modality, frame_file)
    return video_recording(
        name, str(path), "video", sources.movie_frames(path, modality == DEPTH), modality, frame_file
    )


def video_recording(
    name: str, place: str, format: str, stills: Iterator[Still], modality: str | None, frame_file: FrameFile
) -> Recording:
    first = next(stills, None)
    if first is None:
        raise UserError(f"{place} has no frames. Leave it out.")
    height, width = first.size or first.pixels.shape[:2]
    if min(height, width) < SMALLEST:
        raise UserError(f"{place} is too small: {width} × {height}. Give pictures of {SMALLEST} pixels a side or more.")
    modality = modality or (DEPTH if _looks_like_depth(first.pixels) else RGB)
    numbers: list[int | None] = []
    times: list[float | None] = []

    def pixels() -> Iterator[np.ndarray]:
        for still in chain([first], stills):
            if still.pixels.shape[:2] != first.pixels.shape[:2]:
                raise UserError(f"{place}: frame {still.number or len(numbers)} changes size. Give all one size.")
            numbers.append(still.number)
            times.append(still.time)
            yield still.pixels

    offsets, thumbnails, is_depth = [], [], modality == DEPTH
    for picture in (depth_pictures if is_depth else grey_pictures)(pixels()):
        offsets.append(frame_file.append(stored(picture, is_depth)))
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


def join_modalities(films: Sequence[Recording], skeleton: Recording | None) -> Recording:
    """One recording from its modalities."""
    first = films[0]
    footage = {name: own.take(_aligned(first, one)) for one in films for name, own in one.footage.items()}
    rows = None if skeleton is None else _aligned(first, skeleton)
    subjects, notes = (skeleton.subjects, skeleton.notes) if skeleton else ((), ())
    return replace(first, footage=footage, skeleton=skeleton, skeleton_rows=rows, subjects=subjects, notes=notes)


def video_from_arrays(
    name: str, arrays: Mapping[str | None, np.ndarray], skeleton: Recording | None, frame_file: FrameFile
) -> Recording:
    """`arrays` are by modality, or under None if that is not known."""
    place = f'Recording "{name}"'
    stills = {modality: sources.array_frames(np.asarray(array), place) for modality, array in arrays.items()}
    return join_modalities(
        [video_recording(name, place, "array", own, modality, frame_file) for modality, own in stills.items()], skeleton
    )


def _looks_like_depth(pixels: np.ndarray) -> bool:
    """One channel, of more than 8 bits, and not shares of white."""
    return pixels.shape[2:] in ((), (1,)) and pixels.dtype.itemsize > 1 and (pixels.dtype.kind != "f" or _far(pixels))


def _far(pixels: np.ndarray) -> bool:
    """Metres or millimetres, as against grey levels up to 1 or up to 255."""
    top = np.max(pixels, where=np.isfinite(pixels), initial=0)
    return bool(1.001 < top < 20 or top > 255.5)


def _aligned(first: Recording, other: Recording) -> np.ndarray:
    """The other's latest row at each of the first's."""
    if len(other) == len(first):
        return np.arange(len(first))
    timed = first.times is not None and other.times is not None
    ours, theirs = (_clock(one, timed) for one in (first, other))
    spans = sorted(np.ptp(clock) + 3 * usual_step(ours) for clock in (ours, theirs))
    if spans[1] > _SAME_LENGTH * spans[0] or theirs[0] > ours[-1] or ours[0] > theirs[-1]:
        unit = "seconds" if timed else "frames"
        raise UserError(
            f"{first.place} covers {unit} {ours[0]:g} to {ours[-1]:g}, and {other.place} {theirs[0]:g} to "
            f"{theirs[-1]:g}. Give the modalities of one recording the same frames, or times."
        )
    return (np.searchsorted(theirs, ours + 0.25 * usual_step(ours)) - 1).clip(0)


def _clock(reading: Recording, timed: bool) -> np.ndarray:
    return reading.times - reading.times[0] if timed and reading.times is not None else reading.frames
