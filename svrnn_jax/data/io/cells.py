"""Rows of text from a CSV, TSV or xlsx file as people save them, and numbers as people type them."""

import csv
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from svrnn_jax.data.limits import check_unpacked
from svrnn_jax.errors import UserError

_SEPARATORS = (",", ";", "\t", "|", " ")
_PREAMBLE = 100
"""A header may have this many rows above it."""
_MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "-", "–", "—", "?", "inf", "-inf", "<na>")
_GROUPED = r"[-+]?[1-9]\d{0,2}(?:%s\d{3})+"

Row = tuple[int, list[str]]
"""A line's number and its cells."""


class Sheet(NamedTuple):
    path: Path
    separator: str
    head: list[Row]
    """The header and the first rows below it."""

    @property
    def header(self) -> list[str]:
        return self.head[0][1]

    def body(self) -> Iterator[Row]:
        return (row for row in rows(self.path, self.separator) if row[0] > self.head[0][0])


@contextmanager
def as_text(path: Path) -> Iterator[None]:
    """Name the file if it is not UTF-8 text."""
    try:
        yield
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f'{path} is not UTF-8 text ({error}). Save it as "CSV UTF-8".') from error


def rows(path: Path, separator: str) -> Iterator[Row]:
    """Every row but blank lines."""
    if path.suffix.lower() == ".xlsx":
        yield from _workbook_rows(path)
        return
    with as_text(path), path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=separator != "\t")
        for cells in reader:
            if len(cells) > 1 or "".join(cells).strip():
                yield reader.line_num, [cell.strip() for cell in cells]


def find_header(path: Path, is_header: Callable[[list[Row]], bool]) -> Sheet | None:
    """The first row from which `is_header` accepts the rows, under the first separator that gives one."""
    for separator in _SEPARATORS[: 1 if path.suffix.lower() == ".xlsx" else None]:
        head = [row for row in islice(rows(path, separator), _PREAMBLE) if any(row[1])]
        for start in range(len(head)):
            if is_header(head[start:]):
                return Sheet(path, separator, head[start:])
    return None


def looks_numeric(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?", cell, re.IGNORECASE))


def decimal_mark(cells: pd.Series, separator: str) -> str:
    """ "." or ",", or nothing if the numbers could be read either way, as "1,234" can."""
    numbers = cells[cells.str.fullmatch(r"[-+−]?[\d.,\s]*\d([eE][-+]?\d+)?")].str.replace(r"[\s−]", "", regex=True)
    for mark, other in (",.", ".,"):
        last = numbers[numbers.str.contains(f"[{mark}][^{other}]*$")]
        if not last.str.fullmatch(_GROUPED % f"[{mark}]").all():
            return mark
    commas, points = (numbers.str.contains(mark, regex=False).any() for mark in ",.")
    return "" if commas and (points or separator != ",") else "."


def as_numbers(cells: pd.Series, mark: str, place: Callable[[int], str]) -> np.ndarray:
    """NaN for an empty cell. `place` names the cell at a position, for the message about one that is not a number."""
    typed = cells.fillna("").astype(str).str.strip()
    text = typed.str.replace("−", "-").str.replace("(?<=\\d)[ \u00a0\u202f'’](?=\\d{3})", "", regex=True)
    if mark:
        group = "," if mark == "." else "."
        grouped = text.str.fullmatch(_GROUPED % f"[{group}]" + rf"(?:[{mark}]\d*)?")
        text = text.where(~grouped, text.str.replace(group, "", regex=False)).str.replace(mark, ".", regex=False)
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)
    for position in np.flatnonzero(~np.isfinite(numbers) & ~text.str.lower().isin(_MISSING).to_numpy()).tolist():
        cell = typed.iloc[position]
        if not mark and looks_numeric(cell):
            raise UserError(f"{place(position)}: {cell} may have decimals or thousands. Use a point for decimals.")
        raise UserError(f"{place(position)}: {cell[:30]!r} is not a number. Correct it, or leave the cell empty.")
    return np.where(np.isfinite(numbers), numbers, np.nan)


def as_seconds(cells: pd.Series, mark: str, place: Callable[[int], str]) -> np.ndarray:
    """Numbers, or times such as 1:02.5 and 0:01:02.5."""
    typed = cells.fillna("").astype(str).str.strip()
    parts = typed.str.extract(r"^(?:(\d+):)?(\d+):(\d\d?(?:[.,]\d+)?)$")
    clock = parts[2].notna().to_numpy()
    hours, minutes, seconds = (parts[part].fillna("0").str.replace(",", ".").to_numpy(float) for part in range(3))
    return np.where(clock, 3600 * hours + 60 * minutes + seconds, as_numbers(typed.where(~clock, ""), mark, place))


def _workbook_rows(path: Path) -> Iterator[Row]:
    """Of every sheet in turn, numbered straight through."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as zipped:
            check_unpacked(str(path), sum(member.file_size for member in zipped.infolist()))
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                # One stray cell far away would make every row as wide and the sheet as long.
                sheet.reset_dimensions()
            for line, cells in enumerate((row for sheet in book.worksheets for row in sheet.values), 1):
                if cells:
                    yield line, ["" if cell is None else str(cell).strip() for cell in cells]
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError, SyntaxError, ValueError) as error:
        raise UserError(f"{path} is not an xlsx workbook. Save it again as one, or as CSV.") from error
