"""Timelines as tables: `frames.csv`, `segments.csv`, `clips.csv` and `summary.csv`."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from svrnn_jax.data.recording import usual_step
from svrnn_jax.pipelines.timelines import Timeline
from svrnn_jax.storage import replacing

type Columns = dict[str, Any]
"""Arrays of one length, and single values that hold for all of their rows."""


class Tables(NamedTuple):
    """The result tables. docs/reference.md lists their columns."""

    frames: pd.DataFrame
    segments: pd.DataFrame
    clips: pd.DataFrame
    summary: pd.DataFrame


def as_tables(timelines: Sequence[Timeline]) -> Tables:
    """Make the four tables. Columns in seconds are there if any recording has times."""
    return Tables._make(_joined(list(map(part, timelines))) for part in (_frames, _segments, _clips, _summary))


def write_tables(tables: Tables, folder: Path) -> None:
    """Write each table as a CSV file of its name."""
    for name, table in tables._asdict().items():
        write_csv(table, folder / f"{name}.csv")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table with Arrow, which is ten times as fast as pandas."""
    columns, quoted = {}, False
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            columns[name] = pyarrow.array(column.round(6), from_pandas=True)
        else:
            codes, words = pd.factorize(column.fillna(""))
            columns[name] = pyarrow.array([_as_text(word) for word in words], pyarrow.string()).take(codes)
            quoted |= any(set(word) & set(',"\r\n') for word in words)
    # Arrow quotes all text or none, so the header is written apart.
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(_as_text, table.columns))
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if quoted else "none")
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(header.getvalue().encode())
        pyarrow.csv.write_csv(pyarrow.table(columns), file, options)


def _frames(timeline: Timeline) -> Columns:
    classes, times = np.array(timeline.level.classes, object), timeline.recording.times
    return {
        "recording": timeline.recording.name,
        "frame": timeline.recording.frames[timeline.rows],
        **_holder(timeline),
        **_likeliest(classes, timeline.current),
        **{f"next_{column}": values for column, values in _likeliest(classes, timeline.following).items()},
        "steady_label": classes[timeline.live],
        **({} if times is None else {"time": times[timeline.rows]}),
        **_all_classes(timeline, timeline.current),
    }


def _segments(timeline: Timeline) -> Columns:
    edges, recording = timeline.edges, timeline.recording
    first, last = timeline.rows[edges[:-1]], timeline.rows[edges[1:] - 1]
    columns = _holder(timeline) | {
        "start": recording.frames[first],
        "end": recording.frames[last],
        "label": np.array(timeline.level.classes, object)[timeline.settled[edges[:-1]]],
        "probability": np.add.reduceat(timeline.current[np.arange(edges[-1]), timeline.settled], edges[:-1])
        / np.diff(edges),
    }
    if recording.times is not None:
        columns["start_time"] = recording.times[first]
        columns["end_time"] = recording.times[last] + usual_step(recording.times)
    return columns


def _clips(timeline: Timeline) -> Columns:
    return (
        _holder(timeline)
        | _likeliest(np.array(timeline.level.classes, object), timeline.clip[None])
        | _all_classes(timeline, timeline.clip[None])
    )


def _summary(timeline: Timeline) -> Columns:
    """Give a row for each class. Latency runs from the recording's first frame to the first bout, if there is one."""
    labels, starts, stops = np.array(timeline.segments).T
    count, recording = len(timeline.level.classes), timeline.recording

    def totals(clock: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        latency = np.full(count, np.nan)
        np.fmin.at(latency, labels, clock[starts] - clock[0])
        return np.bincount(labels, clock[stops - 1] - clock[starts] + usual_step(clock), count), latency

    frames, latency = totals(recording.frames)
    columns = _holder(timeline) | {"label": np.array(timeline.level.classes, object)}
    columns |= {"frames": frames.round().astype(int), "share": frames / frames.sum()}
    columns |= {"bouts": np.bincount(labels, minlength=count), "latency_frames": latency}
    if recording.times is not None:
        columns["seconds"], columns["latency_seconds"] = totals(recording.times)
    return columns


def _holder(timeline: Timeline) -> Columns:
    return {"recording": timeline.recording.name, "entity": timeline.entity, "level": timeline.level.name}


def _likeliest(classes: np.ndarray, probabilities: np.ndarray) -> Columns:
    return {"label": classes[probabilities.argmax(axis=-1)], "probability": probabilities.max(axis=-1)}


def _all_classes(timeline: Timeline, probabilities: np.ndarray) -> Columns:
    return {f"probability_{name}": probabilities[:, index] for index, name in enumerate(timeline.level.classes)}


def _joined(parts: Sequence[Columns]) -> pd.DataFrame:
    lengths, columns = [len(part["label"]) for part in parts], {}
    for name in dict.fromkeys(name for part in parts for name in part):
        cells = [part.get(name, np.float32("nan")) for part in parts]
        if isinstance(cells[0], str):
            columns[name] = pd.Series(cells, dtype=str).repeat(lengths).array
        else:
            columns[name] = np.concatenate(list(map(np.broadcast_to, cells, lengths)))
    return pd.DataFrame(columns, copy=False)


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
