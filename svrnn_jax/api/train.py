"""Training on someone's own recordings, with a score from those held out."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from svrnn_jax.api.inputs import Data, Labels, annotate, notes_of, read, require_labels, source_files
from svrnn_jax.api.outputs import check_results, writing_results
from svrnn_jax.config.derive import Plan, derive
from svrnn_jax.config.schema import Overrides, flatten
from svrnn_jax.data.io.labels.frames import apply_labels, nest_levels
from svrnn_jax.data.names import join_names
from svrnn_jax.data.recording import MIN_CONFIDENCE, UNKNOWN, Dataset, Gaps, Level, Recording, Up
from svrnn_jax.data.splits import Split, held_out_splits
from svrnn_jax.errors import UserError
from svrnn_jax.evaluation.protocol import Trial
from svrnn_jax.evaluation.runner import Fold, Job, cross_validate, estimators_of, fold_metrics
from svrnn_jax.evaluation.timelines import calibrate
from svrnn_jax.evaluation.workdir import claim
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.pipelines.saving import keep_model
from svrnn_jax.pipelines.tables import Tables, as_tables, write_tables
from svrnn_jax.preprocess.fitting import with_shared_columns
from svrnn_jax.report.bands import prediction_sections
from svrnn_jax.report.blocks import Section, as_text
from svrnn_jax.report.plan import plan_notes, plan_sections
from svrnn_jax.report.render import write_page
from svrnn_jax.report.timelines import caveats, fold_sections
from svrnn_jax.report.video import model_sections
from svrnn_jax.settings import to_json
from svrnn_jax.storage import write_text


class Trained(NamedTuple):
    """What `train` gives."""

    model: Predictor
    """Trained on everything, and calibrated on what was held out."""
    metrics: dict[str, Any]
    """The contents of `metrics.json`."""
    tables: Tables
    """The model's labels for all the recordings."""
    text: str


def train(
    data: Data,
    labels: Labels = None,
    *,
    workdir: str | Path | None = None,
    gaps: Gaps | None = None,
    levels: Sequence[str] = (),
    folds: int | None = None,
    fps: float | None = None,
    up: Up | None = None,
    confidence: float = MIN_CONFIDENCE,
    settings: Overrides | None = None,
    say: Callable[[str], object] = print,
) -> Trained:
    """Derive the settings, score on held-out recordings, calibrate there, and train on everything.

    Args:
        workdir: for the model, the tables and the report. The same call resumes there. Without it nothing is kept.
        gaps: whether unlabelled frames of a labelled recording are the class "none" or "unlabelled".
        levels: names of levels to nest, from coarse to fine.
        folds: cross-validate with this many, in place of holding out a fifth. 0 skips scoring and calibration.
        fps: for recordings whose rate neither they nor the labels give.
        up: the vertical axis, in place of the one that the poses show.
        confidence: a joint with a lower one is missing.
        settings: changes to the derived ones, such as `{"training.steps": 500}`.
        say: is given what was read and derived, before the long work starts.
    """
    if folds is not None and (folds < 0 or folds == 1):
        raise UserError(f"--folds is {folds}. Give 2 or more, 0 for no scoring, or leave it out to hold out a fifth.")
    recordings, notes = annotate(read(data, fps=fps, confidence=confidence, up=up), labels)
    require_labels(recordings)
    recordings, found_levels, label_notes = apply_labels(recordings, gaps)
    _check_classes(found_levels, recordings)
    dataset = Dataset.of(with_shared_columns(recordings), nest_levels(found_levels, levels))
    dataset = replace(dataset, confidence=confidence, gaps=gaps or "unlabelled")
    is_video = recordings[0].is_video
    overrides = _overrides(settings or {}, is_video)

    # The final model's plan, for showing and checking now. Each fold derives its own from its training side.
    plan = derive(dataset, overrides)
    assert plan.preprocessor
    estimators_of(plan.config, dataset)
    conformed = plan.preprocessor.conform(plan.preprocessor.assume_same_axes(dataset.recordings))
    unit, splits = ("", []) if folds == 0 else held_out_splits(dataset, folds, conformed)
    notes = [*notes_of(conformed), *notes, *label_notes]
    notes += _split_notes(dataset, splits, folds) + plan_notes(plan, recordings)
    sections = plan_sections(plan, recordings, unit, splits)

    facts: dict[str, Any] = {"folds": folds, "subjects": sorted({recording.subjects for recording in recordings})}
    facts |= {"preprocessor": plan.preprocessor, "schema": plan.schema, "up": up if is_video else None}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch if workdir is None else workdir)
        check_results(folder, "--workdir", source_files(recordings))
        with claim(folder, plan.config, conformed, unused=("data", "evaluation"), **facts) as folder:
            say(as_text(sections, notes))
            model, results = _fit(plan, dataset, overrides, splits, folder)
            fingerprints = tuple(recording.fingerprint for recording in recordings if recording.annotations)
            model = replace(model, trained_on=fingerprints)
            keep_model(model, folder / "model")
            return _write_results(model, conformed, results, unit, notes, sections, folder)


