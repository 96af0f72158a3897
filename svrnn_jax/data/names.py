"""Comparing names across spellings, and finding a joint's side and body part from its name."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_SIDES = {"l": "left", "left": "left", "r": "right", "right": "right"}
# A bare l or r counts as a side only before one of these, or "rib" and "lip" would be sided.
_PARTS = (
    "ankle|arm|clav|collar|ear|elb|eye|femur|fin|foot|fore|hand|heel|hind|hip|hum|index|knee|leg|paw|pinky|radius"
    "|sh|thigh|thumb|tibia|toe|up|wing|wri"
)
_ROOTS = (
    "pelvis|(mid|cent(er|re))?hips?(cent(er|re)|mid)?|spinebase|root",
    "torso|thorax|(mid)?(spine|body|back).*",
    "chest|abdomen|neck",
)


class Name(NamedTuple):
    """Identifies a joint by its side ("left", "right" or "") and its body part, in lower case."""

    side: str
    part: str


def folded(text: str) -> str:
    """Normalise letter case and Unicode, so that text compares equal however a system typed it."""
    return unicodedata.normalize("NFKC", text).casefold()


def plain(text: str) -> str:
    """Keep only the letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", text.casefold())


def split_words(name: str) -> list[str]:
    """Split a name at punctuation, capitals and numbers: `LWrist_2` gives `L`, `Wrist` and `2`."""
    return re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", name)


@lru_cache(4096)
def parse(name: str) -> Name:
    """Split a joint's name into side and part. `LWrist`, `left_wrist` and `rig:Wrist.L` give the same result."""
    words = [word.casefold() for word in split_words(name.split(":")[-1])]
    for index, word in enumerate(words):
        side, rest = _SIDES.get(word), ""
        if joined := re.fullmatch(rf"(left|right|[lr](?={_PARTS}))(.+)|(.+)(left|right)", word):
            side, rest = _SIDES[joined[1] or joined[4]], joined[2] or joined[3]
        if side and word != "rear":
            return Name(side, "".join([*words[:index], rest, *words[index + 1 :]]))
    return Name("", "".join(words))


def keys(names: Sequence[str]) -> list[Name]:
    """Make the keys that joints are matched by: the parsed names, or the exact ones if any two parse alike."""
    parsed = [parse(name) for name in names]
    return parsed if len(set(parsed)) == len(parsed) else [Name("", name) for name in names]


def positions(available: Sequence[str], wanted: Sequence[str]) -> list[int | None]:
    """Find each wanted name's index in `available`, or None. The exact spelling is tried first, and then any other."""
    by_name = {name: index for index, name in enumerate(available)}
    by_key = {key: index for index, key in enumerate(keys(available))}
    return [by_name.get(name, by_key.get(key)) for name, key in zip(wanted, keys(wanted), strict=True)]


def mirror_pairs(joints: Sequence[str]) -> tuple[tuple[int, int], ...]:
    """Pair the indices of left and right joints. There are no pairs if any sided joint lacks its partner."""
    parsed = [parse(name) for name in joints]
    left = {name.part: index for index, name in enumerate(parsed) if name.side == "left"}
    right = {name.part: index for index, name in enumerate(parsed) if name.side == "right"}
    return tuple(sorted((left[part], right[part]) for part in left)) if left.keys() == right.keys() else ()


def matching(joints: Sequence[str], pattern: str) -> list[int]:
    """Find the indices of the joints whose part, without its side, starts with the regular expression `pattern`."""
    return [index for index, name in enumerate(joints) if re.match(pattern, parse(name).part)]


def named_roots(joints: Sequence[str]) -> list[int]:
    """Find the indices of the joints that are named like the middle of a body, best first."""
    central = [index for pattern in _ROOTS for index in matching(joints, f"({pattern})$")]
    unsided = [index for index in central if not parse(joints[index]).side]
    return unsided + matching(joints, "hip$") + matching(joints, "shoulder$")


def join_names(names: Sequence[object], most: int = 6) -> str:
    """Join up to `most` names into one line, for a message. A long name keeps its end, where a path says most."""
    texts = (" ".join(str(name).split()) for name in names[:most])
    shown = ", ".join(text if len(text) <= 120 else f"{text[:20]}...{text[-97:]}" for text in texts)
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")
