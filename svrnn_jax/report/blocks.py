"""The pieces that a report is laid out from. In their text, `backticks` mark code."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Table(NamedTuple):
    """Rows of formatted cells under a header."""

    header: list[str]
    rows: list[list[str]]
    prose: bool = False
    """Whether its cells are text that may wrap, and not numbers."""

    def as_text(self) -> str:
        """Format the table in aligned columns, for a terminal."""
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (self.header, *self.rows))


class Picture(NamedTuple):
    """An image, such as one from `plots`."""

    uri: str
    description: str
    """Its alternative text."""
    caption: str = ""


class Scene(NamedTuple):
    """One panel of an animation."""

    title: str
    paths: list[list[str]]
    """SVG path data, by entity and then by frame."""
    colours: Sequence[str]
    """Each entity's colour after the frames that the model was given."""


class Animation(NamedTuple):
    """Scenes that play side by side."""

    scenes: list[Scene]
    caption: str
    seconds: float
    seen_share: float
    """The share of the time, at the start, that shows frames which the model was given."""


class Band(NamedTuple):
    """One row of a chart: labels over time, as colours."""

    name: str
    columns: int
    """Its width, in the units of `paths`."""
    paths: list[tuple[str, str, str]]
    """Each class, its colour and its SVG path data."""


class Chart(NamedTuple):
    """Bands over one recording's time."""

    title: str
    bands: list[Band]
    ticks: list[str]
    """The labels of the time axis, evenly spaced."""


class Section(NamedTuple):
    """One headed part of a report."""

    title: str
    text: str = ""
    table: Table | None = None
    pictures: Sequence[Picture] = ()
    animations: Sequence[Animation] = ()
    min_width: int = 420
    """The least width of a column of pictures or animations, in pixels."""
    charts: Sequence[Chart] = ()
    legend: Mapping[str, str] = {}
    """The colour of each class in the charts."""


def as_text(sections: Sequence[Section], notes: Sequence[str]) -> str:
    """Format the sections' tables and then the notes, for a terminal."""
    tables = [f"{section.title}\n{section.table.as_text()}" for section in sections if section.table]
    return "\n\n".join([*tables, "\n".join(notes)] if notes else tables)
