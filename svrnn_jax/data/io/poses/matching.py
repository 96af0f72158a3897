"""Following anonymous individuals from frame to frame."""

from itertools import pairwise

import numpy as np
from jaxtyping import Float, Int

from svrnn_jax.data.missing import nanmean

_FORGOTTEN = 30
"""After this many frames unseen, an individual's place may go to a newcomer."""
_REACH = 2.5
"""How far an individual can have moved, in its own radii, plus a tenth of that for each frame unseen."""


def match_individuals(
    time: Int[np.ndarray, "rows"], points: Float[np.ndarray, "rows joints axes"]
) -> Int[np.ndarray, "rows"]:
    """A slot for each row, or -1 if it has no joints. `time` counts frames. Only earlier frames are used."""
    slots = np.full(len(time), -1)
    there = np.flatnonzero(np.isfinite(points[..., 0]).any(axis=1))
    there = there[np.argsort(time[there], kind="stable")]
    edges = np.flatnonzero(np.diff(time[there], prepend=-1, append=-1))
    poses, last_seen, sizes = np.zeros((0, *points.shape[1:])), np.zeros(0, int), np.zeros(0)
    centres = nanmean(points, 1)
    radii = np.sqrt(nanmean(np.square(points - centres[:, None]).sum(axis=-1), 1))
    for start, stop in pairwise(edges):
        rows, now = there[start:stop], time[there[start]]
        # From left to right, so that the file's order decides nothing.
        rows = rows[np.argsort(centres[rows, 0])]
        reach = _REACH * np.maximum(radii[rows, None], sizes) * (1 + 0.1 * (now - last_seen).clip(max=_FORGOTTEN))
        alone = len(rows) == len(poses) == 1
        chosen = np.zeros(1, int) if alone else _nearest(points[rows], poses, reach)
        for index in np.flatnonzero(chosen < 0):
            free = [slot for slot in np.flatnonzero(now - last_seen > _FORGOTTEN) if slot not in chosen]
            chosen[index] = free[0] if free else len(poses)
            if not free:
                poses, last_seen, sizes = np.r_[poses, points[rows[index], None]], np.r_[last_seen, 0], np.r_[sizes, 0]
        slots[rows], poses[chosen], last_seen[chosen] = chosen, points[rows], now
        sizes[chosen] = np.maximum(0.9 * sizes[chosen], radii[rows])
    return slots


def _nearest(found: np.ndarray, known: np.ndarray, reach: np.ndarray) -> Int[np.ndarray, "found"]:
    """The assignment with the least total distance, and -1 for a pose that is within reach of none."""
    # Imported late, because it is slow to load and most files name their individuals.
    from scipy.optimize import linear_sum_assignment

    apart = nanmean(np.linalg.norm(found[:, None] - known, axis=-1), -1)
    if np.isnan(apart).any():
        apart = np.where(
            np.isnan(apart), np.linalg.norm(nanmean(found, 1)[:, None] - nanmean(known, 1), axis=-1), apart
        )
    # A lone point has no size, and so no limit.
    near = (apart <= reach) | (reach == 0)
    rows, slots = linear_sum_assignment(np.where(near, apart, 2 * apart.max(initial=0) * len(found) + 1))
    chosen = np.full(len(found), -1)
    chosen[rows] = np.where(near[rows, slots], slots, -1)
    return chosen
