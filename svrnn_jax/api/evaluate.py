"""Scoring a trained model against labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from svrnn_jax.api.inputs import Data, Labels, annotate, require_labels, source_files
from svrnn_jax.api.outputs import check_results, writing_results
from svrnn_jax.api.predict import ModelOrFolder, open_inputs, predict_with_notes
from svrnn_jax.data.io.labels.frames import apply_labels
from svrnn_jax.data.names import join_names
from svrnn_jax.data.recording import Gaps, Level, Up
from svrnn_jax.errors import UserError
from svrnn_jax.evaluation.metrics import metrics_file
from svrnn_jax.evaluation.timelines import score_predictions
from svrnn_jax.pipelines.tables import Tables, as_tables, write_tables
from svrnn_jax.report.bands import prediction_sections
from svrnn_jax.report.blocks import as_text
from svrnn_jax.report.render import write_page
from svrnn_jax.report.timelines import caveats, score_sections
from svrnn_jax.settings import to_json
from svrnn_jax.storage import write_text


class Evaluation(NamedTuple):
    """The contents of `metrics.json`, the model's tables, and what the command prints."""

    metrics: dict[str, Any]
    tables: Tables
    text: str


def evaluate(
    model: ModelOrFolder,
    data: Data,
    labels: Labels = None,
    *,
    out: str | Path | None = None,
    gaps: Gaps | None = None,
    fps: float | None = None,
    up: Up | None = None,
) -> Evaluation:
    """Label recordings as `predict` does, and score the labelled frames. `gaps` defaults to what it was in training."""
    predictor, recordings = open_inputs(model, data, fps, up)
    recordings, notes = annotate(recordings, labels)
    require_labels(recordings)
    gaps = gaps or predictor.file_preprocessor.gaps
    recordings, levels, label_notes = apply_labels(recordings, gaps, predictor.levels)
    levels, level_notes = _shared_levels(levels, predictor.levels)
    notes += level_notes
    if out is not None:
        check_results(Path(out), "--out", source_files(recordings))
    labelled = (recording for recording in recordings if recording.annotations)
    if seen := [recording.name for recording in labelled if recording.fingerprint in predictor.trained_on]:
        notes.append(f"The model trained on {join_names(seen)}, so these scores flatter it.")
    predictions = predict_with_notes(predictor, recordings)
    scored = score_predictions(levels, predictor, predictions)
    if not scored.scores:
        raise UserError("No frame has a label. Check the labels with `svrnn inspect`.")
    notes = [*predictions.notes, *notes, *label_notes, *caveats(scored.details[predictor.name])]
    metrics, tables = metrics_file([scored.scores], [scored.references], notes), as_tables(predictions.all_timelines)
    sections = score_sections([scored.details], pictures=out is not None)
    if out is not None:
        with writing_results(Path(out), "--out") as staging:
            write_tables(tables, staging)
            write_text(staging / "metrics.json", to_json(metrics))
            shown = [*sections, *prediction_sections(levels, [predictions], "Timelines")]
            write_page(staging / "report.html", "Evaluation", f"On {len(recordings)} recordings.", notes, shown)
    return Evaluation(metrics, tables, as_text(sections, notes))


def _shared_levels(labelled: Sequence[Level], modelled: Sequence[Level]) -> tuple[list[Level], list[str]]:
    """Keep the labels' levels that the model has too, and note what the model lacks."""
    known, notes = {level.name: level for level in modelled}, []
    shared = [level for level in labelled if level.name in known]
    if unknown := [level.name for level in labelled if level.name not in known]:
        notes.append(f"The model has no level {join_names(unknown)}. It has {join_names(list(known))}.")
        if not shared:
            raise UserError(f"{notes[-1]} Name one of those in the labels' column `level`.")
    for level in shared:
        if level.entity_type and not known[level.name].entity_type:
            raise UserError(
                f"The model's level \"{level.name}\" belongs to the scene. Leave the labels' entities empty."
            )
        if new_classes := level.classes[len(known[level.name].classes) :]:
            notes.append(f"The model has no class {join_names(new_classes)}, so those labels count as missed.")
    return shared, notes
