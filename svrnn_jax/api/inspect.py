"""Showing what was read."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from svrnn_jax.api.inputs import Data, Labels, annotate, notes_of, read
from svrnn_jax.api.outputs import writing_results
from svrnn_jax.data.io.labels.frames import apply_labels
from svrnn_jax.data.names import join_names
from svrnn_jax.data.recording import MIN_CONFIDENCE, Dataset, Gaps, Recording
from svrnn_jax.errors import UserError
from svrnn_jax.preprocess.fitting import fit_preprocessor
from svrnn_jax.report import recordings as report
from svrnn_jax.report.bands import timeline_sections
from svrnn_jax.report.blocks import Section, Table, as_text
from svrnn_jax.report.render import write_page

_MAX_ROWS, _MAX_SHOWN = 1000, 6


class Inspection(NamedTuple):
    """The recordings with their labels, a table with a row for each, and what the command prints."""

    readings: list[Recording]
    table: pd.DataFrame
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
    recordings, notes = annotate(read(data, fps=fps, confidence=confidence), labels)
    recordings, levels, label_notes = apply_labels(recordings, gaps or "unlabelled")
    notes, table = [*notes_of(recordings), *notes, *label_notes], report.overview(recordings)
    sections = [Section("Recordings", table=report.overview_table(table, _MAX_ROWS))]
    videos = [recording for recording in recordings if recording.is_video]
    poses = [video.poses for video in videos if video.skeleton is not None] if videos else recordings
    if poses:
        first_with: dict[tuple[str, ...], str] = {}
        for recording in poses:
            first_with.setdefault(recording.joints + recording.columns, recording.name)
        rows = [[name, join_names(columns, 200)] for columns, name in first_with.items()][:_MAX_SHOWN]
        sections.append(Section("Joints and features", table=Table(["first in", "names"], rows, prose=True)))
        try:
            rows = report.preprocessor_rows(*fit_preprocessor(Dataset.of(poses, levels)))
            sections.append(Section("What training would derive", table=Table(["setting", "value"], rows, prose=True)))
        except UserError as error:
            notes.append(f"These cannot train one model. {error}")
    if levels:
        sections.append(Section("Labels", table=report.class_table(levels, recordings)))
    text = as_text(sections, notes)
    if out is not None:
        animations = [animation for animation in map(report.animation, poses[:_MAX_SHOWN]) if animation]
        loops = [loop for video in videos[:_MAX_SHOWN] for loop in report.video_loops(video)]
        legend = "Missing joints are not drawn." if poses else ""
        sections.insert(0, Section("As read", legend, pictures=loops, animations=animations, min_width=300))
        unpredicted = [(recording, ()) for recording in recordings]
        sections += timeline_sections(levels, unpredicted, "Labelled stretches", "White is unlabelled.")
        with writing_results(Path(out), "--out") as staging:
            write_page(staging / "report.html", "Recordings", f"{len(recordings)} in all.", notes, sections)
    return Inspection(recordings, table, text)
