"""Labelling recordings with a trained model."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from svrnn_jax.api.inputs import Data, notes_of, read
from svrnn_jax.api.outputs import check_results, writing_results
from svrnn_jax.data.recording import Recording, Up
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.labelling import prepared, timelines_by_method
from svrnn_jax.pipelines.saved import AnyModel, load_model
from svrnn_jax.pipelines.tables import Tables, as_tables, write_tables
from svrnn_jax.pipelines.timelines import Timeline
from svrnn_jax.report.bands import timeline_sections
from svrnn_jax.report.blocks import Section, Table, as_text
from svrnn_jax.report.render import write_page

BANDS = "The model's band is its steady label. White is where there is no label, or nobody in view."


class Prediction(NamedTuple):
    tables: Tables
    text: str


def predict(
    model: AnyModel | str | Path,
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
    given = read(data, fps=fps, confidence=predictor.expects.confidence)
    if out is not None:
        check_results(Path(out), "--out", [one.place for one in given])
    readings, methods, notes = labelled_by(predictor, given, ahead, up)
    lines, levels = next(iter(methods.values())), predictor.levels
    tables = as_tables(lines)
    sections = [totals(tables)]
    if out is not None:
        with writing_results(Path(out), "--out") as staging:
            write_tables(tables, staging)
            shown = [*sections, *timeline_sections(levels, readings, lines, "Timelines", BANDS)]
            write_page(
                staging / "report.html", "Timelines", f"Model labels of {len(readings)} recordings.", notes, shown
            )
    return Prediction(tables, as_text(sections, notes))


def as_predictor(model: AnyModel | str | Path) -> AnyModel:
    return model if isinstance(model, AnyModel) else load_model(model)


def labelled_by(
    predictor: AnyModel, readings: Sequence[Recording], ahead: int, up: Up | None
) -> tuple[Sequence[Recording], dict[str, list[Timeline]], list[str]]:
    """The readings as the model takes them, their `timelines_by_method`, and notes."""
    if ahead < 1:
        raise UserError(f"--ahead is {ahead}. Give 1 or more frames.")
    intake = predictor.expects
    readings, own_notes = prepared(predictor, readings, up)
    methods, notes = timelines_by_method(predictor, readings, ahead, up), [*notes_of(readings), *own_notes]
    if not any(methods.values()):
        raise UserError(f"Nobody is seen in {readings[0].place} or any other recording. Check it with `svrnn inspect`.")
    if intake.clock.fps and any(one.times is None for one in readings):
        notes.append(f"Recordings with no rate were taken to have the training files' ({intake.clock.fps:g} a second).")
    if not intake.clock.fps and len({round(one.fps or 0) for one in readings}) > 1:
        notes.append(
            "The model knows no rate, so these recordings' different rates are not evened out. Train with --fps."
        )
    return readings, methods, notes


def totals(tables: Tables) -> Section:
    sums = tables.summary.groupby(["level", "label"], sort=False)[["frames", "bouts"]].sum()
    shares = sums.frames / sums.frames.groupby("level").transform("sum")
    rows = [[*key, f"{shares[key]:.1%}", str(frames), str(bouts)] for key, frames, bouts in sums.itertuples()]
    table = Table(["level", "label", "share", "frames", "bouts"], rows)
    return Section("Model labels", "Over all recordings. `summary.csv` has each one's time, bouts and latency.", table)
