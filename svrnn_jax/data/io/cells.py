"""Reading the cells of CSV, TSV and xlsx files as people save them, and numbers as people type them.

`find_header` locates a table in a file. A small table is then read row by row as text (`Sheet.body`), and a large
one in bulk by pandas (`parse_table`). Either way, a message about a cell gives its line.
"""

import csv
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from svrnn_jax.data.io import as_user_error
from svrnn_jax.data.limits import check_size, check_unpacked
from svrnn_jax.errors import UserError

_HEAD_ROWS = 100
"""The header must be among this many first rows."""
_MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "-", "–", "—", "?", "inf", "-inf", "<na>")
_THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:[%s]\d{3})+"
"""A whole number whose thousands are separated by the character put in for `%s`."""

type Row = tuple[int, list[str]]
"""A line's number, from 1, and its cells."""


class Sheet(NamedTuple):
    """Locates a table in a file."""

    path: Path
    separator: str
    head: list[Row]
    """The header and the first rows below it."""

    @property
    def header(self) -> list[str]:
        """The names of the columns."""
        return self.head[0][1]

    def body(self, header_rows: int = 1) -> Iterator[Row]:
        """Yield the rows below the header."""
        last_header_line, _ = self.head[header_rows - 1]
        return ((line, cells) for line, cells in read_rows(self.path, self.separator) if line > last_header_line)


class Table(NamedTuple):
    """Gives the columns of a large table as arrays. Columns and rows are numbered from 0, below the header."""

    cells: pd.DataFrame
    header: Sequence[str]
    name_row: Callable[[int], str]
    """Names the row that has this label in the index of `cells`, as in "take.csv, line 4"."""
    decimal: str = "."

    def place(self, row: int | np.integer, column: int | None = None) -> str:
        """Name a row or a cell, for a message."""
        row_name = self.name_row(self.cells.index[row])
        return row_name if column is None else f'{row_name}, column "{self.header[column]}"'

    def column(self, column: int) -> Float[np.ndarray, "rows"]:
        """Read a column as numbers, with NaN for an empty cell."""
        if pd.api.types.is_numeric_dtype(cells := self.cells[column]):
            return cells.to_numpy(float, na_value=np.nan)
        return as_numbers(cells, self.decimal, lambda row: self.place(row, column))

    def columns(self, columns: Sequence[int]) -> Float[np.ndarray, "rows columns"]:
        """Read several columns as numbers, into a new array."""
        return np.reshape([self.column(column) for column in columns], (len(columns), len(self.cells))).T

    def frames(self, column: int) -> Int[np.ndarray, "rows"]:
        """Read a column as frame numbers, which must be whole."""
        frames = self.column(column)
        if not (whole := (frames == np.round(frames)) & (np.abs(frames) < 2**53)).all():
            place = self.place(whole.argmin(), column)
            raise UserError(f"{place}: a frame needs a whole number. Seconds go under `time`.")
        return frames.astype(np.int64)

    def text(self, column: int) -> np.ndarray:
        """Read a column as strings, with "" for an empty cell."""
        return self.cells[column].astype("string").fillna("").str.strip().to_numpy(object)

    def is_text(self, column: int) -> bool:
        """Tell whether most of a column's first cells are words."""
        cells = self.cells[column].dropna()[:200].astype(str).str.strip()
        return len(cells) > 0 and cells.str.fullmatch(r"[-+−\d.,\seE]*|(?i:nan?|null|none)").mean() < 0.5

    def without_empty_rows(self) -> Self:
        """Drop the rows that have no value. The search is skipped if the first column is full."""
        if 0 in self.cells and not self.cells[0].hasnans:
            return self
        return self._replace(cells=self.cells.dropna(how="all"))


@contextmanager
def as_text(path: Path) -> Iterator[None]:
    """Raise a `UserError` that names the file if the block finds that it is not UTF-8 text."""
    try:
        yield
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f'{path} is not UTF-8 text ({error}). Save it as "CSV UTF-8".') from error


def read_rows(path: Path, separator: str) -> Iterator[Row]:
    """Yield the rows of a text file or a workbook, with stripped cells and without blank lines."""
    if path.suffix.lower() == ".xlsx":
        yield from _workbook_rows(path)
        return
    with as_text(path), path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=separator != "\t")
        for cells in reader:
            if len(cells) > 1 or "".join(cells).strip():
                yield reader.line_num, [cell.strip() for cell in cells]


def find_header(path: Path, is_header: Callable[[list[Row]], bool]) -> Sheet | None:
    """Find a table's separator and its header, below any title. Return None if there is no header.

    Args:
        path: A text file or an xlsx workbook.
        is_header: Tells whether the first of the given rows is the header.
    """
    for separator in "," if path.suffix.lower() == ".xlsx" else ",;\t| ":
        head = [(line, cells) for line, cells in islice(read_rows(path, separator), _HEAD_ROWS) if any(cells)]
        for start in range(len(head)):
            if is_header(head[start:]):
                return Sheet(path, separator, head[start:])
    return None


