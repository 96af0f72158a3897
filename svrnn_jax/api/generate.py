"""Continuing someone's own recordings, in their own joints, units and frames."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from svrnn_jax.api.inputs import Data, notes_of, source_files
from svrnn_jax.api.outputs import check_results, writing_results
from svrnn_jax.api.predict import ModelOrFolder, open_inputs
from svrnn_jax.data.names import join_names
from svrnn_jax.data.recording import Recording, Up
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.pipelines.tables import write_csv
from svrnn_jax.report.futures import future_section
from svrnn_jax.report.render import write_page

MAX_FRAMES = 20_000_000
"""Over all recordings, futures and entities."""


class Generation(NamedTuple):
    """Recording tables, named `<recording>.mean` and `<recording>.sample_<k>`, and what the command prints."""

    futures: dict[str, pd.DataFrame]
    text: str


def generate(
    model: ModelOrFolder,
    data: Data,
    *,
    observe: int,
    frames: int,
    samples: int = 3,
    label: str | Mapping[str, str] | None = None,
    given: str | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    fps: float | None = None,
    up: Up | None = None,
) -> Generation:
    """Generate the `frames` frames after the first `observe` of each recording: their mean, and `samples` futures.

    Args:
        label: a class to steer to, or one for each of several levels.
        given: an entity that goes on as recorded, for the others to answer.
    """
    for flag, count, least in (
        ("observe", observe, 1),
        ("frames", frames, 1),
        ("samples", samples, 0),
        ("seed", seed, 0),
    ):
        if not least <= count < 2**32:
            raise UserError(f"--{flag} is {count}. Give {least} or more.")
    predictor, recordings = open_inputs(model, data, fps, up)
    predictor.require("synthesise")
    notes = notes_of(predictor.file_preprocessor.conform(recordings))
    recordings = [recording.poses if recording.is_video else recording for recording in recordings]
    recordings = predictor.file_preprocessor.assume_same_axes(recordings)
    if (total := frames * (1 + samples) * sum(len(recording.entity_names) for recording in recordings)) > MAX_FRAMES:
        raise UserError(f"That is {total:,} frames, and the limit is {MAX_FRAMES:,}. Lower --frames or --samples.")
    for recording in recordings:
        _check_start(recording, observe, given)
    titles = ["mean", *(f"sample_{number}" for number in range(1, samples + 1))]
    if out is not None:
        files = [f"{recording.name}.{title}.csv" for recording in recordings for title in titles]
        check_results(Path(out), "--out", source_files(recordings), ["report.html", *files])

    pasts, label = [recording[:observe] for recording in recordings], _match_label(predictor, label)
    known = [recording[observe:].only(given) for recording in recordings] if given else None
    if label:
        futures = predictor.synthesise(pasts, frames, label=label, given=known, spread=0)
        if not predictor.ablations:
            notes.append("This model has no synthesiser, so a label changes its motion very little.")
    else:
        futures = [[mean] for mean in predictor.forecast(pasts, frames, known)]
    if samples:
        drawn = predictor.synthesise(pasts, frames, samples, label=label, given=known, seed=seed)
        futures = [mean + its_samples for mean, its_samples in zip(futures, drawn, strict=True)]

    by_title = [dict(zip(titles, its_futures, strict=True)) for its_futures in futures]
    tables = {f"{future.name}.{title}": _table(future) for named in by_title for title, future in named.items()}
    lead = f"Generated {frames} frames after the first {observe} of {len(recordings)} recordings. These are synthetic."
    if out is not None:
        with writing_results(Path(out), "--out") as staging:
            for name, table in tables.items():
                write_csv(table, staging / f"{name}.csv")
            section = future_section(predictor, recordings, by_title, observe)
            write_page(staging / "report.html", "Generated motion", lead, notes, [section])
    return Generation(tables, "\n".join([lead, *notes]))


def _check_start(recording: Recording, observe: int, given: str | None) -> None:
    place, entities = recording.place, recording.entity_names
    if len(recording) < (observe + 1 if given else observe):
        raise UserError(f"{place} has {len(recording)} frames. Give a lower --observe, or leave it out.")
    if given and (given not in entities or len(entities) < 2):
        raise UserError(f"--given {given}: {place} has {join_names(entities)}. Name one of two or more entities.")


def _match_label(predictor: Predictor, label: str | Mapping[str, str] | None) -> str | Mapping[str, str] | None:
    """Accept a class in any letter case, or as `LEVEL=CLASS`."""
    if not isinstance(label, str):
        return label
    spellings: dict[str, str | dict[str, str]] = {}
    for level in predictor.levels:
        spellings |= {f"{level.name}={name}".casefold(): {level.name: name} for name in level.classes}
        spellings |= {name.casefold(): name for name in level.classes}
    return spellings.get(label.strip().casefold(), label)


def _table(recording: Recording) -> pd.DataFrame:
    entities, points = recording.entity_names, recording.points
    columns = {"frame": np.repeat(recording.frames, len(entities))}
    if recording.times is not None:
        columns["time"] = np.repeat(recording.times, len(entities))
    if entities != ("0",):
        columns["entity"] = np.tile(entities, len(recording))
    names = [f"{joint}_{axis}" for joint in recording.joints for axis in "xyz"[: points.shape[-1]]]
    values = np.concatenate(list(recording.values.values()), axis=-1).reshape(len(columns["frame"]), -1)
    return pd.DataFrame(columns | dict(zip([*names, *recording.columns], values.T, strict=True)))
