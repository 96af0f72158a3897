"""The plain pose table: a row for each frame, or for each frame and entity. MediaPipe's tables are of this form."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from svrnn_jax.data.io.cells import Row, Table, as_seconds, find_header, looks_numeric, parse_table
from svrnn_jax.data.io.poses import deeplabcut, mediapipe
from svrnn_jax.data.io.poses.assemble import Detections
from svrnn_jax.data.io.poses.columns import Layout, layout
from svrnn_jax.data.missing import nanmean, nanmedian
from svrnn_jax.data.names import join_names
from svrnn_jax.data.recording import Annotation
from svrnn_jax.errors import UserError

_MAX_REPEATED = 0.2
"""If frame numbers go back and more than this share of the rows repeat one, the file holds several recordings."""


def read_table(path: Path) -> Detections:
    """Read a text table of poses or sensor values, in the plain layout or in DeepLabCut's."""
    if (sheet := find_header(path, lambda head: deeplabcut.is_header(head) or _is_header(head))) is None:
        remedy = "Give it one such as frame,head_x,head_y, in UTF-8."
        raise UserError(f"{path} has no header above rows of numbers. {remedy}")
    if deeplabcut.is_header(sheet.head):
        return deeplabcut.read_deeplabcut(sheet)
    columns = layout(sheet.header, str(path))
    text = [columns.roles[role] for role in ("entity", "label", "subject") if role in columns.roles]
    return _detections(parse_table(sheet, sheet.header, text=text), columns, str(path))


def read_data_frame(data_frame: pd.DataFrame, place: str) -> Detections:
    """Read a DataFrame that has the columns of a plain table. `place` names it in messages."""
    header = [str(name) for name in data_frame.columns]
    cells = data_frame.set_axis(range(len(header)), axis=1).reset_index(drop=True)
    return _detections(Table(cells, header, lambda index: f"{place}, row {index}"), layout(header, place), place)


def _is_header(head: list[Row]) -> bool:
    """Tell whether the first row has names, about as many as later rows have cells, with numbers below them."""
    header, *below = [cells for _, cells in head]
    if not below:
        return False
    named = sum(bool(cell) and not looks_numeric(cell) for cell in header)
    filled = max(sum(map(bool, cells)) for cells in below)
    enough_names = named >= max(0.6 * filled, 2 if filled > 1 else 1) and (len(header) > 1 or filled == 1)
    has_numbers = any(looks_numeric(cell) for cells in (below if named > 2 else below[:1]) for cell in cells)
    # A name that holds another separator shows that this one is wrong, though it may have one comma.
    is_split = not any(cell.count(",") > 1 or set(cell) & set(";\t|") for cell in header)
    return enough_names and has_numbers and is_split


def _detections(table: Table, columns: Layout, place: str) -> Detections:
    roles = columns.roles
    if roles.keys() & {"frame", "time", "milliseconds", "entity"}:
        table = table.without_empty_rows()
    else:
        # With nothing else to count frames by, an empty row is a frame in which nobody was seen.
        table = table._replace(cells=table.cells.loc[: table.cells.last_valid_index()])
    if table.cells.empty:
        raise UserError(f"{place} has no frames. Leave it out.")
    entities, entity_names = _entities(table, roles)
    frames, times = _frames_and_times(table, roles, entities)
    text_columns = [name for name, column in columns.features.items() if table.is_text(column)]
    features = {name: column for name, column in columns.features.items() if name not in text_columns}
    points = table.columns([column for axes in columns.joints.values() for column in axes])
    confidence = np.full((len(frames), len(columns.joints)), np.nan)
    scored = [joint in columns.confidences for joint in columns.joints]
    confidence[:, scored] = table.columns(list(columns.confidences.values()))
    subjects = sorted(set(table.text(roles["subject"])) - {""}) if "subject" in roles else []
    if len(subjects) > 1 and "entity" not in roles:
        raise UserError(f"{place} holds several subjects ({join_names(subjects)}). Give each its own file.")
    ignored = columns.ignored + text_columns
    detections = Detections(
        "table",
        frames,
        entities,
        entity_names,
        joints=list(columns.joints),
        points=points.reshape(len(frames), len(columns.joints), -1) if columns.joints else None,
        confidence=confidence if columns.confidences else None,
        columns=list(features),
        signals=table.columns(list(features.values())),
        times=times,
        subject="+".join(subjects),
        notes=[f"These columns are not used: {join_names(ignored)}."] if ignored else [],
    )
    if "label" in roles:
        detections = replace(detections, annotations=_label_runs(detections, table.text(roles["label"]), place))
    _check_rows(table, frames, entities, points)
    if len(entity_names) == 1 and _repeats_are_other_individuals(detections):
        detections = replace(detections, entities=None)
    size = [nanmedian(table.column(roles[side])) for side in ("width", "height") if side in roles]
    return mediapipe.converted(detections, size) if mediapipe.is_landmarks(detections) else detections


