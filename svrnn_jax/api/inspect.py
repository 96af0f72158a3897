"""Showing what was read."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from svrnn_jax.api.inputs import Data, Labels, notes_of, read, with_labels
from svrnn_jax.api.outputs import writing_results
from svrnn_jax.data.io.labels.frames import apply_labels
from svrnn_jax.data.names import listed
from svrnn_jax.data.recording import MIN_CONFIDENCE, Gaps, Recording
from svrnn_jax.errors import UserError
from svrnn_jax.preprocess.fitting import survey
from svrnn_jax.report import readings as report
from svrnn_jax.report.bands import timeline_sections
from svrnn_jax.report.blocks import Section, Table, as_text
from svrnn_jax.report.render import write_page

_MOST_ROWS, _MOST_ANIMATIONS = 1000, 6


class Inspection(NamedTuple):
    readings: list[Recording]
    table: pd.DataFrame
    """A row for each recording."""
    text: str


def inspect(
    data: Data,
    labels: Labels = None,
    *,
    out: str | Path | None = None,
    gaps: Gaps | None = None,
    fps: float | None = None,
    confidence: float = MIN_CONFIDENCE,
) -> Inspection:
    """Read recordings and labels as `train` would. With `out`, write a page with animations into that folder."""
    readings, notes = with_labels(read(data, fps=fps, confidence=confidence), labels)
    readings, levels, label_notes = apply_labels(readings, gaps or "unlabelled")
    notes, table = [*notes_of(readings), *notes, *label_notes], report.overview(readings)
    sections = [Section("Recordings", table=report.overview_table(table, _MOST_ROWS))]
    films = [one for one in readings if one.is_video]
    poses = [one.poses for one in films if one.skeleton is not None] if films else readings
    if poses:
        kinds: dict[tuple[str, ...], str] = {}
        for reading in poses:
            kinds.setdefault(reading.joints + reading.columns, reading.name)
        rows = [[name, listed(columns, 200)] for columns, name in list(kinds.items())[:_MOST_ANIMATIONS]]
        sections.append(Section("Joints and features", table=Table(["first in", "names"], rows, prose=True)))
        try:
            derived = Table(["setting", "value"], report.anatomy_rows(*survey(poses, levels)), prose=True)
            sections.append(Section("What training would derive", table=derived))
        except UserError as error:
            notes.append(f"These cannot train one model. {error}")
    if levels:
        sections.append(Section("Labels", table=report.class_table(levels, readings)))
    text = as_text(sections, notes)
    if out is not None:
        shown = [one for reading in poses[:_MOST_ANIMATIONS] if (one := report.animation(reading))]
        loops = [loop for film in films[:_MOST_ANIMATIONS] for loop in report.film_loops(film)]
        sections.insert(0, Section("As read", "Missing joints are not drawn." * bool(poses), None, loops, shown, 300))
        sections += timeline_sections(levels, readings, (), "Labelled stretches", "White is unlabelled.")
        with writing_results(Path(out), "--out") as staging:
            write_page(staging / "report.html", "Recordings", f"{len(readings)} in all.", notes, sections)
    return Inspection(readings, table, text)
