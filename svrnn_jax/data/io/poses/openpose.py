"""OpenPose's output: one JSON file for each frame, with people in no fixed order."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from svrnn_jax.data.io.poses.assemble import Detections
from svrnn_jax.errors import UserError

FILE_NAME = re.compile(r"(.*?)_?(\d+)(?:_keypoints)?\.json", re.IGNORECASE)
"""Its groups are the video's name and the frame's number."""


def _sided(parts: str, sides: str = "right left") -> list[str]:
    return [f"{side}_{part}" for side in sides.split() for part in parts.split()]


_ARMS = _sided("shoulder elbow wrist")
_LEGS = _sided("hip knee ankle")
_FACE = _sided("eye") + _sided("ear")
_MODELS = {
    25: ["nose", "neck", *_ARMS, "mid_hip", *_LEGS, *_FACE, *_sided("big_toe small_toe heel", "left right")],
    18: ["nose", "neck", *_ARMS, *_LEGS, *_FACE],
    15: ["head", "neck", *_ARMS, *_LEGS, "chest"],
}
"""The joints of OpenPose's body models, by their number."""


class _Person(msgspec.Struct):
    pose_keypoints_2d: list[float] = []
    pose_keypoints: list[float] = []
    """Its name before version 1.3."""
    pose_keypoints_3d: list[float] = []
    hand_left_keypoints_2d: list[float] = []
    hand_right_keypoints_2d: list[float] = []


class _File(msgspec.Struct):
    people: list[_Person]


def read_openpose(files: Sequence[Path]) -> Detections:
    """Read one video's files: the bodies in 3D if they were reconstructed, else in 2D with any hands."""
    people = [(path, person) for path in files for person in _read_people(path)]
    is_3d = any(person.pose_keypoints_3d for _, person in people)
    width = 4 if is_3d else 3
    bodies = [
        person.pose_keypoints_3d if is_3d else person.pose_keypoints_2d or person.pose_keypoints for _, person in people
    ]

    def stacked(keypoints: list[list[float]], count: int) -> np.ndarray:
        """Stack each person's flat list as people × joints × width, with zeros for an empty list."""
        for (path, _), numbers in zip(people, keypoints, strict=True):
            if numbers and len(numbers) != width * count:
                raise UserError(f"{path} has {len(numbers)} numbers for {count} joints. Delete it to drop that frame.")
        return np.reshape([numbers or [0.0] * width * count for numbers in keypoints], (len(people), count, width))

    count = max(map(len, bodies)) // width or 25
    joints = _MODELS.get(count) or [f"joint_{index}" for index in range(count)]
    values = stacked(bodies, count)
    for side in ("left", "right"):
        hands = [getattr(person, f"hand_{side}_keypoints_2d") for _, person in people]
        if any(hands) and not is_3d:
            joints = joints + [f"{side}_hand_{index}" for index in range(21)]
            values = np.concatenate([values, stacked(hands, 21)], axis=1)
    frames = np.array([int(match[2][-15:]) for path, _ in people if (match := FILE_NAME.fullmatch(path.name))])
    return Detections("OpenPose", frames, joints=joints, points=values[..., :-1], confidence=values[..., -1])


def _read_people(path: Path) -> list[_Person]:
    """Read a frame's people. An empty frame gets one person with no joints, so that it keeps its row."""
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=_File).people or [_Person()]
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not OpenPose's JSON ({error}). Delete it to drop that frame.") from error