def parse_table(sheet: Sheet, header: Sequence[str], header_rows: int = 1, text: Sequence[int] = ()) -> Table:
    """Read the body of a large text table in bulk.

    Args:
        sheet: Where the table is.
        header: A name for each column, for messages.
        header_rows: The number of rows that the header takes in the file.
        text: The columns in which cells such as `007` and `NA` stay as typed.
    """
    path = sheet.path
    check_size(str(path), path.stat().st_size // 16 // len(header), 1, len(header))
    first_rows = [cells for _, cells in sheet.head[header_rows:]]
    width = max(map(len, [header, *first_rows]))
    sample = [cell for cells in first_rows[:20] for column, cell in enumerate(cells) if column not in text]
    decimal = decimal_separator(pd.Series(sample, dtype=str), sheet.separator) if "," in "".join(sample) else "."

    def name_row(index: int) -> str:
        lines = (line for line, _ in sheet.body(header_rows))
        return f"{path}, line {next(islice(lines, index, None), '?')}"

    with as_text(path), path.open(encoding="utf-8-sig") as file:
        for _ in range(sheet.head[header_rows - 1][0]):
            file.readline()
        try:
            cells = pd.read_csv(
                file,
                sep=sheet.separator,
                names=range(width),
                index_col=False,
                dtype=dict.fromkeys(text, str),
                keep_default_na=False,
                na_values={column: [""] if column in text else ["", "NaN", "nan", "NA"] for column in range(width)},
                decimal=decimal or "\0",
                skipinitialspace=sheet.separator != "\t",
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            raise _long_row_error(sheet, len(header)) from error
    if width > len(header) and cells.iloc[:, len(header) :].notna().any(axis=None):
        raise _long_row_error(sheet, len(header))
    return Table(cells, header, name_row, decimal)


def looks_numeric(cell: str) -> bool:
    """Tell whether a cell is a number, with either a point or a comma for decimals."""
    return bool(re.fullmatch(r"[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?", cell, re.IGNORECASE))


def decimal_separator(cells: pd.Series, separator: str) -> str:
    """Decide whether "." or "," separates decimals. Return "" if the numbers could be read either way, like 1,234.

    Args:
        cells: Cells as text. Those that are not numbers are ignored.
        separator: The character between the file's columns.
    """
    numbers = cells[cells.str.fullmatch(r"[-+−]?[\d.,\s]*\d([eE][-+]?\d+)?")].str.replace(r"[\s−]", "", regex=True)
    for candidate, other in ((",", "."), (".", ",")):
        candidate_is_last = numbers.str.contains(f"[{candidate}][^{other}]*$")
        if not numbers[candidate_is_last].str.fullmatch(_THOUSANDS % candidate).all():
            return candidate
    has_commas, has_points = (numbers.str.contains(character, regex=False).any() for character in ",.")
    return "" if has_commas and (has_points or separator != ",") else "."


def as_numbers(cells: pd.Series, decimal: str, place: Callable[[int], str]) -> Float[np.ndarray, "cells"]:
    """Convert cells to numbers, with NaN for those that are empty or say "NA" or the like. Refuse any other text.

    Args:
        cells: Cells as they were typed, perhaps with separators between thousands.
        decimal: The result of `decimal_separator`.
        place: Names the cell at a position, for the message.
    """
    typed = cells.fillna("").astype(str).str.strip()
    text = typed.str.replace("−", "-").str.replace("(?<=\\d)[ \u00a0\u202f'’](?=\\d{3})", "", regex=True)
    if decimal:
        thousands = "," if decimal == "." else "."
        grouped = text.str.fullmatch(_THOUSANDS % thousands + rf"(?:[{decimal}]\d*)?")
        text = text.where(~grouped, text.str.replace(thousands, "")).str.replace(decimal, ".")
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)
    if (unreadable := ~np.isfinite(numbers) & ~text.str.lower().isin(_MISSING).to_numpy()).any():
        cell = typed.iloc[position := unreadable.argmax()]
        if not decimal and looks_numeric(cell):
            raise UserError(f"{place(position)}: {cell} may have decimals or thousands. Use a point for decimals.")
        raise UserError(f"{place(position)}: {cell[:30]!r} is not a number. Correct it, or leave the cell empty.")
    return np.where(np.isfinite(numbers), numbers, np.nan)


def as_seconds(cells: pd.Series, decimal: str, place: Callable[[int], str]) -> Float[np.ndarray, "cells"]:
    """Convert cells to seconds. This is `as_numbers`, and also reads times such as 1:02.5 and 0:01:02.5."""
    typed = cells.fillna("").astype(str).str.strip()
    parts = typed.str.extract(r"^(?:(\d+):)?(\d+):(\d\d?(?:[.,]\d+)?)$")
    is_clock = parts[2].notna().to_numpy()
    hours, minutes, seconds = (parts[part].fillna("0").str.replace(",", ".").to_numpy(float) for part in range(3))
    numbers = as_numbers(typed.where(~is_clock, ""), decimal, place)
    return np.where(is_clock, 3600 * hours + 60 * minutes + seconds, numbers)


def _long_row_error(sheet: Sheet, width: int) -> UserError:
    line = next((line for line, cells in sheet.body() if any(cells[width:])), None)
    if line is None:
        return UserError(f"{sheet.path}: a quote is never closed, or rows end in stray separators. Remove them.")
    remedy = "Remove the extra ones, and use a point for decimals."
    return UserError(f"{sheet.path}, line {line} has more cells than the header's {width}. {remedy}")


def _workbook_rows(path: Path) -> Iterator[Row]:
    """Yield the rows of every sheet in turn, numbered straight through."""
    import openpyxl

    causes = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError, SyntaxError, ValueError)
    with as_user_error(f"{path} is not an xlsx workbook. Save it again as one, or as CSV.", *causes):
        with zipfile.ZipFile(path) as zipped:
            check_unpacked(str(path), sum(member.file_size for member in zipped.infolist()))
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                # One stray cell far away would make every row as wide and the sheet as long.
                sheet.reset_dimensions()
            for line, cells in enumerate(chain.from_iterable(sheet.values for sheet in book.worksheets), 1):
                if cells:
                    yield line, ["" if cell is None else str(cell).strip() for cell in cells]
