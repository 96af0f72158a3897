"""DeepLabCut's CSV files, with three header rows for one animal and four for several."""

from itertools import takewhile

import numpy as np

from svrnn_jax.data.io.cells import Row, Sheet
from svrnn_jax.data.io.poses.assemble import Detections, from_grid
from svrnn_jax.data.io.poses.grid import read_grid
from svrnn_jax.errors import UserError

_HEADINGS = ("scorer", "individuals", "bodyparts", "coords")
_LANDMARKS = "single"
"""DeepLabCut's name for the points that belong to no animal."""


def is_header(head: list[Row]) -> bool:
    return {"bodyparts", "coords"} <= _headings(head).keys()


def read(sheet: Sheet) -> Detections:
    headings = _headings(sheet.head)
    coords = [cell.lower() for cell in headings["coords"]]
    owners = headings.get("individuals", ["0"] * len(coords))
    keys = list(zip(owners, headings["bodyparts"], coords, strict=False))
    place = {key: column for column, key in enumerate(keys) if key[2] in ("x", "y", "z", "likelihood")}
    animals = list(dict.fromkeys(owner for owner, _, _ in place))
    entities = [name for name in animals if name != _LANDMARKS] or animals
    joints = list(dict.fromkeys(joint for owner, joint, _ in place if owner in entities))
    if not joints:
        raise UserError(f"{sheet.path} has no x or y under `coords`. Export it again from DeepLabCut.")
    grid = read_grid(sheet, [" ".join(key) for key in keys], len(headings)).without_empty_rows()
    parts = [*"xy", *"z" * ("z" in coords), "likelihood"]
    wanted = [(owner, joint, part) for owner in entities for joint in joints for part in parts]
    cells = np.full((len(grid.table), len(wanted)), np.nan)
    cells[:, [key in place for key in wanted]] = grid.numbers([place[key] for key in wanted if key in place])
    values = cells.reshape(len(cells), len(entities), len(joints), len(parts))
    points = values[..., :-1]
    if "z" not in coords and np.nanmin(points, initial=0) > -0.1 * np.nanmax(points, initial=0):
        points[(points < 0).any(axis=-1)] = np.nan
    notes = [f'The points of "{_LANDMARKS}" belong to no animal, and are not used.'] * (entities != animals)
    return from_grid(
        "DeepLabCut", grid.frames(0), entities, joints=joints, points=points, confidence=values[..., -1], notes=notes
    )


def _headings(head: list[Row]) -> dict[str, list[str]]:
    return {cells[0].lower(): cells for _, cells in takewhile(lambda row: row[1][0].lower() in _HEADINGS, head)}
