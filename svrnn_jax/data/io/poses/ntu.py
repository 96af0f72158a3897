"""NTU RGB+D's `.skeleton` files: Kinect v2 bodies that come and go, at 30 frames a second."""

import re
from pathlib import Path

import numpy as np

from svrnn_jax.data.datasets.kinect import SDK_SKELETON
from svrnn_jax.data.io.cells import rows
from svrnn_jax.data.io.poses.assemble import Detections
from svrnn_jax.errors import UserError

_JOINTS = (
    *("spine_base", "spine_mid", "neck", *SDK_SKELETON.joints[3:], "spine_shoulder"),
    *(f"{side}_{part}" for side in ("left", "right") for part in ("hand_tip", "thumb")),
)
_FPS = 30


def read_ntu(path: Path) -> Detections:
    lines, line = rows(path, " "), 0

    def numbers(count: int) -> list[float]:
        nonlocal line
        line, cells = next(lines, (line + 1, []))
        found = [float(cell) for cell in cells if cell]
        if count and len(found) != count:
            raise ValueError
        return found

    frames, bodies = [], []
    try:
        for frame in range(int(numbers(1)[0])):
            count = int(numbers(1)[0])
            for _ in range(count):
                numbers(0)
                if numbers(1) != [len(_JOINTS)]:
                    raise ValueError
                bodies.append([numbers(12) for _ in _JOINTS])
            bodies += [np.zeros((len(_JOINTS), 12)).tolist()] * (not count)
            frames += [frame] * max(count, 1)
    except (ValueError, OverflowError) as error:
        raise UserError(f"{path}, line {line} is missing, or is not NTU's format. Copy the file again.") from error
    values, person = np.reshape(bodies, (-1, len(_JOINTS), 12)), re.search(r"P\d{3}(?=R\d{3})", path.stem)
    # The tracking state is 0 for a lost joint, 1 for an inferred one and 2 for a tracked one.
    return Detections(
        "NTU",
        np.array(frames),
        joints=_JOINTS,
        points=values[..., :3],
        confidence=values[..., -1] / 2,
        times=np.array(frames) / _FPS,
        subject=person[0] if person else "",
    )