def _overrides(settings: Overrides, is_video: bool) -> Overrides:
    """Name each setting in full. Those of video may be given without their `video.`."""
    overrides = {"evaluation.protocol": "timelines"}
    for name, value in flatten(settings).items():
        group = name.partition(".")[0]
        if group in ("data", "evaluation") and name not in ("evaluation.baselines", "evaluation.supervised_only"):
            raise UserError(f"--config.{name} is a setting of benchmarks, and has no effect on DATA. Leave it out.")
        overrides[f"video.{name}" if is_video and group not in ("video", "estimator", "evaluation") else name] = value
    return overrides


def _fit(
    plan: Plan, dataset: Dataset, overrides: Overrides, splits: Sequence[Split], workdir: Path
) -> tuple[Predictor, list[Fold]]:
    """Train the final model beside the held-out ones. Calibration changes no weight, so it need not wait for them."""
    config = plan.config
    trials = {(number, config.seed): Trial(config.evaluation, dataset, split) for number, split in enumerate(splits, 1)}
    final = Job(estimators_of(config, dataset)[0], dataset, overrides, workdir)
    # The held-out models are only scored on their labels.
    fold_overrides = overrides if dataset.recordings[0].is_video else {**overrides, "model.synthesiser_width": 0}
    folds, model = cross_validate(config, fold_overrides, trials, workdir, final)
    held_out = [fold.scored.predictions for fold in folds if fold.scored.predictions]
    calibration = {level.name: calibrate(level, held_out) for level in model.levels} if held_out else {}
    return replace(model, calibration=calibration), folds


def _write_results(
    model: Predictor,
    recordings: Sequence[Recording],
    folds: Sequence[Fold],
    unit: str,
    notes: Sequence[str],
    plan: Sequence[Section],
    workdir: Path,
) -> Trained:
    """Write the tables, scores and report. `unit` is what the folds held out whole."""
    score_notes = caveats([level for fold in folds for level in fold.scored.details[model.name]])
    if folds and unit != "subjects":
        score_notes.append(f"Whole {unit} were held out, not subjects, so a new individual may score lower.")
    predictions, metrics = model.predict(recordings), fold_metrics(folds, [*notes, *score_notes])
    held_out = [fold.scored.predictions for fold in folds if fold.scored.predictions]
    tables, scores = as_tables(predictions.all_timelines), fold_sections(folds)
    sections = [
        *scores,
        *prediction_sections(model.levels, held_out, "Held out", "By a model that never saw them."),
        *model_sections(model),
        *prediction_sections(
            model.levels, [predictions], "All recordings", "By the final model, which trained on them."
        ),
        *plan,
    ]
    scope = f"Scores are on held-out {unit}." if folds else "Nothing was held out, so there is no score."
    with writing_results(workdir, "--workdir") as staging:
        for fold, fold_predictions in zip(folds, held_out, strict=True):
            if fold_predictions.all_timelines:
                write_tables(as_tables(fold_predictions.all_timelines), staging / fold.folder.name)
        write_tables(tables, staging)
        write_text(staging / "metrics.json", to_json(metrics))
        lead = f"On {len(recordings)} recordings. {scope}"
        write_page(staging / "report.html", "Training", lead, metrics["notes"], sections)
    return Trained(model, metrics, tables, as_text(scores, score_notes) if folds else scope)


def _check_classes(levels: Sequence[Level], recordings: Sequence[Recording]) -> None:
    for level in levels:
        if len(present := _classes_in(level, recordings)) < 2:
            found = f"only one class ({join_names(present)})" if present else "no labelled frame"
            raise UserError(
                f'The level "{level.name}" has {found}, and a model needs two classes. Label another, or pass '
                "--gaps none if nothing happens between the labels."
            )


def _classes_in(level: Level, recordings: Sequence[Recording]) -> list[str]:
    labels = {label for recording in recordings for label in np.unique(recording.labels[level.name]).tolist()}
    return [level.classes[label] for label in sorted(labels - {UNKNOWN})]


def _split_notes(dataset: Dataset, splits: Sequence[Split], folds: int | None) -> list[str]:
    if not splits and folds != 0:
        return ["Too few labels to hold any out, so the model is unscored. Label each class twice or more."]
    notes = []
    for number, split in enumerate(splits, 1):
        for level in dataset.schema.levels:
            if lacking := sorted(set(_classes_in(level, split.test)) - set(_classes_in(level, split.train))):
                notes.append(f"Fold {number} has no {join_names(lacking, 20)} to train on, so those count as missed.")
    return notes
