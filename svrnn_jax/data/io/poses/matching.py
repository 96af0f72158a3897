"""Following anonymous individuals from frame to frame."""

from itertools import pairwise

import numpy as np
from jaxtyping import Float, Int

from svrnn_jax.data.missing import nanmean

_MAX_UNSEEN = 30
"""After this many frames unseen, an individual's track may go to a newcomer."""
_REACH = 2.5
"""How far an individual can have moved, in its radii, plus a tenth of that for each frame unseen."""


def match_individuals(
    steps: Int[np.ndarray, "rows"], points: Float[np.ndarray, "rows joints axes"]
) -> Int[np.ndarray, "rows"]:
    """Assign each pose to a track, by its distance from the tracks' last poses. Only earlier frames are used.

    Args:
        steps: The frame of each row, counted from 0.
        points: The poses, with NaN for a missing joint.

    Returns:
        Each row's track, numbered from 0, or -1 if the row has no joints.
    """
    tracks = np.full(len(steps), -1)
    seen = np.flatnonzero(np.isfinite(points[..., 0]).any(axis=1))
    seen = seen[np.argsort(steps[seen], kind="stable")]
    centres = nanmean(points, 1)
    radii = np.sqrt(nanmean(np.square(points - centres[:, None]).sum(axis=-1), 1))
    last_row = np.zeros(0, int)
    track_radii = np.zeros(0)
    for start, stop in pairwise(np.flatnonzero(np.diff(steps[seen], prepend=-1, append=-1))):
        rows = seen[start:stop]
        # From left to right, so that the file's order decides nothing.
        rows = rows[np.argsort(centres[rows, 0])]
        unseen_for = steps[rows[0]] - steps[last_row]
        reach = _REACH * np.maximum(radii[rows, None], track_radii) * (1 + 0.1 * unseen_for.clip(max=_MAX_UNSEEN))
        alone = len(rows) == len(last_row) == 1
        chosen = np.zeros(1, int) if alone else _assign(points[rows], points[last_row], reach)
        for newcomer in np.flatnonzero(chosen < 0):
            free = [track for track in np.flatnonzero(unseen_for > _MAX_UNSEEN) if track not in chosen]
            chosen[newcomer] = free[0] if free else len(last_row)
            if not free:
                last_row, track_radii = np.append(last_row, rows[newcomer]), np.append(track_radii, 0)
        tracks[rows] = chosen
        last_row[chosen] = rows
        track_radii[chosen] = np.maximum(0.9 * track_radii[chosen], radii[rows])
    return tracks


def _assign(poses: np.ndarray, last_poses: np.ndarray, reach: Float[np.ndarray, "poses tracks"]) -> np.ndarray:
    """Choose each pose's track so that the total distance is least, with -1 for a pose within reach of none."""
    # Imported late, because it is slow to load and most files name their individuals.
    from scipy.optimize import linear_sum_assignment

    distances = nanmean(np.linalg.norm(poses[:, None] - last_poses, axis=-1), -1)
    if (no_shared_joint := np.isnan(distances)).any():
        between_centres = np.linalg.norm(nanmean(poses, 1)[:, None] - nanmean(last_poses, 1), axis=-1)
        distances = np.where(no_shared_joint, between_centres, distances)
    # A lone point has no size, and so no limit.
    near = (distances <= reach) | (reach == 0)
    rows, tracks = linear_sum_assignment(np.where(near, distances, 2 * distances.max(initial=0) * len(poses) + 1))
    chosen = np.full(len(poses), -1)
    chosen[rows] = np.where(near[rows, tracks], tracks, -1)
    return chosen
