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

from svrnn_jax.data.recording import Recording, usual_step
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.pipelines.timelines import Timeline, timelines
from svrnn_jax.storage import replacing
from svrnn_jax.tasks.recognise import Beliefs

Columns = dict[str, Any]
"""Arrays of one length, and single values that hold for all of their rows."""


class Tables(NamedTuple):
    frames: pd.DataFrame
    segments: pd.DataFrame
    clips: pd.DataFrame
    summary: pd.DataFrame


def make_tables(predictor: Predictor, recordings: Sequence[Recording], beliefs: Sequence[Beliefs]) -> Tables:
    settings = (predictor.levels, predictor.pipeline, predictor.calibration)
    return as_tables([line for pair in zip(recordings, beliefs, strict=True) for line in timelines(*settings, *pair)])


def as_tables(lines: Sequence[Timeline]) -> Tables:
    """Columns in seconds are there if any recording has times."""
    return Tables(*(_joined([part(line) for line in lines]) for part in (_frames, _segments, _clips, _summary)))


def write_tables(tables: Tables, folder: Path) -> None:
    for name, table in tables._asdict().items():
        write_csv(table, folder / f"{name}.csv")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """With Arrow, which is ten times as fast as pandas. It quotes all text or none, so the header is written apart."""
    columns, quoted = {}, False
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            columns[name] = pyarrow.array(column.round(6), from_pandas=True)
        else:
            codes, words = pd.factorize(column.fillna(""))
            columns[name] = pyarrow.array([_as_text(word) for word in words], pyarrow.string()).take(codes)
            quoted |= any(set(word) & set(',"\r\n') for word in words)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(_as_text, table.columns))
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if quoted else "none")
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(header.getvalue().encode())
        pyarrow.csv.write_csv(pyarrow.table(columns), file, options)


def _frames(line: Timeline) -> Columns:
    classes, times = np.array(line.level.classes, object), line.recording.times
    return {
        "recording": line.recording.name,
        "frame": line.recording.frames[line.rows],
        **_holder(line),
        **_best(classes, line.current),
        **{f"next_{column}": values for column, values in _best(classes, line.following).items()},
        "steady_label": classes[line.live],
        **({} if times is None else {"time": times[line.rows]}),
        **_each(line, line.current),
    }


def _segments(line: Timeline) -> Columns:
    edges, recording = line.edges, line.recording
    first, last = line.rows[edges[:-1]], line.rows[edges[1:] - 1]
    columns = _holder(line) | {
        "start": recording.frames[first],
        "end": recording.frames[last],
        "label": np.array(line.level.classes, object)[line.settled[edges[:-1]]],
        "probability": np.add.reduceat(line.current[np.arange(edges[-1]), line.settled], edges[:-1]) / np.diff(edges),
    }
    if recording.times is not None:
        columns |= {
            "start_time": recording.times[first],
            "end_time": recording.times[last] + usual_step(recording.times),
        }
    return columns


def _clips(line: Timeline) -> Columns:
    return _holder(line) | _best(np.array(line.level.classes, object), line.clip[None]) | _each(line, line.clip[None])


def _summary(line: Timeline) -> Columns:
    """A row for each class. Latency runs from the recording's first frame to the first bout, if there is one."""
    labels, starts, stops = np.array(line.segments).T
    count, recording = len(line.level.classes), line.recording

    def totals(clock: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        latency = np.full(count, np.nan)
        np.fmin.at(latency, labels, clock[starts] - clock[0])
        return np.bincount(labels, clock[stops - 1] - clock[starts] + usual_step(clock), count), latency

    frames, latency = totals(recording.frames)
    columns = _holder(line) | {"label": np.array(line.level.classes, object), "frames": frames.round().astype(int)}
    columns |= {
        "share": frames / frames.sum(),
        "bouts": np.bincount(labels, minlength=count),
        "latency_frames": latency,
    }
    if recording.times is not None:
        columns["seconds"], columns["latency_seconds"] = totals(recording.times)
    return columns


def _holder(line: Timeline) -> Columns:
    return {"recording": line.recording.name, "entity": line.entity, "level": line.level.name}


def _best(classes: np.ndarray, probabilities: np.ndarray) -> Columns:
    return {"label": classes[probabilities.argmax(axis=-1)], "probability": probabilities.max(axis=-1)}


def _each(line: Timeline, probabilities: np.ndarray) -> Columns:
    return {f"probability_{name}": probabilities[:, index] for index, name in enumerate(line.level.classes)}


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
