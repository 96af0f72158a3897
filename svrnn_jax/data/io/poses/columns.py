"""What the columns of a recording table mean, from their names."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from svrnn_jax.data.names import plain
from svrnn_jax.errors import UserError

ROLES = {
    "frame": "frames?(id|idx|index|no|nr|num|number)?",
    "time": "t|time(s|sec|secs|seconds|insec|inseconds)?|seconds",
    "milliseconds": "time(stamp)?(ms|msec|millis|milliseconds)",
    "entity": "(entity|individual|person|animal|track|body)(id|name)?",
    "label": "labels?",
    "subject": "(subject|participant)(id|name)?",
    "fps": "fps|framerate",
    "width": "(resolution|image|frame|video)width",
    "height": "(resolution|image|frame|video)height",
}
_BOOKKEEPING = (
    r"(.* )?(id|ids|idx|index|time|timestamps?|date|datetime|epoch|counter|seq|sequence)( .*)?|unnamed.*|ts|"
    r"(frame|sample|row|trial|session|take|recording|video|file|user|class|label|activity|action|behaviou?r|target)"
    r"( ?(no|nr|num|number|name|code))?|"
)
_SENSOR = (
    r"(.* )?(acc|accel\w*|gyr\w*|mag|magn\w+|imu|force|torque|quat\w*|rot|rotation|ori\w*|euler|grav\w*|vel\w*)( .*)?"
)
_CONFIDENCE = ("likelihood", "score", "confidence", "conf", "visibility", "prob", "p", "v", "c")
_PART = "|".join(("x", "y", "z", "w", "presence", *_CONFIDENCE))
_NAMED = re.compile(rf"(.+?)(?:[\s_.:-]+(?i:({_PART}))|(?<=[a-z\d])([XYZ]))(?:\s*[(\[].*[)\]])?")
_NUMBERED = re.compile(rf"(?:(.+?)[\s_.]+)?({_PART})_?(\d*)", re.IGNORECASE)


class Layout(NamedTuple):
    """Positions of columns."""

    roles: dict[str, int]
    joints: dict[str, list[int]]
    confidences: dict[str, int]
    features: dict[str, int]
    ignored: list[str]


def layout(header: Sequence[str], place: str) -> Layout:
    roles: dict[str, int] = {}
    groups: dict[str, dict[str, int]] = {}
    spelling: dict[str, str] = {}
    first: dict[str, int] = {}
    others = []
    for index, name in enumerate(header):
        role, (joint, part) = _role(name), _split(name)
        if name and first.setdefault(name, index) != index:
            raise UserError(f'{place}: the column "{name}" is there twice. Give each its own name.')
        if role and (role not in roles or plain(name) == role):
            roles[role] = index
        elif joint:
            groups.setdefault(spelling.setdefault(joint.casefold(), joint), {})[part] = index
        elif not role:
            others.append(index)
    joints, confidences = {}, {}
    for joint, parts in groups.items():
        if {"x", "y"} <= parts.keys() and "w" not in parts and not re.fullmatch(_SENSOR, _words(joint)):
            joints[joint] = [parts[axis] for axis in "xyz" if axis in parts]
            if sure := [parts[name] for name in _CONFIDENCE if name in parts]:
                confidences[joint] = sure[0]
        else:
            others += parts.values()
    axes = {len(columns): joint for joint, columns in joints.items()}
    if len(axes) > 1:
        raise UserError(f'{place}: "{axes[3]}" has a z column and "{axes[2]}" has none. Give it to all or to none.')
    ignored = [index for index in others if re.fullmatch(_BOOKKEEPING, _words(header[index]))]
    features = {header[index]: index for index in sorted(others) if index not in ignored}
    return Layout(roles, joints, confidences, features, [header[index] for index in ignored if header[index]])


@lru_cache(4096)
def _role(name: str) -> str | None:
    return next((role for role, pattern in ROLES.items() if re.fullmatch(pattern, plain(name))), None)


@lru_cache(4096)
def _split(name: str) -> tuple[str, str]:
    """`head_x`, `HeadX` and `pose_x11` as a joint and a part, or two empty strings."""
    if match := _NAMED.fullmatch(name):
        return match[1], (match[2] or match[3]).lower()
    if match := _NUMBERED.fullmatch(name):
        return "_".join(filter(None, (match[1] or "point", match[3]))), match[2].lower()
    return "", ""


@lru_cache(4096)
def _words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", name)).lower()
