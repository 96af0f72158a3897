"""Keep values in memory-mapped files once there are many, so that the data may be larger than memory."""

import math
import mmap
import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from svrnn_jax.data.recording import Recording
from svrnn_jax.storage import cache_dir, nameless_file, naming_full_disk

IN_MEMORY = 128 * 2**20
"""The bytes that one `Spiller`, or one concatenated array, may keep in memory."""
_FILE_BYTES = 2**30
"""Many arrays share one mapping of this size, because each mapping holds a file open."""


class Spiller:
    """A thread-safe function of recordings, which moves their values to disk once it has been given `IN_MEMORY` bytes.

    Its files are deleted with the last array in them.
    """

    def __init__(self) -> None:
        self._bytes = 0
        self._lock = threading.Lock()
        self._current: tuple[BinaryIO, mmap.mmap] | None = None

    def __call__(self, recording: Recording) -> Recording:
        """Return the recording, with its values on disk if the memory allowed is used up."""
        return replace(recording, values={name: self._spill(values) for name, values in recording.values.items()})

    def _spill(self, array: np.ndarray) -> np.ndarray:
        with self._lock, naming_full_disk(cache_dir()):
            self._bytes += array.nbytes
            # An array that is on disk already is read-only.
            if self._bytes <= IN_MEMORY or not array.flags.writeable or not array.size:
                return array
            if not self._current or self._current[0].tell() + array.nbytes > len(self._current[1]):
                self._current = _mapped_file(max(array.nbytes, _FILE_BYTES))
            file, mapping = self._current
            offset = file.tell()
            # Written, not assigned through the mapping, so that a full disk is an error and no crash.
            file.write(np.ascontiguousarray(array).data)
            file.seek(-array.nbytes % 64, 1)  # Aligns the next array.
            file.flush()
            return np.ndarray(array.shape, array.dtype, mapping, offset)


def spill_to_disk(recordings: Iterable[Recording]) -> list[Recording]:
    """Collect recordings through one `Spiller`. Pass a generator, so that they are never all in memory."""
    return list(map(Spiller(), recordings))


def concatenate_blocks(blocks: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Join arrays along their first axis into a float32 array of this `shape`, which is on disk if it is large."""
    if (size := 4 * math.prod(shape)) <= IN_MEMORY:
        return np.concatenate(list(blocks), dtype=np.float32)
    file, mapping = _mapped_file(size)
    with naming_full_disk(cache_dir()):
        file.writelines(np.ascontiguousarray(block, np.float32).data for block in blocks)
        file.flush()
    return np.ndarray(shape, np.float32, mapping)


def _mapped_file(size: int) -> tuple[BinaryIO, mmap.mmap]:
    """Open a temporary file of `size` bytes to write to, and a read-only mapping of it."""
    file = nameless_file()
    file.truncate(size)
    return file, mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
