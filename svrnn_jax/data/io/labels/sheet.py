"""The rows of a table of labels, by the meaning of their columns."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from svrnn_jax.data.io.cells import Row, as_numbers, as_seconds, decimal_mark
from svrnn_jax.data.names import plain
from svrnn_jax.errors import UserError


class Columns(NamedTuple):
    """A table's text by role. A role that it lacks reads as empty cells."""

    places: list[str]
    cells: dict[str, list[str]]
    separator: str

    def text(self, role: str) -> list[str]:
        return self.cells.get(role, [""] * len(self.places))

    def numbers(self, *roles: str, seconds: bool = False) -> list[list[float | None]]:
        """For each role, with None for an empty cell. They are read together, because they share a decimal mark."""
        cells = pd.Series([cell for role in roles for cell in self.text(role)], dtype=str)
        parse: Callable[..., np.ndarray] = as_seconds if seconds else as_numbers
        mark = decimal_mark(cells, self.separator)
        if mark == "." and seconds and cells.str.contains(",").any() and not cells.str.contains(".", regex=False).any():
            mark = ""
        numbers = parse(cells, mark, lambda position: self.places[position % len(self.places)])
        return [[None if np.isnan(one) else one for one in row] for row in numbers.reshape(len(roles), -1).tolist()]


def roles_in(header: Sequence[str], patterns: Mapping[str, str]) -> dict[str, int]:
    """The first column that fits each role, by its letters and digits alone. A role's own name fits best."""
    names = [plain(name) for name in header]
    found = {
        role: [index for index, name in enumerate(names) if re.fullmatch(pattern, name)]
        for role, pattern in patterns.items()
    }
    return {role: min(own, key=lambda index: names[index] != role) for role, own in found.items() if own}


def by_role(
    source: str, header: Sequence[str], body: Iterable[Row], patterns: Mapping[str, str], separator: str = ","
) -> Columns:
    """Empty rows and repeats of the header are left out."""
    kept = [(line, cells) for line, cells in body if any(cells) and list(cells) != list(header)]
    for line, cells in kept:
        if any(cells[len(header) :]):
            raise UserError(f"{source}, line {line} has more cells than the header. Quote text that holds a separator.")
    columns = {
        role: [cells[index] if index < len(cells) else "" for _, cells in kept]
        for role, index in roles_in(header, patterns).items()
    }
    return Columns([f"{source}, line {line}" for line, _ in kept], columns, separator)
