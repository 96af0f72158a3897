"""The base of every group of settings, and the ranges that they are checked against when read."""

from typing import Annotated

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0)]
Size = Annotated[int, msgspec.Meta(ge=1)]
Amount = Annotated[float, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Immutable values that `msgspec` reads from, and writes to, configs and JSON."""


def to_json(value: object) -> str:
    """Write settings or plain values as indented JSON."""
    return msgspec.json.format(msgspec.json.encode(value).decode(), indent=2) + "\n"
