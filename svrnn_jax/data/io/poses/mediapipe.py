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
"""The pose's 33 landmarks, in MediaPipe's order."""


def is_landmarks(detections: Detections) -> bool:
    """Tell whether these are MediaPipe's: all of the `POSE`, by number or by name, at places within a picture."""
    joints = renamed_joints(detections.joints)
    if detections.points is None or not set(map(names.parse, POSE)) <= set(map(names.parse, joints)):
        return False
    # World landmarks are metres around the hips, and need no conversion.
    x, y = detections.points[:200, :, 0], detections.points[:200, :, 1]
    return 0.05 < nanmedian(x[x != 0]) < 1.2 and 0.05 < nanmedian(y[y != 0]) < 1.2


def converted(detections: Detections, size: Sequence[float]) -> Detections:
    """Name the landmarks, blank those that are off the picture, and give all axes the same scale.

    Args:
        detections: Detections for which `is_landmarks` holds.
        size: The picture's width and height in pixels. If it lacks either, the picture is taken as square.
    """
    assert detections.points is not None
    joints = renamed_joints(detections.joints)
    points = detections.points.copy()
    points[((points[..., :2] < 0) | (points[..., :2] > 1)).any(axis=-1) | (points == 0).all(axis=-1)] = np.nan
    if points.shape[-1] == 3:
        # A hand's depth is measured from its wrist, and the pose's from the hips.
        parsed = [names.parse(joint) for joint in joints]
        for side in ("left", "right"):
            hand = [index for index in names.matching(joints, r"hand\d+$") if parsed[index].side == side]
            points[:, hand, 2] += detections.points[:, parsed.index(names.Name(side, "wrist")), 2:]
    notes = list(detections.notes)
    if len(size) == 2 and min(size) > 0:
        points *= np.array([size[0], size[1], size[0]])[: points.shape[-1]]
    else:
        notes.append("The picture is taken as square. Columns resolution_width and resolution_height give its shape.")
    return replace(detections, format="MediaPipe", joints=joints, points=points, up="-y", notes=notes)


def renamed_joints(joints: Sequence[str]) -> list[str]:
    """Give the names of the `POSE` to joints such as `pose_11`, if there are 33 of them in a row."""
    matches = [re.fullmatch(r"(?:pose|point|landmark|lm)_?(\d+)", joint.lower()) for joint in joints]
    numbers = sorted(int(match[1]) for match in matches if match)
    if len(numbers) != len(POSE) or numbers[-1] - numbers[0] != len(POSE) - 1:
        return list(joints)
    return [POSE[int(match[1]) - numbers[0]] if match else joint for joint, match in zip(joints, matches, strict=True)]
