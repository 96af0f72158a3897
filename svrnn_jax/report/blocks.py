"""The pieces that a report is laid out from. In their text, `backticks` mark code."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    prose: bool = False
    """Whether its cells are text that may wrap, and not numbers."""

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


class Band(NamedTuple):
    name: str
    columns: int
    paths: list[tuple[str, str, str]]
    """Each class, its colour and its SVG path data."""


class Chart(NamedTuple):
    """Bands over one recording's time."""

    title: str
    bands: list[Band]
    ticks: list[str]


class Section(NamedTuple):
    title: str
    text: str = ""
    table: Table | None = None
    pictures: Sequence[Picture] = ()
    animations: Sequence[Animation] = ()
    least_width: int = 420
    """Of a column of pictures or animations, in pixels."""
    charts: Sequence[Chart] = ()
    legend: Mapping[str, str] = {}


def as_text(sections: Sequence[Section], notes: Sequence[str]) -> str:
    """The tables and the notes, for a terminal."""
    tables = [f"{section.title}\n{section.table.as_text()}" for section in sections if section.table]
    return "\n\n".join([*tables, *["\n".join(notes)] * bool(notes)])
