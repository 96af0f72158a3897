"""Scoring a trained model against labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from svrnn_jax.api.inputs import Data, Labels, read, with_labels
from svrnn_jax.api.outputs import check_results, writing_results
from svrnn_jax.api.predict import BANDS, as_predictor, labelled_by
from svrnn_jax.data.io.labels.frames import apply_labels
from svrnn_jax.data.names import listed
from svrnn_jax.data.recording import Gaps, Up
from svrnn_jax.errors import UserError
from svrnn_jax.evaluation.agreement import Agreement, compare_all, named_scores
from svrnn_jax.evaluation.metrics import metrics_file
from svrnn_jax.pipelines.saved import AnyModel
from svrnn_jax.pipelines.tables import Tables, as_tables, write_tables
from svrnn_jax.report.agreement import score_sections
from svrnn_jax.report.bands import timeline_sections
from svrnn_jax.report.blocks import as_text
from svrnn_jax.report.render import write_page
from svrnn_jax.settings import to_json
from svrnn_jax.storage import write_text

NO_LABELS = "There are no labels. Give --labels FILE or --labels folders, or a column `label` in the recordings."


class Evaluation(NamedTuple):
    metrics: dict[str, Any]
    """The contents of `metrics.json`."""
    tables: Tables
    text: str


def evaluate(
    model: AnyModel | str | Path,
    data: Data,
    labels: Labels = None,
    *,
    out: str | Path | None = None,
    gaps: Gaps | None = None,
    fps: float | None = None,
    up: Up | None = None,
) -> Evaluation:
    """As `predict`, with scores over the labelled frames. `gaps` defaults to what it was in training."""
    predictor = as_predictor(model)
    intake, known = predictor.expects, {level.name: level for level in predictor.levels}
    readings, notes = with_labels(read(data, fps=fps, confidence=intake.confidence), labels)
    if not any(mark.label for one in readings for mark in one.annotations):
        raise UserError(NO_LABELS)
    readings, given, label_notes = apply_labels(readings, gaps or intake.gaps, list(known.values()))
    levels = [level for level in given if level.name in known]
    if unknown := [level.name for level in given if level.name not in known]:
        notes.append(f"The model has no level {listed(unknown)}. It has {listed(list(known))}.")
        if not levels:
            raise UserError(f"{notes[-1]} Name one of those in the labels' column `level`.")
    for level in levels:
        if level.entity_type and not known[level.name].entity_type:
            raise UserError(
                f"The model's level \"{level.name}\" belongs to the scene. Leave the labels' entities empty."
            )
        if new := level.classes[len(known[level.name].classes) :]:
            notes.append(f"The model has no class {listed(new)}, so those labels count as missed.")
    if out is not None:
        check_results(
            Path(out), "--out", [name for one in readings for name in (one.place, *(m.source for m in one.annotations))]
        )
    seen = [one.name for one in readings if one.annotations and one.fingerprint in predictor.trained_on]
    notes += [f"The model trained on {listed(seen)}, so these scores flatter it."] * bool(seen)
    taken, methods, fit_notes = labelled_by(predictor, readings, 1, up)
    compared = compare_all(levels, taken, methods)
    lines, agreements = next(iter(methods.values())), next(iter(compared.values()))
    if not agreements:
        raise UserError("No frame has a label. Check the labels with `svrnn inspect`.")
    notes = [*fit_notes, *notes, *label_notes, *caveats(agreements)]
    scores = {name: [named_scores(own, len(known) > 1)] for name, own in compared.items()}
    metrics, tables = metrics_file(scores.pop(next(iter(scores))), scores, notes), as_tables(lines)
    sections = score_sections(compared, pictures=out is not None)
    if out is not None:
        with writing_results(Path(out), "--out") as staging:
            write_tables(tables, staging)
            write_text(staging / "metrics.json", to_json(metrics))
            shown = [*sections, *timeline_sections(levels, taken, lines, "Timelines", BANDS)]
            write_page(staging / "report.html", "Evaluation", f"On {len(readings)} recordings.", notes, shown)
    return Evaluation(metrics, tables, as_text(sections, notes))


def caveats(agreements: Sequence[Agreement]) -> list[str]:
    """What the scores leave out, over all of these folds together."""
    notes = []
    for name in dict.fromkeys(one.level.name for one in agreements):
        own = [one for one in agreements if one.level.name == name]
        counts = np.sum([one.confusion for one in own], axis=0)
        if absent := [label for label, row in zip(own[0].level.classes, counts, strict=True) if not row.any()]:
            notes.append(f'No scored frame of "{name}" is labelled {listed(absent, 20)}, so that is not tested.')
        if unseen := counts[:, -1].sum():
            notes.append(f'{unseen} labelled {own[0].unit} of "{name}" have nobody in view, and count as missed.')
    if any("false_alarms_per_minute" not in one.scores for one in agreements):
        notes.append("False alarms a minute need a frame rate. Give --fps.")
    return notes
