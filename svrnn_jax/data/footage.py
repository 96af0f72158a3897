"""A recording of video. Its pictures wait on disk, so that memory does not grow with their number."""

import threading
import weakref
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int

from svrnn_jax.storage import nameless_file

RGB, DEPTH, SKELETON = "rgb", "depth", "skeleton"
THUMBNAIL = (6, 8)


class FrameFile:
    """Pictures end to end in a file. They are read, not mapped, so that they never count as memory."""

    def __init__(self) -> None:
        self._file, self._lock = nameless_file(), threading.Lock()
        weakref.finalize(self, self._file.close)

    def append(self, picture: np.ndarray) -> int:
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.write(picture.tobytes())
        return offset

    def read(self, offsets: np.ndarray, pictures: np.ndarray) -> None:
        with self._lock:
            for offset, picture in zip(offsets.tolist(), pictures, strict=True):
                self._file.seek(offset)
                self._file.readinto(picture.data)


@dataclass(frozen=True)
class Footage:
    """The small grey pictures of one modality. Indexing it with rows reads them."""

    place: str
    size: tuple[int, int]
    """Height and width as recorded."""
    shape: tuple[int, int]
    is_depth: bool
    frame_file: FrameFile
    offsets: Int[np.ndarray, "time"]

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: np.ndarray) -> Float[np.ndarray, "rows height width"]:
        pictures = np.empty((len(rows), *self.shape), np.int16 if self.is_depth else np.uint8)
        self.frame_file.read(self.offsets[rows], pictures)
        return pictures * np.float32(1 / _LEVELS[self.is_depth])

    def take(self, rows: slice | np.ndarray) -> "Footage":
        return replace(self, offsets=self.offsets[rows])


_LEVELS = {False: 255, True: 2048}


def stored(picture: np.ndarray, is_depth: bool) -> np.ndarray:
    """As a `Footage` keeps it."""
    levels = np.rint(picture * _LEVELS[is_depth])
    return levels.clip(-32767, 32767).astype(np.int16) if is_depth else levels.clip(0, 255).astype(np.uint8)
