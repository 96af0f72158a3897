"""The frames of a video file, a folder of images or an array, one at a time."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from svrnn_jax.data.io.poses.arrays import load_arrays
from svrnn_jax.data.limits import MOST_PIXELS, check_picture, check_unpacked
from svrnn_jax.errors import UserError

HEIGHT = 120
"""A picture's shorter side is scaled to this, unless its longer one would then exceed `WIDTH`."""
WIDTH = 480
MOVIES = (
    *(".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv", ".mts", ".m2ts", ".ts", ".flv"),
    *(".ogv", ".3gp", ".gif", ".mxf", ".y4m", ".h264", ".hevc", ".mjpeg", ".asf", ".dv", ".vob", ".nut"),
)
IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp", ".xml")
_LEAST_ARRIVED = 0.9


class Still(NamedTuple):
    """One frame: height × width, with a last axis of colours if it has any."""

    pixels: np.ndarray
    number: int | None = None
    time: float | None = None
    size: tuple[int, int] | None = None
    """As recorded, if the pixels are already fewer."""


def working_size(height: int, width: int) -> tuple[int, int]:
    scale = min(HEIGHT / min(height, width), WIDTH / max(height, width))
    return max(round(height * scale), 1), max(round(width * scale), 1)


def movie_frames(path: Path, depth: bool) -> Iterator[Still]:
    """Upright, and already small unless they may be depth, whose holes must not be blurred."""
    import av

    count, claimed, start, time = 0, 0.0, None, 0.0
    try:
        # A file object, so that FFmpeg takes no name for an address and opens nothing that a playlist names.
        with path.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
            stream = container.streams.video[0]
            if stream.codec_context is None:
                raise ValueError
            check_picture(str(path), stream.codec_context.height, stream.codec_context.width)
            stream.codec_context.options = {"max_pixels": str(MOST_PIXELS)}
            stream.codec_context.thread_type, scaler = "AUTO", av.video.reformatter.VideoReformatter()
            gap = 1 / float(stream.average_rate or stream.guessed_rate or 25)
            claimed = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0.0
            claimed = max(claimed, stream.frames * gap) if container.format.name == "avi" else claimed
            for frame in container.decode(stream):
                if frame.is_corrupt:
                    raise ValueError
                wide = frame.format.name.startswith("gray") and frame.format.components[0].bits > 8
                size, turns = (frame.height, frame.width), round(frame.rotation / 90)
                height, width = size if wide or depth else min(size, working_size(*size))
                grey = scaler.reformat(frame, width, height, "gray16le" if wide else "gray", interpolation="AREA")
                start = frame.time if start is None else start
                stamp = -1.0 if frame.time is None or start is None else frame.time - start
                time = stamp if stamp > time else (time + gap) * bool(count)
                yield Still(np.rot90(grey.to_ndarray(), turns), count, time, (size[1], size[0]) if turns % 2 else size)
                count += 1
    except (av.FFmpegError, IndexError, ValueError) as error:
        where = f"is damaged at frame {count}" if count else "is damaged, or is not a video"
        raise UserError(f"{path} {where}. Copy or export it again, or leave it out.") from error
    if count and time + 3 * gap < _LEAST_ARRIVED * claimed - 0.2:
        raise UserError(f"{path} is cut short, at {time:.1f} of {claimed:.1f} s. Copy it again, or leave it out.")


def image_frames(files: Sequence[Path]) -> Iterator[Still]:
    """`files` are in order. The number in a name is its frame's, or its time if it has decimals."""
    marks = [numbered(path)[1] for path in files]
    values = np.array([float(mark) for mark in marks])
    if (np.diff(values) <= 0).any():
        first = int(np.flatnonzero(np.diff(values) <= 0)[0])
        raise UserError(f"{files[first]} and {files[first + 1].name} are the same frame. Remove one.")
    timed = any("." in mark for mark in marks)
    for path, mark, value in zip(files, marks, values, strict=True):
        pixels = _opencv_matrix(path) if path.suffix.lower() == ".xml" else _image(path)
        yield Still(pixels, None, value - values[0]) if timed else Still(pixels, int(mark) if len(mark) < 10 else None)


