"""MediaPipe's landmarks, whose x and y are shares of the picture's width and height."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svrnn_jax.data import names
from svrnn_jax.data.io.poses.assemble import Detections
from svrnn_jax.data.missing import nanmedian

_PAIRED = "shoulder elbow wrist pinky index thumb hip knee ankle heel foot_index"
POSE = (
    "nose",
    *(f"{side}_eye{part}" for side in ("left", "right") for part in ("_inner", "", "_outer")),
    *(f"{side}_{part}" for part in ("ear", "mouth", *_PAIRED.split()) for side in ("left", "right")),
)
_NUMBERED_POSE = r"(?:pose|point|landmark|lm)_?(\d+)"


def is_landmarks(found: Detections) -> bool:
    """Whether it has the 33 joints of the pose, by number or by name, at places within a picture."""
    renamed = renamed_joints(found.joints)
    if found.points is None or not set(map(names.parse, POSE)) <= set(map(names.parse, renamed)):
        return False
    # World landmarks are metres around the hips, and need no conversion.
    return all(0.05 < nanmedian(found.points[:200, :, axis][found.points[:200, :, axis] != 0]) < 1.2 for axis in (0, 1))


def converted(found: Detections, size: Sequence[float]) -> Detections:
    """In pixels if `size` has the picture's width and height, with landmarks off the picture missing."""
    assert found.points is not None
    joints, points = renamed_joints(found.joints), found.points.copy()
    points[((points[..., :2] < 0) | (points[..., :2] > 1)).any(axis=-1) | (points == 0).all(axis=-1)] = np.nan
    parsed = [names.parse(joint) for joint in joints]
    for side in ("left", "right") if points.shape[-1] == 3 else ():
        # A hand's depth is measured from its own wrist, and the pose's from the hips.
        hand = [index for index, name in enumerate(parsed) if name.side == side and re.fullmatch(r"hand\d+", name.part)]
        points[:, hand, 2] += found.points[:, parsed.index(names.Name(side, "wrist")), 2:]
    notes = list(found.notes)
    if len(size) == 2 and min(size) > 0:
        points *= np.array([*size, size[0]])[: points.shape[-1]]
    else:
        notes.append("The picture is taken as square. Columns resolution_width and resolution_height give its shape.")
    return replace(found, format="MediaPipe", joints=joints, points=points, up="-y", notes=notes)


def renamed_joints(joints: Sequence[str]) -> list[str]:
    numbers = [int(match[1]) if (match := re.fullmatch(_NUMBERED_POSE, joint.lower())) else None for joint in joints]
    known = sorted(number for number in numbers if number is not None)
    if len(known) != len(POSE) or known[-1] - known[0] != len(POSE) - 1:
        return list(joints)
    return [joint if number is None else POSE[number - known[0]] for joint, number in zip(joints, numbers, strict=True)]