def _entities(table: Table, roles: dict[str, int]) -> tuple[np.ndarray, list[str]]:
    """Number each row's entity, and list their names. An empty cell is -1 if there are several entities."""
    if "entity" not in roles:
        return np.zeros(len(table.cells), int), ["0"]
    typed = pd.Series(table.text(roles["entity"]))
    entities, names = pd.factorize(typed.mask(typed == ""))
    return (entities, list(names)) if len(names) > 1 else (np.zeros_like(entities), list(names) or ["0"])


def _frames_and_times(
    table: Table, roles: dict[str, int], entities: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """Find each row's frame number, and its time in seconds if the table gives times or a rate."""
    frames = times = None
    if "time" in roles:
        times = _seconds(table, roles["time"])
    elif "milliseconds" in roles:
        times = table.column(roles["milliseconds"]) / 1000
    if "frame" in roles:
        frames = table.frames(roles["frame"])
    elif times is not None:
        if np.isnan(times).any():
            raise UserError(f"{table.place(np.isnan(times).argmax())} has no time. Fill it in, or delete the row.")
        ticks = np.unique(times, return_inverse=True)[1]
        # A clock that is much coarser than the rows cannot number them.
        frames = ticks if ticks.max() >= len(ticks) / (entities.max() + 1) / 5 else None
    if frames is None:
        frames = pd.Series(entities).groupby(entities).cumcount().to_numpy()
    if times is None and "fps" in roles and (fps := nanmedian(table.column(roles["fps"]))) > 0:
        times = frames / fps
    return frames, times


def _seconds(table: Table, column: int) -> np.ndarray:
    """Read a column of numbers, durations, dates or clock times as seconds."""
    cells = table.cells[column]
    if pd.api.types.is_numeric_dtype(cells):
        return table.column(column)
    if pd.api.types.is_timedelta64_dtype(cells):
        return cells.dt.total_seconds().to_numpy()
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
    if dates.notna().all():
        return (dates - dates.min()).dt.total_seconds().to_numpy()
    return as_seconds(cells, table.decimal, lambda row: table.place(row, column))


def _check_rows(table: Table, frames: np.ndarray, entities: np.ndarray, coordinates: np.ndarray) -> None:
    """Refuse frame numbers that start again, and a pose without an entity among named ones."""
    order = np.argsort(entities, kind="stable")
    restarts = order[1:][(np.diff(entities[order]) == 0) & (np.diff(frames[order]) < 0)]
    if len(restarts) and pd.DataFrame({"frame": frames, "entity": entities}).duplicated().mean() > _MAX_REPEATED:
        remedy = "Put each recording in its own file, or name the individuals in a column `entity`."
        raise UserError(f"{table.place(restarts.min())}: the frames start again. {remedy}")
    unnamed = np.flatnonzero(entities < 0)
    if len(unnamed_poses := unnamed[np.isfinite(coordinates[unnamed]).any(axis=1)]):
        raise UserError(f"{table.place(unnamed_poses[0])} has no entity. Name it, or remove the column.")


def _repeats_are_other_individuals(detections: Detections) -> bool:
    """Tell whether most rows that repeat a frame number have a pose far from that of the row before."""
    if detections.points is None:
        return False
    repeats = np.flatnonzero(np.diff(detections.frames) == 0)
    poses = detections.points[repeats]
    distances = nanmean(np.abs(detections.points[repeats + 1] - poses), (1, 2))
    sizes = nanmean(np.abs(poses - nanmean(poses, 1)[:, None]), (1, 2))
    return bool(np.sum(distances > 0.7 * sizes) > max(0.5 * len(repeats), 2))


def _label_runs(detections: Detections, labels: np.ndarray, place: str) -> list[Annotation]:
    """Make an annotation of each run in a `label` column. They belong to the scene if the entities never disagree."""
    rows = pd.DataFrame({"entity": detections.entities, "frame": detections.frames, "label": labels})
    rows = rows[rows.entity >= 0]
    if (rows.groupby("frame").label.nunique() == 1).all():
        rows = rows.assign(entity=-1)
    annotations = []
    for entity, group in rows.drop_duplicates(["entity", "frame"]).sort_values("frame").groupby("entity"):
        text, frames = group.label.to_numpy(), group.frame.to_numpy()
        name = detections.entity_names[entity] if entity >= 0 else ""
        for start, stop in pairwise([0, *(1 + np.flatnonzero(text[1:] != text[:-1])), len(text)]):
            if label := text[start]:
                first, last = frames[start], frames[stop - 1]
                annotations.append(Annotation(f"{place}, frame {first}", "", label, first, last, entity=name))
    return annotations
