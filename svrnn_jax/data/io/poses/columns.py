"""Telling what the columns of a pose table mean, from their names."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from svrnn_jax.data.names import plain, split_words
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
"""The columns that have a fixed meaning, as patterns for a name's letters and digits in lower case."""
_BOOKKEEPING = (
    r"(.* )?(id|ids|idx|index|time|timestamps?|date|datetime|epoch|counter|seq|sequence)( .*)?|unnamed.*|ts|"
    r"(frame|sample|row|trial|session|take|recording|video|file|user|class|label|activity|action|behaviou?r|target)"
    r"( ?(no|nr|num|number|name|code))?|"
)
"""Columns that count or name things. As features, they would give the recording away."""
_SENSOR = (
    r"(.* )?(acc|accel\w*|gyr\w*|mag|magn\w+|imu|force|torque|quat\w*|rot|rotation|ori\w*|euler|grav\w*|vel\w*)( .*)?"
)
"""Names with x, y and z columns that are a sensor's channels and not a position."""
_CONFIDENCE = ("likelihood", "score", "confidence", "conf", "visibility", "prob", "p", "v", "c")
_PART = "|".join(("x", "y", "z", "w", "presence", *_CONFIDENCE))
_NAMED = re.compile(rf"(.+?)(?:[\s_.:-]+(?i:({_PART}))|(?<=[a-z\d])([XYZ]))(?:\s*[(\[].*[)\]])?")
_NUMBERED = re.compile(rf"(?:(.+?)[\s_.]+)?({_PART})_?(\d*)", re.IGNORECASE)


class Layout(NamedTuple):
    """Sorts a table's columns by meaning. The integers are indices into the header."""

    roles: dict[str, int]
    """By the keys of `ROLES`."""
    joints: dict[str, list[int]]
    """Each joint's x, y and perhaps z."""
    confidences: dict[str, int]
    """By joint, for those that have one."""
    features: dict[str, int]
    """The plain features, by name."""
    ignored: list[str]


def layout(header: Sequence[str], place: str) -> Layout:
    """Sort a header's columns into roles, joints, plain features and ignored ones. `place` names it in messages."""
    roles: dict[str, int] = {}
    parts_by_joint: dict[str, dict[str, int]] = {}
    spelling: dict[str, str] = {}
    first_index: dict[str, int] = {}
    others = []
    for index, name in enumerate(header):
        if name and first_index.setdefault(name, index) != index:
            raise UserError(f'{place}: the column "{name}" is there twice. Give each its own name.')
        role, joint, part = _parse_column(name)
        if role and (role not in roles or plain(name) == role):
            roles[role] = index
        elif joint:
            joint = spelling.setdefault(joint.casefold(), joint)
            parts_by_joint.setdefault(joint, {})[part] = index
        elif not role:
            others.append(index)
    joints, confidences = {}, {}
    for joint, parts in parts_by_joint.items():
        if {"x", "y"} <= parts.keys() and "w" not in parts and not _words_match(_SENSOR, joint):
            joints[joint] = [parts[axis] for axis in "xyz" if axis in parts]
            if scores := [parts[name] for name in _CONFIDENCE if name in parts]:
                confidences[joint] = scores[0]
        else:
            others += parts.values()
    by_axes = {len(columns): joint for joint, columns in joints.items()}
    if len(by_axes) > 1:
        remedy = "Give it to all or to none."
        raise UserError(f'{place}: "{by_axes[3]}" has a z column and "{by_axes[2]}" has none. {remedy}')
    ignored = [index for index in others if _words_match(_BOOKKEEPING, header[index])]
    features = {header[index]: index for index in sorted(others) if index not in ignored}
    return Layout(roles, joints, confidences, features, [header[index] for index in ignored if header[index]])


@lru_cache(4096)
def _parse_column(name: str) -> tuple[str, str, str]:
    """Find a column's role, and its joint and part as in `head_x`, `HeadX` or `pose_x11`. Each may be ""."""
    role = next((role for role, pattern in ROLES.items() if re.fullmatch(pattern, plain(name))), "")
    if match := _NAMED.fullmatch(name):
        return role, match[1], (match[2] or match[3]).lower()
    if match := _NUMBERED.fullmatch(name):
        return role, "_".join(filter(None, (match[1] or "point", match[3]))), match[2].lower()
    return role, "", ""


@lru_cache(4096)
def _words_match(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, " ".join(split_words(name)).lower()))
