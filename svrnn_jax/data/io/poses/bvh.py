"""BVH motion capture, as the positions of its joints."""

import re
import warnings
from itertools import islice
from pathlib import Path

import numpy as np

from svrnn_jax.data.io.cells import as_text
from svrnn_jax.data.io.poses.assemble import Detections, from_grid
from svrnn_jax.errors import UserError


def read_bvh(path: Path) -> Detections:
    """Read a BVH file, and compute its joints' positions from their angles."""
    import pybvh

    with as_text(path), path.open(encoding="utf-8") as file:
        claimed = next(filter(None, (re.match(r"\s*Frames:\s*(\d+)", line) for line in islice(file, 50_000))), None)
    if claimed and int(claimed[1]) > path.stat().st_size:
        raise UserError(f"{path} claims {claimed[1]} frames, and is too short for them. Export it again.")
    try:
        with warnings.catch_warnings(action="ignore"):
            motion = pybvh.read_bvh_file(path)
            points = motion.joint_positions()[:, None]
    except (ValueError, IndexError, StopIteration) as error:
        reason = " ".join(str(error).split())[:200]
        raise UserError(f"{path} cannot be read as BVH: {reason}. Export it again.") from error
    frames = np.arange(len(points))
    times = frames * motion.frame_time if motion.frame_time > 0 else None
    return from_grid("BVH", frames, ["0"], joints=motion.joint_names, points=points, bones=motion.edges, times=times)
