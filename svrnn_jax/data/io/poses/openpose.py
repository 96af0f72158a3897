"""OpenPose's output: one JSON file for each frame, with people in no fixed order."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from svrnn_jax.data.io.poses.assemble import Detections
from svrnn_jax.errors import UserError

FILE_NAME = re.compile(r"(.*?)_?(\d+)(?:_keypoints)?\.json", re.IGNORECASE)
"""The video's name, and the frame's number."""


def _sided(parts: str, sides: str = "right left") -> list[str]:
    return [f"{side}_{part}" for side in sides.split() for part in parts.split()]


_ARMS, _LEGS, _FACE = _sided("shoulder elbow wrist"), _sided("hip knee ankle"), [*_sided("eye"), *_sided("ear")]
_MODELS = {
    25: ["nose", "neck", *_ARMS, "mid_hip", *_LEGS, *_FACE, *_sided("big_toe small_toe heel", "left right")],
    18: ["nose", "neck", *_ARMS, *_LEGS, *_FACE],
    15: ["head", "neck", *_ARMS, *_LEGS, "chest"],
}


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
    """The body, in 3D if that was reconstructed, else in 2D with the hands if they were tracked."""
    people: list[tuple[Path, _Person]] = []
    for path in files:
        try:
            found = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=_File).people
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise UserError(f"{path} is not OpenPose's JSON ({error}). Delete it to drop that frame.") from error
        people += [(path, person) for person in found or [_Person()]]
    solid = any(person.pose_keypoints_3d for _, person in people)
    bodies = [one.pose_keypoints_3d if solid else one.pose_keypoints_2d or one.pose_keypoints for _, one in people]
    width = 4 if solid else 3
    count = max(map(len, bodies)) // width or 25
    parts = {"": (_MODELS.get(count) or [f"joint_{index}" for index in range(count)], bodies)}
    for side in () if solid else ("left", "right"):
        hands = [getattr(person, f"hand_{side}_keypoints_2d") for _, person in people]
        if any(hands):
            parts[side] = ([f"{side}_hand_{index}" for index in range(21)], hands)
    blocks = []
    for joints, lists in parts.values():
        for (path, _), own in zip(people, lists, strict=True):
            if own and len(own) != width * len(joints):
                raise UserError(
                    f"{path} has {len(own)} numbers for {len(joints)} joints. Delete it to drop that frame."
                )
        blocks.append(np.array([own or [0.0] * width * len(joints) for own in lists]).reshape(len(lists), -1, width))
    values = np.concatenate(blocks, axis=1)
    frames = np.array([int(match[2][-15:]) for path, _ in people if (match := FILE_NAME.fullmatch(path.name))])
    joints = [joint for own, _ in parts.values() for joint in own]
    return Detections("OpenPose", frames, joints=joints, points=values[..., :-1], confidence=values[..., -1])
