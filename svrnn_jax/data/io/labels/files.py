"""Telling which kind of labels a file holds, and reading a file or a folder of them."""

from itertools import takewhile
from pathlib import Path

import pandas as pd

from svrnn_jax.data.io.cells import Row, find_header, rows
from svrnn_jax.data.io.labels import boris, elan, table
from svrnn_jax.data.io.labels.sheet import by_role
from svrnn_jax.data.io.walk import files_below
from svrnn_jax.data.recording import Annotation
from svrnn_jax.errors import UserError

_TABLES = (".csv", ".tsv", ".xlsx")
_EXPECTED = "Give it the header recording,start,end,label, in UTF-8, or export it from BORIS or ELAN."
_WIDEST = 200
"""No table of labels has more columns."""


def holds_labels(path: Path) -> bool:
    if path.suffix.lower() not in _TABLES:
        return path.suffix.lower() == ".eaf"
    if path.suffix.lower() != ".xlsx":
        # A quick look first, because a folder may hold thousands of recordings.
        with path.open("rb") as file:
            start = file.read(16384).lower()
        if not any(word in start for word in (b"start", b"recording", b"status", b"file", b"video", b"clip")):
            return False
    return find_header(path, _is_header) is not None


def read_labels(path: Path) -> tuple[list[Annotation], list[str]]:
    """The marks of a file, or of every labels file in a folder, and notes about them."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a labels file, a folder of them, or `folders`.")
    files = [one for one in files_below(path) if holds_labels(one)] if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path} holds no labels file. {_EXPECTED}")
    found = [_read_file(one, one.relative_to(path).as_posix() if path.is_dir() else one.name) for one in files]
    return [mark for marks, _ in found for mark in marks], [note for _, notes in found for note in notes]


def data_frame_annotations(labels: pd.DataFrame) -> list[Annotation]:
    header = [str(name) for name in labels.columns]
    if not table.is_header(header):
        raise UserError("The table of labels needs the columns recording, start, end and label.")
    body = enumerate(
        labels.astype(object).where(labels.notna(), "").map(lambda cell: str(cell).strip()).to_numpy().tolist(), 2
    )
    return table.annotations(by_role("labels", header, body, table.ROLES), "labels", "")


def _is_header(head: list[Row]) -> bool:
    cells = head[0][1]
    return len(cells) < _WIDEST and (boris.is_header(cells) or table.is_header(cells))


def _read_file(path: Path, own_name: str) -> tuple[list[Annotation], list[str]]:
    if path.suffix.lower() == ".eaf":
        return elan.annotations(path), []
    sheet = find_header(path, _is_header)
    if sheet is None:
        raise UserError(f"{path} is not a labels file. {_EXPECTED}")
    if boris.is_header(sheet.header):
        above = takewhile(lambda row: row[0] < sheet.head[0][0], rows(path, sheet.separator))
        columns = by_role(str(path), sheet.header, sheet.body(), boris.ROLES, sheet.separator)
        return boris.annotations(columns, [cells for _, cells in above], own_name)
    columns = by_role(str(path), sheet.header, sheet.body(), table.ROLES, sheet.separator)
    return table.annotations(columns, str(path), own_name), []
