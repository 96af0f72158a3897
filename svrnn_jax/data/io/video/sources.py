"""Decoding a video file, a series of images or an array, one frame at a time."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from svrnn_jax.data.io import as_user_error
from svrnn_jax.data.io.poses.arrays import load_arrays
from svrnn_jax.data.limits import MAX_PIXELS, check_picture, check_unpacked
from svrnn_jax.errors import UserError

_SHORT_SIDE, _MAX_LONG_SIDE = 120, 480
MOVIES = (
    *(".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv", ".mts", ".m2ts", ".ts", ".flv"),
    *(".ogv", ".3gp", ".gif", ".mxf", ".y4m", ".h264", ".hevc", ".mjpeg", ".asf", ".dv", ".vob", ".nut"),
)
IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp", ".xml")
_MIN_DECODED = 0.9
"""A video is cut short if less than this share of the duration in its header can be decoded."""


class Frame(NamedTuple):
    """Holds one decoded frame, whose pixels are height × width (× colours)."""

    pixels: np.ndarray
    number: int | None = None
    time: float | None = None
    """In seconds from the first frame."""
    size: tuple[int, int] | None = None
    """Height and width as recorded, if the pixels are already scaled down."""


def working_size(height: int, width: int) -> tuple[int, int]:
    """Compute the size that pictures are stored at: 120 pixels on the short side, but at most 480 on the long one."""
    scale = min(_SHORT_SIDE / min(height, width), _MAX_LONG_SIDE / max(height, width))
    return max(round(height * scale), 1), max(round(width * scale), 1)


def movie_frames(path: Path, is_depth: bool) -> Iterator[Frame]:
    """Decode a video file as upright grey frames.

    They are already scaled down, unless they are depth or have more than 8 bits: holes in depth must not be blurred.
    """
    import av

    count, time = 0, 0.0
    start = None
    try:
        # A file object, so that FFmpeg takes no name for an address and opens nothing that a playlist names.
        with path.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
            stream = container.streams.video[0]
            if stream.codec_context is None:
                raise ValueError
            check_picture(str(path), stream.codec_context.height, stream.codec_context.width)
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            stream.codec_context.thread_type = "AUTO"
            scaler = av.video.reformatter.VideoReformatter()
            period = 1 / float(stream.average_rate or stream.guessed_rate or 25)
            claimed = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0.0
            claimed = max(claimed, stream.frames * period) if container.format.name == "avi" else claimed
            for frame in container.decode(stream):
                if frame.is_corrupt:
                    raise ValueError
                is_16_bit = frame.format.name.startswith("gray") and frame.format.components[0].bits > 8
                size = (frame.height, frame.width)
                turns = round(frame.rotation / 90)
                height, width = size if is_16_bit or is_depth else min(size, working_size(*size))
                grey = scaler.reformat(frame, width, height, "gray16le" if is_16_bit else "gray", interpolation="AREA")
                start = frame.time if start is None else start
                stamp = -1.0 if frame.time is None or start is None else frame.time - start
                if count:
                    time = stamp if stamp > time else time + period
                yield Frame(np.rot90(grey.to_ndarray(), turns), count, time, (size[1], size[0]) if turns % 2 else size)
                count += 1
    except (av.FFmpegError, IndexError, ValueError) as error:
        problem = f"is damaged at frame {count}" if count else "is damaged, or is not a video"
        raise UserError(f"{path} {problem}. Copy or export it again, or leave it out.") from error
    if count and time + 3 * period < _MIN_DECODED * claimed - 0.2:
        raise UserError(f"{path} is cut short, at {time:.1f} of {claimed:.1f} s. Copy it again, or leave it out.")


def image_frames(files: Sequence[Path]) -> Iterator[Frame]:
    """Decode images that are in order. The number in a name is the frame's, or its time if it has decimals."""
    digits = [split_number(path)[1] for path in files]
    numbers = np.array([float(text) for text in digits])
    if repeats := np.flatnonzero(np.diff(numbers) <= 0).tolist():
        raise UserError(f"{files[repeats[0]]} and {files[repeats[0] + 1].name} are the same frame. Remove one.")
    are_times = any("." in text for text in digits)
    for path, text, time in zip(files, digits, numbers - numbers[0], strict=True):
        damaged = f"{path} is damaged, or is not a picture. Delete it to drop that frame."
        with as_user_error(damaged, OSError, SyntaxError, ValueError):
            pixels = _opencv_matrix(path) if path.suffix.lower() == ".xml" else _image(path)
        # Ten digits or more are a timestamp in an unknown unit, and not a frame number.
        yield Frame(pixels, time=time) if are_times else Frame(pixels, int(text) if len(text) < 10 else None)


