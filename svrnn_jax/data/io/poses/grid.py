"""The rows of a large table, read in bulk, with the line of any cell that is at fault."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from svrnn_jax.data.io.cells import Sheet, as_numbers, as_text, decimal_mark
from svrnn_jax.data.limits import check_size
from svrnn_jax.errors import UserError


class Grid(NamedTuple):
    """Columns are numbered from 0, and the index counts the rows below the header."""

    table: pd.DataFrame
    header: Sequence[str]
    line: Callable[[int], str]
    """Names the row with that index."""
    mark: str = "."

    def place(self, column: int) -> Callable[[int], str]:
        return lambda position: f'{self.line(self.table.index[position])}, column "{self.header[column]}"'

    def numbers(self, columns: Sequence[int]) -> Float[np.ndarray, "rows columns"]:
        found = np.empty((len(columns), len(self.table)))
        for index, column in enumerate(columns):
            cells = self.table[column]
            numeric = pd.api.types.is_numeric_dtype(cells)
            found[index] = cells.to_numpy(float, na_value=np.nan) if numeric else self._parsed(column)
        return found.T

    def frames(self, column: int) -> Int[np.ndarray, "rows"]:
        frames = self.numbers([column])[:, 0]
        for position in np.flatnonzero(~((frames == np.round(frames)) & (np.abs(frames) < 2**53))).tolist():
            raise UserError(f"{self.place(column)(position)}: a frame needs a whole number. Seconds go under `time`.")
        return frames.astype(np.int64)

    def text(self, column: int) -> np.ndarray:
        return self.table[column].astype("string").fillna("").str.strip().to_numpy(object)

    def is_text(self, column: int) -> bool:
        """Whether most of its cells are words."""
        cells = self.table[column].dropna()[:200].astype(str).str.strip()
        return bool(len(cells)) and cells.str.fullmatch(r"[-+−\d.,\seE]*|(?i:nan?|null|none)").mean() < 0.5

    def without_empty_rows(self) -> "Grid":
        return (
            self._replace(table=self.table.dropna(how="all")) if 0 not in self.table or self.table[0].hasnans else self
        )

    def _parsed(self, column: int) -> np.ndarray:
        return as_numbers(self.table[column], self.mark, self.place(column))


def read_grid(sheet: Sheet, header: Sequence[str], header_rows: int = 1, text: Sequence[int] = ()) -> Grid:
    """`text` are the columns in which `007` and `NA` stay as typed."""
    path, sample = sheet.path, sheet.head[header_rows:]
    check_size(str(path), path.stat().st_size // 16 // len(header), 1, len(header))
    width = max([len(header), *(len(cells) for _, cells in sample)])
    some = [cell for _, cells in sample[:20] for index, cell in enumerate(cells) if index not in text]
    mark = decimal_mark(pd.Series(some, dtype=str), sheet.separator) if "," in "".join(some) else "."

    def line(index: int) -> str:
        below = (number for number, _ in sheet.body() if number > sheet.head[header_rows - 1][0])
        return f"{path}, line {next(islice(below, index, None), '?')}"

    def too_long() -> UserError:
        number = next((number for number, cells in sheet.body() if any(cells[len(header) :])), None)
        if number is None:
            return UserError(f"{path}: a quote is never closed, or rows end in stray separators. Remove them.")
        return UserError(
            f"{path}, line {number} has more cells than the header's {len(header)}. "
            "Remove the extra ones, and use a point for decimals."
        )

    with as_text(path), path.open(encoding="utf-8-sig") as file:
        for _ in range(sheet.head[header_rows - 1][0]):
            file.readline()
        try:
            table = pd.read_csv(
                file,
                sep=sheet.separator,
                names=range(width),
                index_col=False,
                dtype=dict.fromkeys(text, str),
                keep_default_na=False,
                na_values={column: [""] if column in text else ["", "NaN", "nan", "NA"] for column in range(width)},
                decimal=mark or "\0",
                skipinitialspace=sheet.separator != "\t",
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            raise too_long() from error
    if width > len(header) and table.iloc[:, len(header) :].notna().any(axis=None):
        raise too_long()
    return Grid(table, header, line, mark)
