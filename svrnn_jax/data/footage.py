"""The pictures of a video. They are kept on disk, so that memory does not grow with their number."""

import os
import threading
import weakref
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from svrnn_jax.storage import nameless_file

RGB, DEPTH, SKELETON = "rgb", "depth", "skeleton"
"""The modalities that a recording of video may have."""
THUMBNAIL = (6, 8)
"""The height and width of the thumbnails that are a video's `Recording.values`."""
_GREY_LEVELS = 255
_DEPTH_LEVELS = 2048


class FrameFile:
    """Stores pictures end to end in a temporary file: grey as uint8, and depth as int16. Threads may share it.

    The file is read and not mapped, because mapped pages count as memory.
    """

    def __init__(self) -> None:
        self._file = nameless_file()
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append(self, picture: Float[np.ndarray, "height width"], is_depth: bool) -> int:
        """Round a picture to integers, store it, and return its offset in bytes."""
        if is_depth:
            pixels = np.rint(picture * _DEPTH_LEVELS).clip(-32767, 32767).astype(np.int16)
        else:
            pixels = np.rint(picture * _GREY_LEVELS).clip(0, 255).astype(np.uint8)
        with self._lock:
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(pixels.tobytes())
        return offset

    def read(self, offsets: np.ndarray, shape: tuple[int, int], is_depth: bool) -> np.ndarray:
        """Load the pictures at these offsets, as float32 and shaped offsets × height × width."""
        pictures = np.empty((len(offsets), *shape), np.int16 if is_depth else np.uint8)
        with self._lock:
            for offset, picture in zip(offsets.tolist(), pictures, strict=True):
                self._file.seek(offset)
                self._file.readinto(picture.data)
        return pictures * np.float32(1 / (_DEPTH_LEVELS if is_depth else _GREY_LEVELS))


@dataclass(frozen=True)
class Footage:
    """Gives the scaled-down, one-channel pictures of one modality. `footage[rows]` reads them from disk."""

    place: str
    """The file or folder, for messages."""
    size: tuple[int, int]
    """Height and width as recorded."""
    shape: tuple[int, int]
    """Height and width as stored."""
    is_depth: bool
    frame_file: FrameFile
    offsets: Int[np.ndarray, "time"]

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: np.ndarray) -> Float[np.ndarray, "rows height width"]:
        return self.frame_file.read(self.offsets[rows], self.shape, self.is_depth)

    def take(self, rows: slice | np.ndarray) -> Self:
        """Select frames without reading them."""
        return replace(self, offsets=self.offsets[rows])
