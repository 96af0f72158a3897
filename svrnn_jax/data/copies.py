"""Which files are versions of one recording, by their names and by their contents."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from svrnn_jax.data.missing import nanmean, nanmedian
from svrnn_jax.data.names import folded
from svrnn_jax.data.recording import Recording

_EXTENSION = r"\.(mp4|avi|mov|mkv|mpe?g|m4v|wmv|webm|mts|wav|csv|tsv|txt|npy|npz|bvh|h5|slp|mat|skeleton|eaf|xlsx)"
_SUFFIX = re.compile(
    rf"(dlc_.*|deepcut_.*|\.predictions.*|\.analysis|{_EXTENSION}|[ _.-]+(filtered|smoothed|smooth|raw|interpolated"
    r"|cleaned|clean|copy|reencoded?|keypoints|landmarks|labels|labell?ed|annotations|events))+$"
)
_ALIKE = 0.1
"""Copies differ by less than this share of their own movement."""
_NEIGHBOURS = 8


def stem(name: str) -> str:
    """A name in lower case, without a video's extension or what a tracker or a filter appended."""
    name = folded(name).strip().replace("\\", "/")
    return _SUFFIX.sub("", name).rstrip("_") or name


def related_groups(readings: Sequence[Recording], by_subject: bool) -> np.ndarray:
    """A group for each reading, which it shares with its copies and perhaps with its subjects' other readings."""
    # Imported late, because prediction never needs them.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first: dict[str, int] = {}
    same = [(first.setdefault(name, index), index) for index, one in enumerate(readings) for name in one.subjects]
    ends = np.array([*_copy_pairs(readings), *same * by_subject], int).reshape(-1, 2).T
    return connected_components(coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(readings),) * 2), False)[1]


def _copy_pairs(readings: Sequence[Recording]) -> Iterator[tuple[int, int]]:
    """Indices of files with one `stem`, or with nearly the same values."""
    first: dict[str, int] = {}
    shapes = defaultdict(list)
    for index, reading in enumerate(readings):
        if first.setdefault(stem(reading.name), index) != index:
            yield first[stem(reading.name)], index
        values = next(iter(reading.values.values()))
        shapes[values.shape].append((index, values[:: -(-len(values) // 64)]))
    for alike in shapes.values():
        alike.sort(key=lambda one: np.nan_to_num(nanmedian(one[1])))
        for place, (index, sample) in enumerate(alike[:-1]):
            movement = nanmean(np.abs(sample - nanmean(sample, 0)))
            for other, compared in alike[place + 1 : place + 1 + _NEIGHBOURS]:
                # The median forgives a filter's corrections, and the mean is not fooled by a shared background.
                gaps = np.abs(sample - compared)
                if nanmedian(gaps) < _ALIKE * movement and nanmean(gaps) < 4 * _ALIKE * movement:
                    yield index, other