def numbered(path: Path) -> tuple[str, str]:
    """A file's name without its last number, and that number."""
    match = re.fullmatch(r"(.*?)(\d{9,}\.\d+|\d+)(\D*)", path.stem)
    return (match[1] + match[3], match[2]) if match else (path.stem, "")


def is_video_array(array: np.ndarray) -> bool:
    """Whether its shape is that of pictures, and not of joints or features."""
    pictures = array.ndim == 3 or (array.ndim == 4 and array.shape[-1] in (1, 3, 4))
    whole = array.dtype in (np.uint8, np.uint16)
    return pictures and min(array.shape[1:3]) > (4 if whole else 20)


def array_frames(array: np.ndarray, place: str) -> Iterator[Still]:
    if array.dtype.kind not in "biuf" or not (array.ndim == 3 or (array.ndim == 4 and array.shape[-1] in (1, 3, 4))):
        raise UserError(f"{place} is {array.dtype} and shaped {array.shape}. Give frames × height × width (× colours).")
    check_picture(place, *array.shape[1:3])
    return (Still(np.asarray(pixels)) for pixels in array)


def numpy_frames(path: Path) -> Iterator[Still]:
    """The file is mapped anew for each piece, because mapped pages that were read count as memory."""
    for start in range(0, len(numpy_array(path)), 64):
        yield from array_frames(numpy_array(path)[start : start + 64], str(path))


def numpy_array(path: Path) -> np.ndarray:
    return load_arrays(path).get("points", np.zeros(0))


def matlab_array(path: Path) -> tuple[str, np.ndarray]:
    """The name of its one array of height × width (× colours) × frames, and that array with the frames first."""
    import h5py
    from scipy.io import loadmat, whosmat

    try:
        if h5py.is_hdf5(path):
            with h5py.File(path, "r") as file:
                arrays = {name: own for name, own in file.items() if isinstance(own, h5py.Dataset)}
                check_unpacked(str(path), sum(own.nbytes for own in arrays.values()))
                found = {name: own[()].T for name, own in arrays.items()}
        else:
            check_unpacked(str(path), sum(math.prod(map(int, shape)) for _, shape, _ in whosmat(path)))
            found = loadmat(path)
    except UserError:
        raise
    except Exception as error:  # A damaged file raises any of a dozen kinds.
        raise UserError(f"{path} is damaged. Copy it again, or leave it out.") from error
    videos = {name: own for name, own in found.items() if np.ndim(own) in (3, 4)}
    if len(videos) != 1:
        raise UserError(f"{path} has {len(videos)} arrays of height × width × frames. Save exactly one in each file.")
    [(name, array)] = videos.items()
    return name, np.moveaxis(array, -1, 0)


def _image(path: Path) -> np.ndarray:
    from PIL import Image, ImageOps

    def decoded() -> np.ndarray:
        with Image.open(path) as image:
            check_picture(str(path), image.height, image.width)
            image.draft("L", (4 * HEIGHT, 4 * HEIGHT))
            upright = ImageOps.exif_transpose(image)
            return np.asarray(upright if upright.mode.startswith(("I", "F")) else upright.convert("L"))

    try:
        return _or_damaged(path, decoded, (OSError, SyntaxError, ValueError))
    except Image.DecompressionBombError as error:
        raise UserError(f"{path} has more pixels than the limit of {MOST_PIXELS:,}. Scale it down.") from error


def _opencv_matrix(path: Path) -> np.ndarray:
    def decoded() -> np.ndarray:
        [node] = ElementTree.parse(path).iterfind(".//data/..")
        shape = [int(node.findtext(one) or node.findtext(other) or size) for one, other, size in _SIDES]
        return np.array(node.findtext("data", "").split(), np.float32).reshape(shape)

    return _or_damaged(path, decoded, (ElementTree.ParseError, ValueError))


_SIDES = (("rows", "height", 240), ("cols", "width", 320))
"""OpenCV's names for a matrix and for an image, and a Kinect's size."""


def _or_damaged(path: Path, decode: Callable[[], np.ndarray], faults: tuple[type[Exception], ...]) -> np.ndarray:
    try:
        return decode()
    except faults as error:
        raise UserError(f"{path} is damaged, or is not a picture. Delete it to drop that frame.") from error
