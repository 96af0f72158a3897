"""NTU RGB+D's `.skeleton` files: Kinect v2 bodies that come and go, at 30 frames a second."""

import re
from pathlib import Path

import numpy as np

from svrnn_jax.data.datasets.kinect import SDK_SKELETON
from svrnn_jax.data.io.cells import read_rows
from svrnn_jax.data.io.poses.assemble import Detections
from svrnn_jax.errors import UserError

_JOINTS = (
    *("spine_base", "spine_mid", "neck", *SDK_SKELETON.joints[3:], "spine_shoulder"),
    *(f"{side}_{part}" for side in ("left", "right") for part in ("hand_tip", "thumb")),
)
_FPS = 30
_JOINT_FIELDS = 12
"""A joint's line begins with x, y and z, and ends with its state: 0 if lost, 1 if inferred and 2 if tracked."""


def read_ntu(path: Path) -> Detections:
    """Read a `.skeleton` file. Its bodies are anonymous, and its subject is the `P008` or the like in its name."""
    rows, line = read_rows(path, " "), 0

    def next_numbers(count: int | None = None) -> list[float]:
        nonlocal line
        line, cells = next(rows, (line + 1, []))
        numbers = [float(cell) for cell in cells if cell]
        if count and len(numbers) != count:
            raise ValueError
        return numbers

    def next_body() -> list[list[float]]:
        next_numbers()  # The body's id and the state of its hands.
        if next_numbers(1) != [len(_JOINTS)]:
            raise ValueError
        return [next_numbers(_JOINT_FIELDS) for _ in _JOINTS]

    nobody = np.zeros((len(_JOINTS), _JOINT_FIELDS)).tolist()
    frames, bodies = [], []
    try:
        for frame in range(int(next_numbers(1)[0])):
            for body in [next_body() for _ in range(int(next_numbers(1)[0]))] or [nobody]:
                frames.append(frame)
                bodies.append(body)
    except (ValueError, OverflowError) as error:
        raise UserError(f"{path}, line {line} is missing, or is not NTU's format. Copy the file again.") from error
    values = np.reshape(bodies, (-1, len(_JOINTS), _JOINT_FIELDS))
    subject = re.search(r"P\d{3}(?=R\d{3})", path.stem)
    return Detections(
        "NTU",
        np.array(frames),
        joints=_JOINTS,
        points=values[..., :3],
        confidence=values[..., -1] / 2,
        times=np.array(frames) / _FPS,
        subject=subject[0] if subject else "",
    )
