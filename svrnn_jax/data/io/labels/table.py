"""Tables of labels: the plain format, and the matching of columns to roles that BORIS's exports share with it.

The plain format is `recording,start,end,label`, and optionally `entity`, `level` and `subject`. A column's role is
what it means, whatever it is called: `file` and `video_name` both have the role "recording".
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from svrnn_jax.data.io.cells import Row, as_numbers, as_seconds, decimal_separator
from svrnn_jax.data.names import plain
from svrnn_jax.data.recording import DEFAULT_LEVEL, Annotation
from svrnn_jax.errors import UserError

_SECONDS = "(times?|timesec|timeseconds|s|sec|secs|seconds)"
ROLES = {
    "recording": "(recording|file|video|clip)(name|id)?",
    "label": "label|class|behaviou?r|action|activity",
    "start": "start(frame)?|framestart|firstframe",
    "end": "(end|stop)(frame)?|frameend|lastframe",
    "start_time": f"start{_SECONDS}",
    "end_time": f"(end|stop){_SECONDS}",
    "entity": "entity|individual",
    "level": "level|tier",
    "subject": "(subject|participant)(id)?",
    "guess": "modelguess",
}


class LabelTable(NamedTuple):
    """Holds the text of a table of labels."""

    roles: set[str]
    """The roles that have a column."""
    rows: list[dict[str, str]]
    """Each row's cells by role, with "" for a role that has no column."""
    places: list[str]
    """Each row's file and line, for messages."""
    separator: str

    def numbers(self, *roles: str, seconds: bool = False) -> list[list[float | None]]:
        """Read columns as numbers, or as times if `seconds`: rows × roles, with None for an empty cell.

        The columns are read together, because they share a decimal separator.
        """
        cells = pd.Series([row[role] for role in roles for row in self.rows], dtype=str)
        decimal = decimal_separator(cells, self.separator)
        if decimal == "." and seconds and cells.str.contains(",").any() and not cells.str.contains(r"\.").any():
            decimal = ""  # A time of 1,250 is as likely to have decimals as thousands.
        parse = as_seconds if seconds else as_numbers
        numbers = parse(cells, decimal, lambda position: self.places[position % len(self.places)])
        by_row = numbers.reshape(len(roles), -1).T.tolist()
        return [[None if np.isnan(number) else number for number in row] for row in by_row]


def find_roles(header: Sequence[str], patterns: Mapping[str, str]) -> dict[str, int]:
    """Find the column of each role that has one: that with the role's very name, else the first that fits.

    Args:
        header: The columns' names.
        patterns: For each role, a regular expression for a name's letters and digits in lower case.
    """
    names = [plain(name) for name in header]
    columns = {}
    for role, pattern in patterns.items():
        if fitting := [name for name in names if re.fullmatch(pattern, name)]:
            columns[role] = names.index(role if role in fitting else fitting[0])
    return columns


def label_table(
    source: str, header: Sequence[str], body: Iterable[Row], patterns: Mapping[str, str], separator: str
) -> LabelTable:
    """Arrange the cells of `body` by role (see `find_roles`), without empty rows and repeats of the header.

    `source` names the file in messages.
    """
    columns = find_roles(header, patterns)
    table = LabelTable(set(columns), [], [], separator)
    for line, cells in body:
        if any(cells[len(header) :]):
            raise UserError(f"{source}, line {line} has more cells than the header. Quote text that holds a separator.")
        if any(cells) and list(cells) != list(header):
            given = {role: cells[column] for role, column in columns.items() if column < len(cells)}
            table.rows.append(dict.fromkeys(patterns, "") | given)
            table.places.append(f"{source}, line {line}")
    return table


def is_header(cells: Sequence[str]) -> bool:
    """Tell whether these are the column names of the plain format. Labels of whole recordings need no start or end."""
    roles = find_roles(cells, ROLES).keys()
    has_span = {"start", "end"} <= roles or {"start_time", "end_time"} <= roles
    return ("label" in roles and has_span) or ({"recording", "label"} <= roles and len(cells) <= len(roles) + 3)


def read_plain(source: str, header: list[str], body: Iterable[Row], file_name: str, separator: str) -> list[Annotation]:
    """Make an annotation of each row of the plain format.

    Args:
        source: Names the file in messages.
        header: The columns' names.
        body: The rows below the header.
        file_name: The recording that is meant if there is no `recording` column.
        separator: The character between the file's columns.
    """
    table = label_table(source, header, body, ROLES, separator)
    for start_role, end_role in (("start", "end"), ("start_time", "end_time")):
        if (start_role in table.roles) != (end_role in table.roles):
            raise UserError(f"{source} has only one of the columns {start_role} and {end_role}. Add the other.")
    frame_spans = table.numbers("start", "end")
    time_spans = table.numbers("start_time", "end_time", seconds=True)
    suggested = "guess" in table.roles
    annotations = []
    for row, place, frames, times in zip(table.rows, table.places, frame_spans, time_spans, strict=True):
        names = {role: row[role] for role in ("recording", "entity", "level", "subject")}
        if suggested:
            # `svrnn suggest` puts an apostrophe before a name that a spreadsheet would take for a formula.
            names = {role: re.sub("^'(?=[=+@-])", "", name) for role, name in names.items()}
        if "recording" in table.roles and not names["recording"]:
            raise UserError(f"{place} names no recording. Fill it in, or delete the row.")
        seconds = frames == [None, None] and times != [None, None]
        start, end = times if seconds else frames
        if (start is None) != (end is None):
            raise UserError(f"{place} has only one end. Give both, or neither for the whole recording.")
        if not all(frame is None or frame.is_integer() for frame in frames):
            remedy = "For seconds, name the columns start_time and end_time."
            raise UserError(f"{place}: {start:g} to {end:g} are not frame numbers. {remedy}")
        annotation = Annotation(place, names["recording"] or file_name, row["label"], start, end, seconds)
        level, entity, subject = names["level"] or DEFAULT_LEVEL, names["entity"], names["subject"]
        annotations.append(annotation._replace(level=level, entity=entity, subject=subject, suggested=suggested))
    return annotations
