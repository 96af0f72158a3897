"""DeepLabCut's CSV files, with three header rows for one animal and four for several."""

from itertools import product, takewhile

import numpy as np

from svrnn_jax.data.io.cells import Row, Sheet, parse_table
from svrnn_jax.data.io.poses.assemble import Detections, from_grid
from svrnn_jax.errors import UserError

_HEADINGS = ("scorer", "individuals", "bodyparts", "coords")


def is_header(head: list[Row]) -> bool:
    """Tell whether these rows begin with DeepLabCut's header."""
    return {"bodyparts", "coords"} <= _headings(head).keys()


def read_deeplabcut(sheet: Sheet) -> Detections:
    """Read the animals' points. The individual "single", which holds the points of no animal, is left out."""
    headings = _headings(sheet.head)
    coords = [cell.lower() for cell in headings["coords"]]
    keys = list(zip(headings.get("individuals", ["0"] * len(coords)), headings["bodyparts"], coords, strict=False))
    columns = {key: column for column, key in enumerate(keys) if key[2] in ("x", "y", "z", "likelihood")}
    individuals = list(dict.fromkeys(individual for individual, _, _ in columns))
    animals = [name for name in individuals if name != "single"] or individuals
    joints = list(dict.fromkeys(joint for individual, joint, _ in columns if individual in animals))
    if not joints:
        raise UserError(f"{sheet.path} has no x or y under `coords`. Export it again from DeepLabCut.")
    table = parse_table(sheet, [" ".join(key) for key in keys], len(headings)).without_empty_rows()
    parts = ["x", "y", "z", "likelihood"] if "z" in coords else ["x", "y", "likelihood"]
    wanted = list(product(animals, joints, parts))
    flat = np.full((len(table.cells), len(wanted)), np.nan)
    flat[:, [key in columns for key in wanted]] = table.columns([columns[key] for key in wanted if key in columns])
    values = flat.reshape(len(flat), len(animals), len(joints), len(parts))
    points, scores = values[..., :-1], values[..., -1]
    # If the coordinates are pixels, a negative one is off the picture.
    if "z" not in coords and np.nanmin(points, initial=0) > -0.1 * np.nanmax(points, initial=0):
        points[(points < 0).any(axis=-1)] = np.nan
    notes = ['The points of "single" belong to no animal, and are not used.'] if animals != individuals else []
    frames = table.frames(0)
    return from_grid("DeepLabCut", frames, animals, joints=joints, points=points, confidence=scores, notes=notes)


def _headings(head: list[Row]) -> dict[str, list[str]]:
    """Collect the header's rows, by their first cell."""
    return {cells[0].lower(): cells for _, cells in takewhile(lambda row: row[1][0].lower() in _HEADINGS, head)}
