"""The plain table: a row for each frame, or for each frame and entity. MediaPipe's tables are read as such."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from svrnn_jax.data import names
from svrnn_jax.data.io.cells import Row, as_seconds, find_header, looks_numeric
from svrnn_jax.data.io.poses import deeplabcut, mediapipe
from svrnn_jax.data.io.poses.assemble import Detections
from svrnn_jax.data.io.poses.columns import Layout, layout
from svrnn_jax.data.io.poses.grid import Grid, read_grid
from svrnn_jax.data.missing import nanmean, nanmedian
from svrnn_jax.data.recording import Annotation
from svrnn_jax.errors import UserError

_TEXT_ROLES = ("entity", "label", "subject")
_CROWDED = 0.2
"""If this share of the rows repeat a frame with a pose far from the last, they are other individuals."""


def read_table(path: Path) -> Detections:
    sheet = find_header(path, lambda head: deeplabcut.is_header(head) or _is_header(head))
    if sheet is None:
        raise UserError(
            f"{path} has no header above rows of numbers. Give it one such as frame,head_x,head_y, in UTF-8."
        )
    if deeplabcut.is_header(sheet.head):
        return deeplabcut.read(sheet)
    columns = layout(sheet.header, str(path))
    text = [columns.roles[role] for role in _TEXT_ROLES if role in columns.roles]
    return _detections(read_grid(sheet, sheet.header, text=text), columns, str(path))


def read_data_frame(table: pd.DataFrame, place: str) -> Detections:
    header = [str(name) for name in table.columns]
    numbered = table.set_axis(range(len(header)), axis=1).reset_index(drop=True)
    return _detections(Grid(numbered, header, lambda index: f"{place}, row {index}"), layout(header, place), place)


def _is_header(head: list[Row]) -> bool:
    """Names, about as many as the next row has cells, above numbers."""
    if len(head) < 2:
        return False
    cells, below = head[0][1], [row for _, row in head[1:]]
    named = sum(bool(cell) and not looks_numeric(cell) for cell in cells)
    filled = max(sum(map(bool, row)) for row in below)
    numeric = sum(map(looks_numeric, below[0])) > 0 or (
        named > 2 and any(any(map(looks_numeric, row)) for row in below)
    )
    # A cell that holds another separator shows that this one is wrong.
    split = not any(cell.count(other) > (other == ",") for cell in cells for other in ",;\t|")
    return named >= max(0.6 * filled, 1 + (filled > 1)) and numeric and split and (len(cells) > 1 or filled == 1)


def _detections(grid: Grid, columns: Layout, place: str) -> Detections:
    roles = columns.roles
    if roles.keys() & {"frame", "time", "milliseconds", "entity"}:
        grid = grid.without_empty_rows()
    else:
        # With nothing else to count frames by, an empty row is a frame in which nobody was seen.
        grid = grid._replace(table=grid.table.loc[: grid.table.last_valid_index()])
    if grid.table.empty:
        raise UserError(f"{place} has no frames. Leave it out.")
    entities, listed = np.zeros(len(grid.table), int), ["0"]
    if "entity" in roles:
        typed = pd.Series(grid.text(roles["entity"]))
        entities, listed = pd.factorize(typed.mask(typed == ""))
        listed = list(listed) or ["0"]
        entities = np.maximum(entities, 0) if len(listed) == 1 else entities
    frames, times = _clock(grid, roles, entities)
    words = [name for name, column in columns.features.items() if grid.is_text(column)]
    features = {name: column for name, column in columns.features.items() if name not in words}
    points = grid.numbers([column for own in columns.joints.values() for column in own])
    confidence = np.full((len(frames), len(columns.joints)), np.nan)
    sure = [index for index, joint in enumerate(columns.joints) if joint in columns.confidences]
    confidence[:, sure] = grid.numbers(
        [columns.confidences[joint] for joint in columns.joints if joint in columns.confidences]
    )
    subjects = set(grid.text(roles["subject"])) - {""} if "subject" in roles else set()
    if len(subjects) > 1 and "entity" not in roles:
        raise UserError(f"{place} holds several subjects ({names.listed(sorted(subjects))}). Give each its own file.")
    ignored = [*columns.ignored, *words]
    found = Detections(
        "table",
        frames,
        entities,
        listed,
        list(columns.joints),
        points.reshape(len(frames), len(columns.joints), -1) if columns.joints else None,
        confidence if sure else None,
        columns=list(features),
        signals=grid.numbers(list(features.values())),
        times=times,
        subject="+".join(sorted(subjects)),
        annotations=_marks(grid.text(roles["label"]), frames, entities, listed, place) if "label" in roles else (),
        notes=[f"These columns are not used: {names.listed(ignored)}."] * bool(ignored),
    )
    found = _with_repeats_explained(found, grid, "entity" in roles)
    size = [nanmedian(grid.numbers([roles[side]])) for side in ("width", "height") if side in roles]
    return mediapipe.converted(found, size) if mediapipe.is_landmarks(found) else found


def _clock(grid: Grid, roles: dict[str, int], entities: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    times = None
    if "time" in roles:
        times = _seconds(grid, roles["time"])
    elif "milliseconds" in roles:
        times = grid.numbers([roles["milliseconds"]])[:, 0] / 1000
    if "frame" in roles:
        frames = grid.frames(roles["frame"])
    elif times is not None:
        for position in np.flatnonzero(np.isnan(times)):
            raise UserError(f"{grid.line(grid.table.index[position])} has no time. Fill it in, or delete the row.")
        frames = np.unique(times, return_inverse=True)[1]
        if frames.max() < len(frames) / (entities.max() + 1) / 5:
            # A clock that is much coarser than the rows cannot number them.
            frames = pd.Series(entities).groupby(entities).cumcount().to_numpy()
    else:
        frames = pd.Series(entities).groupby(entities).cumcount().to_numpy()
    if times is None and "fps" in roles and (fps := nanmedian(grid.numbers([roles["fps"]]))) > 0:
        times = frames / fps
    return frames, times


def _seconds(grid: Grid, column: int) -> np.ndarray:
    cells = grid.table[column]
    if pd.api.types.is_numeric_dtype(cells):
        return grid.numbers([column])[:, 0]
    if pd.api.types.is_timedelta64_dtype(cells):
        return cells.dt.total_seconds().to_numpy()
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    if dates.notna().all():
        return (dates - dates.min()).dt.total_seconds().to_numpy()
    return as_seconds(cells, grid.mark, grid.place(column))


def _with_repeats_explained(found: Detections, grid: Grid, named: bool) -> Detections:
    """Rows that share a frame are repeats or anonymous individuals. A count that starts again is neither."""
    assert found.entities is not None
    order = np.argsort(found.entities, kind="stable")
    frames, same = found.frames[order], np.diff(found.entities[order]) == 0
    pairs = pd.DataFrame({"frame": found.frames, "entity": found.entities})
    back = order[1:][same & (np.diff(frames) < 0)]
    if len(back) and pairs.duplicated().mean() > _CROWDED:
        raise UserError(
            f"{grid.line(grid.table.index[back.min()])}: the frames start again. "
            "Put each recording in its own file, or name the individuals in a column `entity`."
        )
    if found.points is None:
        return found
    repeats = np.flatnonzero(np.diff(found.frames) == 0)
    poses = found.points[repeats]
    apart = nanmean(np.abs(found.points[repeats + 1] - poses), (1, 2))
    others = np.sum(apart > 0.7 * nanmean(np.abs(poses - nanmean(poses, 1)[:, None]), (1, 2)))
    anonymous = (found.entities < 0).any() and np.isfinite(found.points[found.entities < 0]).any()
    if anonymous:
        position = np.flatnonzero((found.entities < 0) & np.isfinite(found.points).any(axis=(1, 2)))[0]
        raise UserError(f"{grid.line(grid.table.index[position])} has no entity. Name it, or remove the column.")
    if (not named or len(found.names) == 1) and others > max(0.5 * len(repeats), 2):
        return replace(found, entities=None)
    return found


def _marks(
    labels: np.ndarray, frames: np.ndarray, entities: np.ndarray, listed: list[str], place: str
) -> list[Annotation]:
    """The runs of a `label` column. They belong to the scene if the entities never disagree."""
    rows = pd.DataFrame({"entity": entities, "frame": frames, "label": labels}).query("entity >= 0")
    if (rows.groupby("frame").label.nunique() == 1).all():
        rows = rows.assign(entity=-1)
    marks = []
    for entity, own in rows.drop_duplicates(["entity", "frame"]).sort_values("frame").groupby("entity"):
        text, numbers = own.label.to_numpy(), own.frame.to_numpy()
        name = listed[entity] if entity >= 0 else ""
        for start, stop in pairwise([0, *(1 + np.flatnonzero(text[1:] != text[:-1])), len(text)]):
            if text[start]:
                where = f"{place}, frame {numbers[start]}"
                marks.append(Annotation(where, "", text[start], numbers[start], numbers[stop - 1], entity=name))
    return marks
