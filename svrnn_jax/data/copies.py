"""Which files are versions of one recording, by their names and by their contents."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int

from svrnn_jax.data.missing import nanmean, nanmedian
from svrnn_jax.data.names import folded
from svrnn_jax.data.recording import Recording

_EXTENSION = r"\.(mp4|avi|mov|mkv|mpe?g|m4v|wmv|webm|mts|wav|csv|tsv|txt|npy|npz|bvh|h5|slp|mat|skeleton|eaf|xlsx)"
_SUFFIX = re.compile(
    rf"(dlc_.*|deepcut_.*|\.predictions.*|\.analysis|{_EXTENSION}|[ _.-]+(filtered|smoothed|smooth|raw|interpolated"
    r"|cleaned|clean|copy|reencoded?|keypoints|landmarks|labels|labell?ed|annotations|events))+$"
)
_COPY_TOLERANCE = 0.1
"""Copies differ by less than this share of their own movement."""
_COMPARED_NEIGHBOURS = 8


def stem(name: str) -> str:
    """Put a name in lower case, without a video's extension or what a tracker or a filter appended."""
    name = folded(name).strip().replace("\\", "/")
    return _SUFFIX.sub("", name).rstrip("_") or name


def related_groups(recordings: Sequence[Recording], by_subject: bool) -> Int[np.ndarray, "recordings"]:
    """Number the groups that a split must keep together: copies and, with `by_subject`, a subject's recordings."""
    # Imported late, because prediction never needs them.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pairs = list(_pairs_of_copies(recordings))
    if by_subject:
        first_of: dict[str, int] = {}
        for index, recording in enumerate(recordings):
            pairs += [(first_of.setdefault(subject, index), index) for subject in recording.subjects]
    ends = np.array(pairs, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(pairs)), tuple(ends)), (len(recordings), len(recordings)))
    return connected_components(graph, directed=False)[1]


def _pairs_of_copies(recordings: Sequence[Recording]) -> Iterator[tuple[int, int]]:
    """Yield the indices of files with one `stem`, or with nearly the same values."""
    first_of: dict[str, int] = {}
    samples_by_shape = defaultdict(list)
    for index, recording in enumerate(recordings):
        yield first_of.setdefault(stem(recording.name), index), index
        values = next(iter(recording.values.values()))
        samples_by_shape[values.shape].append((index, values[:: math.ceil(len(values) / 64)]))
    for samples in samples_by_shape.values():
        # Copies have nearly one median, so only neighbours in this order need comparing.
        samples.sort(key=lambda item: np.nan_to_num(nanmedian(item[1])))
        for rank, (index, sample) in enumerate(samples[:-1], 1):
            tolerance = _COPY_TOLERANCE * nanmean(np.abs(sample - nanmean(sample, 0)))
            for other_index, other_sample in samples[rank : rank + _COMPARED_NEIGHBOURS]:
                # The median forgives a filter's corrections, and the mean is not fooled by a shared background.
                gaps = np.abs(sample - other_sample)
                if nanmedian(gaps) < tolerance and nanmean(gaps) < 4 * tolerance:
                    yield index, other_index