def split_number(path: Path) -> tuple[str, str]:
    """Split a file's stem into the rest and its last number, which is "" if it has none."""
    match = re.fullmatch(r"(.*?)(\d{9,}\.\d+|\d+)(\D*)", path.stem)
    return (match[1] + match[3], match[2]) if match else (path.stem, "")


def is_video_array(array: np.ndarray) -> bool:
    """Tell whether an array is shaped like pictures, and not like joints or features."""
    return _has_video_axes(array) and min(array.shape[1:3]) > (4 if array.dtype in (np.uint8, np.uint16) else 20)


def array_frames(array: np.ndarray, place: str) -> Iterator[Frame]:
    """Yield the frames of an array of frames × height × width (× colours). `place` names it in messages."""
    if array.dtype.kind not in "biuf" or not _has_video_axes(array):
        raise UserError(f"{place} is {array.dtype} and shaped {array.shape}. Give frames × height × width (× colours).")
    check_picture(place, *array.shape[1:3])
    return (Frame(np.asarray(pixels)) for pixels in array)


def numpy_frames(path: Path) -> Iterator[Frame]:
    """Yield the frames of a `.npy` file. It is mapped anew every 64 frames, because pages once read count as memory."""
    for start in range(0, len(numpy_array(path)), 64):
        yield from array_frames(numpy_array(path)[start : start + 64], str(path))


def numpy_array(path: Path) -> np.ndarray:
    """Map the array of a `.npy` file without reading it."""
    return load_arrays(path).get("points", np.zeros(0))


def matlab_array(path: Path) -> tuple[str, np.ndarray]:
    """Load a `.mat` file's one array of height × width (× colours) × frames. Return its name, and it frames first."""
    import h5py
    from scipy.io import loadmat, whosmat

    # A damaged file raises any of a dozen exceptions.
    with as_user_error(f"{path} is damaged. Copy it again, or leave it out.", Exception):
        if h5py.is_hdf5(path):
            with h5py.File(path, "r") as file:
                datasets = {name: member for name, member in file.items() if isinstance(member, h5py.Dataset)}
                check_unpacked(str(path), sum(dataset.nbytes for dataset in datasets.values()))
                arrays = {name: dataset[()].T for name, dataset in datasets.items()}
        else:
            check_unpacked(str(path), sum(math.prod(map(int, shape)) for _, shape, _ in whosmat(path)))
            arrays = loadmat(path)
    videos = {name: array for name, array in arrays.items() if np.ndim(array) in (3, 4)}
    if len(videos) != 1:
        raise UserError(f"{path} has {len(videos)} arrays of height × width × frames. Save exactly one in each file.")
    [(name, array)] = videos.items()
    return name, np.moveaxis(array, -1, 0)


def _has_video_axes(array: np.ndarray) -> bool:
    return array.ndim == 3 or (array.ndim == 4 and array.shape[-1] in (1, 3, 4))


def _image(path: Path) -> np.ndarray:
    """Decode an image, upright and grey. One of more than 8 bits keeps its values."""
    from PIL import Image, ImageOps

    too_large = f"{path} has more pixels than the limit of {MAX_PIXELS:,}. Scale it down."
    with as_user_error(too_large, Image.DecompressionBombError), Image.open(path) as image:
        check_picture(str(path), image.height, image.width)
        image.draft("L", (4 * _SHORT_SIDE, 4 * _SHORT_SIDE))
        upright = ImageOps.exif_transpose(image)
        return np.asarray(upright if upright.mode.startswith(("I", "F")) else upright.convert("L"))


def _opencv_matrix(path: Path) -> np.ndarray:
    """Decode a matrix or an image in OpenCV's XML. Without a size, it has a Kinect's."""
    [node] = ElementTree.parse(path).iterfind(".//data/..")
    height = int(node.findtext("rows") or node.findtext("height") or 240)
    width = int(node.findtext("cols") or node.findtext("width") or 320)
    return np.array(node.findtext("data", "").split(), np.float32).reshape(height, width)
