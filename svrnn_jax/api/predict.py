"""Labelling recordings with a trained model."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from svrnn_jax.api.inputs import Data, notes_of, read, source_files
from svrnn_jax.api.outputs import check_results, writing_results
from svrnn_jax.data.recording import Recording, Up
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.pipelines.saving import load_model
from svrnn_jax.pipelines.tables import Tables, as_tables, write_tables
from svrnn_jax.pipelines.timelines import Predictions
from svrnn_jax.report.bands import prediction_sections
from svrnn_jax.report.blocks import Section, Table, as_text
from svrnn_jax.report.render import write_page

type ModelOrFolder = Predictor | str | Path


class Prediction(NamedTuple):
    """The tables, and what the command prints."""

    tables: Tables
    text: str


def predict(
    model: ModelOrFolder,
    data: Data,
    *,
    out: str | Path | None = None,
    ahead: int = 1,
    fps: float | None = None,
    up: Up | None = None,
) -> Prediction:
    """Label every frame. With `out`, write the tables and a page of timelines into that folder.

    Args:
        ahead: `next_label` is what is expected this many frames on.
        fps: for recordings that do not give their rate. Without it they are taken to have that of the training files.
        up: the recordings' vertical axis, if it is not that of the training files.
    """
    if ahead < 1:
        raise UserError(f"--ahead is {ahead}. Give 1 or more frames.")
    predictor, recordings = open_inputs(model, data, fps, up)
    if out is not None:
        check_results(Path(out), "--out", source_files(recordings))
    predictions = predict_with_notes(predictor, recordings, ahead)
    tables = as_tables(predictions.all_timelines)
    totals = _totals(tables)
    if out is not None:
        with writing_results(Path(out), "--out") as staging:
            write_tables(tables, staging)
            sections = [totals, *prediction_sections(predictor.levels, [predictions], "Timelines")]
            lead = f"Model labels of {len(recordings)} recordings."
            write_page(staging / "report.html", "Timelines", lead, predictions.notes, sections)
    return Prediction(tables, as_text([totals], predictions.notes))


def as_predictor(model: ModelOrFolder) -> Predictor:
    """Open a model, unless it is open already."""
    return model if isinstance(model, Predictor) else load_model(model)


def open_inputs(
    model: ModelOrFolder, data: Data, fps: float | None, up: Up | None
) -> tuple[Predictor, list[Recording]]:
    """Open a model, and read recordings as its training files were read."""
    predictor = as_predictor(model)
    return predictor, read(data, fps=fps, confidence=predictor.file_preprocessor.confidence, up=up)


def predict_with_notes(predictor: Predictor, recordings: Sequence[Recording], ahead: int = 1) -> Predictions:
    """Predict, and add notes on how the recordings were read and fitted to the model."""
    predictions, rate = predictor.predict(recordings, ahead), predictor.file_preprocessor.clock.fps
    if not predictions.all_timelines:
        raise UserError(
            f"Nobody is seen in {recordings[0].place} or any other recording. Check it with `svrnn inspect`."
        )
    notes = [*notes_of(predictions.recordings), *predictions.notes]
    if rate and any(recording.times is None for recording in predictions.recordings):
        notes.append(f"Recordings with no rate were taken to have the training files' ({rate:g} a second).")
    if not rate and len({round(recording.fps or 0) for recording in predictions.recordings}) > 1:
        notes.append(
            "The model knows no rate, so these recordings' different rates are not evened out. Train with --fps."
        )
    return predictions._replace(notes=notes)


def _totals(tables: Tables) -> Section:
    sums = tables.summary.groupby(["level", "label"], sort=False)[["frames", "bouts"]].sum()
    shares = sums.frames / sums.frames.groupby("level").transform("sum")
    rows = [[*key, f"{shares[key]:.1%}", str(frames), str(bouts)] for key, frames, bouts in sums.itertuples()]
    table = Table(["level", "label", "share", "frames", "bouts"], rows)
    return Section("Model labels", "Over all recordings. `summary.csv` has each one's time, bouts and latency.", table)
