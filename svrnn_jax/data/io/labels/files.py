"""Recognising labels files, and reading one or a folder of them."""

from itertools import chain
from pathlib import Path

import pandas as pd

from svrnn_jax.data.io.cells import Row, find_header
from svrnn_jax.data.io.labels import boris, elan, table
from svrnn_jax.data.io.walk import files_below
from svrnn_jax.data.recording import Annotation
from svrnn_jax.errors import UserError

_REMEDY = "Give it the header recording,start,end,label, in UTF-8, or export it from BORIS or ELAN."
_MAX_COLUMNS = 200


def holds_labels(path: Path) -> bool:
    """Tell whether a file holds labels, by its suffix and its header."""
    if (suffix := path.suffix.lower()) not in (".csv", ".tsv", ".xlsx"):
        return suffix == ".eaf"
    if suffix != ".xlsx":
        # A quick look first, because a folder may hold thousands of recordings.
        with path.open("rb") as file:
            start = file.read(16384).lower()
        if not any(word in start for word in (b"start", b"recording", b"status", b"file", b"video", b"clip")):
            return False
    return find_header(path, _is_header) is not None


def read_labels(path: Path) -> tuple[list[Annotation], list[str]]:
    """Read a labels file, or every one below a folder. Return the annotations, and notes for the user."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a labels file, a folder of them, or `folders`.")
    if not path.is_dir():
        return _read_file(path, path.name)
    results = [_read_file(file, file.relative_to(path).as_posix()) for file in files_below(path) if holds_labels(file)]
    if not results:
        raise UserError(f"{path} holds no labels file. {_REMEDY}")
    annotations, notes = zip(*results, strict=True)
    return list(chain.from_iterable(annotations)), list(chain.from_iterable(notes))


def data_frame_annotations(labels: pd.DataFrame) -> list[Annotation]:
    """Read a DataFrame that has the columns of a labels file. Messages number its rows as that file's lines."""
    header = [str(name) for name in labels.columns]
    if not table.is_header(header):
        raise UserError("The table of labels needs the columns recording, start, end and label.")
    text = labels.astype(object).where(labels.notna(), "").map(lambda cell: str(cell).strip())
    body = enumerate(text.to_numpy().tolist(), start=2)
    return table.read_plain("labels", header, body, file_name="", separator=",")


def _is_header(head: list[Row]) -> bool:
    _, cells = head[0]
    return len(cells) < _MAX_COLUMNS and (boris.is_header(cells) or table.is_header(cells))


def _read_file(path: Path, file_name: str) -> tuple[list[Annotation], list[str]]:
    if path.suffix.lower() == ".eaf":
        return elan.read_elan(path), []
    if (sheet := find_header(path, _is_header)) is None:
        raise UserError(f"{path} is not a labels file. {_REMEDY}")
    if boris.is_header(sheet.header):
        return boris.read_boris(sheet, file_name)
    return table.read_plain(str(path), sheet.header, sheet.body(), file_name, sheet.separator), []
