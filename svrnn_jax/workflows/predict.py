"""Labelling recordings with a trained model."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from svrnn_jax.data.anatomy import Up
from svrnn_jax.data.intake import fitted
from svrnn_jax.data.reading import Reading
from svrnn_jax.data.walk import RESULTS
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.saved import load_model
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.pipelines.tables import Tables, as_tables, write_tables
from svrnn_jax.pipelines.timelines import Timeline, label_readings
from svrnn_jax.report.bands import timeline_sections
from svrnn_jax.report.blocks import Section, Table, as_text
from svrnn_jax.report.render import write_page
from svrnn_jax.workflows.inputs import Data, notes_of, read
from svrnn_jax.workflows.outputs import check_results, writing_results

BANDS = "The model's band is its steady label. White is where there is no label, or nobody in view."


class Prediction(NamedTuple):
    tables: Tables
    text: str


def predict(
    model: Predictor | str | Path,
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
    predictor = as_predictor(model)
    readings = read(data, fps=fps, confidence=predictor.expects.confidence)
    if out is not None:
        check_results(Path(out), "--out", [one.place for one in readings])
    readings, lines, notes = labelled_by(predictor, readings, ahead, up)
    tables, levels = as_tables(lines), predictor.model.spec.schema.levels
    sections = [totals(tables)]
    if out is not None:
        with writing_results(Path(out), "--out", [name for name in RESULTS if name != "metrics.json"]):
            write_tables(tables, Path(out))
            shown = [*sections, *timeline_sections(levels, readings, lines, "Timelines", BANDS)]
            write_page(
                Path(out, "report.html"), "Timelines", f"Model labels of {len(readings)} recordings.", notes, shown
            )
    return Prediction(tables, as_text(sections, notes))


def as_predictor(model: Predictor | str | Path) -> Predictor:
    return model if isinstance(model, Predictor) else load_model(model)


def labelled_by(
    predictor: Predictor, readings: Sequence[Reading], ahead: int, up: Up | None
) -> tuple[list[Reading], list[Timeline], list[str]]:
    """The readings as the model takes them, their timelines, and notes."""
    if ahead < 1:
        raise UserError(f"--ahead is {ahead}. Give 1 or more frames.")
    intake = predictor.expects
    readings = fitted(intake, predictor.model.spec.schema, readings, up)
    lines, notes = label_readings(predictor, readings, ahead), notes_of(readings)
    if not lines:
        raise UserError(f"Nobody is seen in {readings[0].place} or any other recording. Check it with `svrnn inspect`.")
    if intake.clock.fps and any(one.times is None for one in readings):
        notes.append(f"Recordings with no rate were taken to have the training files' ({intake.clock.fps:g} a second).")
    if not intake.clock.fps and len({round(one.fps or 0) for one in readings}) > 1:
        notes.append(
            "The model knows no rate, so these recordings' different rates are not evened out. Train with --fps."
        )
    return readings, lines, notes


def totals(tables: Tables) -> Section:
    sums = tables.summary.groupby(["level", "label"], sort=False)[["frames", "bouts"]].sum()
    shares = sums.frames / sums.frames.groupby("level").transform("sum")
    rows = [[*key, f"{shares[key]:.1%}", str(frames), str(bouts)] for key, frames, bouts in sums.itertuples()]
    table = Table(["level", "label", "share", "frames", "bouts"], rows)
    return Section("Model labels", "Over all recordings. `summary.csv` has each one's time, bouts and latency.", table)
