"""The pieces that a report is laid out from. In their text, `backticks` mark code."""

from collections.abc import Sequence
from typing import NamedTuple


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]

    def as_text(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in (self.header, *self.rows))
        return "\n".join(lines)


class Picture(NamedTuple):
    uri: str
    description: str
    caption: str = ""


class Scene(NamedTuple):
    title: str
    paths: list[list[str]]
    """By entity, then by frame."""
    colours: Sequence[str]
    """Of each entity, once the frames that were given are over."""


class Animation(NamedTuple):
    """Scenes that play side by side."""

    scenes: list[Scene]
    caption: str
    seconds: float
    seen_share: float


class Section(NamedTuple):
    title: str
    text: str = ""
    table: Table | None = None
    pictures: Sequence[Picture] = ()
    animations: Sequence[Animation] = ()
    least_width: int = 420
    """Of a column of pictures or animations, in pixels."""
