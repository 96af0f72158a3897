"""What the names of joints say: which are the same joint, which side they are on, and where on the body."""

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
    side: str
    """"left", "right" or empty."""
    part: str


def folded(text: str) -> str:
    """The same for any letter case, and for accents and wide letters as different systems type them."""
    return unicodedata.normalize("NFKC", text).casefold()


def plain(text: str) -> str:
    """Only the letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", text.casefold())


@lru_cache(4096)
def parse(name: str) -> Name:
    """`LWrist`, `left_wrist` and `Wrist.L` give the same."""
    words = [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", name.split(":")[-1])]
    for index, word in enumerate(words):
        side, rest = _SIDES.get(word), ""
        if joined := re.fullmatch(rf"(left|right|[lr](?={_PARTS}))(.+)|(.+)(left|right)", word):
            side, rest = _SIDES[joined[1] or joined[4]], joined[2] or joined[3]
        if side and word != "rear":
            return Name(side, "".join([*words[:index], rest, *words[index + 1 :]]))
    return Name("", "".join(words))


def keys(names: Sequence[str]) -> list[Name]:
    """What joints are matched by. Names that would be confused keep their exact spelling."""
    parsed = [parse(name) for name in names]
    return parsed if len(set(parsed)) == len(parsed) else [Name("", name) for name in names]


def positions(own: Sequence[str], wanted: Sequence[str]) -> list[int | None]:
    """Where each wanted name is among our own, in any spelling."""
    place = {key: index for index, key in enumerate(keys(own))} | {name: index for index, name in enumerate(own)}
    return [place.get(name, place.get(key)) for name, key in zip(wanted, keys(wanted), strict=True)]


def mirror_pairs(joints: Sequence[str]) -> tuple[tuple[int, int], ...]:
    """Left and right. There are none if any sided joint lacks its partner, as in one arm alone."""
    place = {name: index for index, name in enumerate(map(parse, joints))}
    left, right = ({name.part for name in place if name.side == side} for side in ("left", "right"))
    pairs = sorted((place[Name("left", part)], place[Name("right", part)]) for part in left & right)
    return tuple(pairs) if left == right else ()


def matching(joints: Sequence[str], pattern: str) -> list[int]:
    """The joints whose part, without its side, starts with `pattern`."""
    return [index for index, name in enumerate(joints) if re.match(pattern, parse(name).part)]


def named_roots(joints: Sequence[str]) -> list[int]:
    """The joints that are named like the middle of a body, best first."""
    parsed = [parse(name) for name in joints]
    return (
        [
            index
            for pattern in _ROOTS
            for index, name in enumerate(parsed)
            if not name.side and re.fullmatch(pattern, name.part)
        ]
        + matching(joints, "hip$")
        + matching(joints, "shoulder$")
    )


def listed(names: Sequence[object], most: int = 6) -> str:
    """For a message. Of a long name the end is kept, because that of a path says most."""
    texts = (" ".join(str(name).split()) for name in names[:most])
    shown = ", ".join(text if len(text) <= 120 else f"{text[:20]}...{text[-97:]}" for text in texts)
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")
