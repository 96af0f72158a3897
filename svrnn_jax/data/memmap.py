"""Values beyond a fixed amount wait in memory-mapped files, so that the data may be larger than memory."""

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
"""Bytes, for each shelf."""
_SECTION = 2**30
"""Many arrays share one mapping of this size, because each mapping holds a file open."""


class Spiller:
    """For the recordings of one stage. Its files are gone with the last array in them."""

    def __init__(self) -> None:
        self._taken, self._lock = 0, threading.Lock()
        self._section: tuple[BinaryIO, mmap.mmap] | None = None

    def __call__[R: Recording](self, recording: R) -> R:
        return replace(recording, values={name: self._kept(own) for name, own in recording.values.items()})

    def _kept(self, array: np.ndarray) -> np.ndarray:
        with self._lock, naming_full_disk(cache_dir()):
            self._taken += array.nbytes
            # What is on a shelf already is read-only.
            if self._taken <= IN_MEMORY or not array.flags.writeable or not array.size:
                return array
            if not self._section or self._section[0].tell() + array.nbytes > len(self._section[1]):
                self._section = _mapped(max(array.nbytes, _SECTION))
            (file, mapping), start = self._section, self._section[0].tell()
            # Written, not assigned through the mapping, so that a full disk is an error and no crash.
            file.write(np.ascontiguousarray(array).data)
            file.seek(-array.nbytes % 64, 1)
            file.flush()
            return np.ndarray(array.shape, array.dtype, mapping, start)


def spill_to_disk[R: Recording](recordings: Iterable[R]) -> list[R]:
    """Give it a generator, so that the recordings are never all in memory."""
    return list(map(Spiller(), recordings))


def concatenate_blocks(blocks: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """One float32 array of these blocks, which is mapped if it is large."""
    if 4 * math.prod(shape) <= IN_MEMORY:
        return np.concatenate(list(blocks), dtype=np.float32)
    file, mapping = _mapped(4 * math.prod(shape))
    with naming_full_disk(cache_dir()):
        for block in blocks:
            file.write(np.ascontiguousarray(block, np.float32).data)
        file.flush()
    return np.ndarray(shape, np.float32, mapping)


def _mapped(size: int) -> tuple[BinaryIO, mmap.mmap]:
    file = nameless_file()
    file.truncate(size)
    return file, mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
