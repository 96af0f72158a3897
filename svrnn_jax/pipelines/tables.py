"""Beliefs as the three tables: `frames.csv`, `segments.csv` and `clips.csv`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from svrnn_jax.data.recording import Recording
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.storage import replacing
from svrnn_jax.tasks.detect import steady_labels
from svrnn_jax.tasks.recognise import Beliefs, clip_belief


class Tables(NamedTuple):
    frames: pd.DataFrame
    segments: pd.DataFrame
    clips: pd.DataFrame


def make_tables(predictor: Predictor, recordings: Sequence[Recording], beliefs: Sequence[Beliefs]) -> Tables:
    """An entity has rows only for the frames that it is in. A segment is a run of one steady label."""
    frames, segments, clips = [], [], []
    for recording, belief in zip(recordings, beliefs, strict=True):
        for level in predictor.model.spec.schema.levels:
            classes, present = np.array(level.classes), recording.present(level)
            for slot, entity in enumerate(recording.holders(level)):
                times = np.flatnonzero(present[:, slot])
                if not len(times):
                    continue
                numbers, holder = recording.frames[times], {"entity": entity, "level": level.name}
                current, following = (side[level.name][times, slot] for side in belief)
                now = _best(classes, current)
                then = {f"next_{column}": values for column, values in _best(classes, following).items()}
                steady = steady_labels(current, predictor.pipeline.patience)
                then["steady_label"] = classes[steady.live]
                frames.append({"recording": recording.name, "frame": numbers} | holder | now | then)
                holder = {"recording": recording.name} | holder
                probability = current[np.arange(len(times)), steady.settled]
                segments.append(holder | _runs(times, numbers, classes[steady.settled], probability))
                clips.append(holder | _best(classes, clip_belief(current, predictor.pipeline.clip_frames)[None]))
    return Tables(*(pd.concat(map(pd.DataFrame, parts), ignore_index=True) for parts in (frames, segments, clips)))


def write_tables(tables: Tables, folder: Path) -> None:
    for name, table in tables._asdict().items():
        with replacing(folder / f"{name}.csv") as path:
            table.map(_as_text).to_csv(path, index=False, float_format="%.6f")


def _best(classes: np.ndarray, probabilities: np.ndarray) -> dict[str, np.ndarray]:
    return {"label": classes[probabilities.argmax(axis=-1)], "probability": probabilities.max(axis=-1)}


def _runs(times: np.ndarray, numbers: np.ndarray, labels: np.ndarray, probability: np.ndarray) -> dict[str, np.ndarray]:
    starts = np.flatnonzero(np.r_[True, (labels[1:] != labels[:-1]) | (np.diff(times) > 1)])
    ends = np.r_[starts[1:], len(times)]
    mean = np.add.reduceat(probability, starts) / (ends - starts)
    return {"start": numbers[starts], "end": numbers[ends - 1], "label": labels[starts], "probability": mean}


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
