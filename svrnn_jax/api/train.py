"""Training on someone's own recordings, with a score from those held out."""

import dataclasses
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from svrnn_jax.api.evaluate import NO_LABELS, caveats
from svrnn_jax.api.inputs import Data, Labels, notes_of, read, with_labels
from svrnn_jax.api.learners import Choices, Learner, learner_for
from svrnn_jax.api.outputs import check_results, writing_results
from svrnn_jax.api.predict import BANDS
from svrnn_jax.data.io.labels.frames import apply_labels, nested
from svrnn_jax.data.names import listed
from svrnn_jax.data.recording import MIN_CONFIDENCE, UNKNOWN, Gaps, Level, Recording, Up
from svrnn_jax.errors import UserError
from svrnn_jax.evaluation import trailing
from svrnn_jax.evaluation.agreement import Agreement, calibrate, compare_all, named_scores
from svrnn_jax.evaluation.holdout import Holdout, Split, hold_out
from svrnn_jax.evaluation.metrics import metrics_file
from svrnn_jax.evaluation.workdir import claim
from svrnn_jax.pipelines.labelling import timelines_by_method
from svrnn_jax.pipelines.saved import AnyModel, keep_model
from svrnn_jax.pipelines.tables import Tables, as_tables, write_tables
from svrnn_jax.pipelines.timelines import Timeline
from svrnn_jax.report import readings as report
from svrnn_jax.report.agreement import score_sections
from svrnn_jax.report.bands import timeline_sections
from svrnn_jax.report.blocks import Section, Table, as_text
from svrnn_jax.report.render import write_page
from svrnn_jax.report.video import model_sections
from svrnn_jax.settings import to_json
from svrnn_jax.storage import write_text

_LISTED_RECORDINGS = 20


class Trained(NamedTuple):
    model: AnyModel
    """Trained on everything, and calibrated on what was held out."""
    metrics: dict[str, Any]
    """The contents of `metrics.json`."""
    tables: Tables
    """The model's labels for all the recordings."""
    text: str


class _Plan(NamedTuple):
    learner: Learner
    holdout: Holdout | None
    sections: list[Section]
    notes: list[str]
    fingerprints: tuple[str, ...]
    up: Up | None


class _Fold(NamedTuple):
    lines: list[Timeline]
    agreements: dict[str, list[Agreement]]
    """By method, with the model's first."""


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
    settings: Mapping[str, Any] | None = None,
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
    readings, notes = with_labels(read(data, fps=fps, confidence=confidence), labels)
    if not any(mark.label for one in readings for mark in one.annotations):
        raise UserError(NO_LABELS)
    readings, found, label_notes = apply_labels(readings, gaps)
    _check_classes(found, readings)
    learner = learner_for(
        readings, nested(found, levels), Choices(up, confidence, gaps or "unlabelled", settings or {})
    )
    plan = _plan(learner, readings, folds, [*notes, *label_notes], up)
    run = learner.facts | {"folds": folds, "subjects": sorted({one.subjects for one in readings})}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch if workdir is None else workdir)
        check_results(folder, "--workdir", [mark.source for one in readings for mark in one.annotations])
        with claim(folder, learner.recipe, msgspec.to_builtins(run), learner.readings) as folder:
            say(as_text(plan.sections, plan.notes))
            return _run(plan, folder)


def _check_classes(levels: Sequence[Level], readings: Sequence[Recording]) -> None:
    for level in levels:
        if len(present := _classes_in(level, readings)) < 2:
            found = f"only one class ({listed(present)})" if present else "no labelled frame"
            raise UserError(
                f'The level "{level.name}" has {found}, and a model needs two classes. Label another, or pass '
                "--gaps none if nothing happens between the labels."
            )


def _classes_in(level: Level, readings: Sequence[Recording]) -> list[str]:
    known = set().union(*(np.unique(one.labels[level.name]).tolist() for one in readings)) - {UNKNOWN}
    return [level.classes[index] for index in sorted(known)]


def _plan(learner: Learner, readings: Sequence[Recording], folds: int | None, notes: list[str], up: Up | None) -> _Plan:
    """`readings` are as they were read."""
    holdout, rows = None if folds == 0 else hold_out(learner.readings, learner.levels, folds), learner.rows
    if holdout:
        test = holdout.splits[0].test
        held = [name for one in test for name in (one.subjects if holdout.unit == "subjects" else ())]
        names = listed(list(dict.fromkeys(held or [one.name for one in test])))
        which = f", in {len(holdout.splits)} folds" if folds else f" ({names})"
        rows = [*rows, ["held out", f"whole {holdout.unit}{which}"]]
        for number, split in enumerate(holdout.splits, 1):
            for level in learner.levels:
                if lacking := sorted(set(_classes_in(level, split.test)) - set(_classes_in(level, split.train))):
                    notes.append(f"Fold {number} has no {listed(lacking, 20)} to train on, so those count as missed.")
    elif folds != 0:
        notes.append("Too few labels to hold any out, so the model is unscored. Label each class twice or more.")
    sections = [
        Section("Recordings", table=report.overview_table(report.overview(readings), _LISTED_RECORDINGS)),
        Section("Labels", table=report.class_table(learner.levels, readings)),
        Section("Settings", "`config.json` has them all.", Table(["setting", "value"], rows, prose=True)),
    ]
    fingerprints = tuple(one.fingerprint for one in readings if one.annotations)
    return _Plan(learner, holdout, sections, [*notes_of(learner.readings), *notes, *learner.notes], fingerprints, up)


def _run(plan: _Plan, workdir: Path) -> Trained:
    learner, holdout = plan.learner, plan.holdout
    levels, readings, splits = learner.levels, learner.readings, holdout.splits if holdout else []
    # Calibration changes no weight, so the final model need not wait for the held-out ones.
    jobs = [(workdir / f"fold_{number}", split.train) for number, split in enumerate(splits, 1)]
    model, *others = learner.train([(workdir, readings), *jobs])
    folds = [_score(plan, split, own) for split, own in zip(splits, others, strict=True)]
    held, held_lines = [one for split in splits for one in split.test], [line for fold in folds for line in fold.lines]
    calibration = {level.name: calibrate(level, held, held_lines) for level in levels if folds}
    model = dataclasses.replace(model, calibration=calibration, trained_on=plan.fingerprints)
    keep_model(model, workdir / "model")
    methods = {name: [fold.agreements[name] for fold in folds] for name in (folds[0].agreements if folds else ())}
    scores = {name: [named_scores(own, len(levels) > 1) for own in found] for name, found in methods.items()}
    pooled = {name: [one for own in found for one in own] for name, found in methods.items()}
    late_notes = caveats(next(iter(pooled.values()), []))
    if holdout and holdout.unit != "subjects":
        late_notes.append(f"Whole {holdout.unit} were held out, not subjects, so a new individual may score lower.")
    notes, [lines, *_] = [*plan.notes, *late_notes], timelines_by_method(model, readings, up=plan.up).values()
    metrics = metrics_file(scores.pop(next(iter(scores), ""), []), scores, notes)
    tables, sections = as_tables(lines), score_sections(pooled, pictures=True) if folds else []
    shown = [
        *sections,
        *(
            timeline_sections(levels, held, held_lines, "Held out", f"By a model that never saw them. {BANDS}")
            if folds
            else ()
        ),
        *model_sections(model),
        *timeline_sections(levels, readings, lines, "All recordings", "By the final model, which trained on them."),
        *plan.sections,
    ]
    lead = f"Scores are on held-out {holdout.unit}." if holdout else "Nothing was held out, so there is no score."
    with writing_results(workdir, "--workdir") as staging:
        for number, fold in enumerate(folds, 1):
            if fold.lines:
                write_tables(as_tables(fold.lines), staging / f"fold_{number}")
        write_tables(tables, staging)
        write_text(staging / "metrics.json", to_json(metrics))
        write_page(staging / "report.html", "Training", f"On {len(readings)} recordings. {lead}", notes, shown)
    return Trained(model, metrics, tables, as_text(sections, late_notes) if folds else lead)


def _score(plan: _Plan, split: Split, model: AnyModel) -> _Fold:
    lines = timelines_by_method(model, split.test, up=plan.up) | {trailing.NAME: plan.learner.baseline(model, split)}
    return _Fold(next(iter(lines.values())), compare_all(plan.learner.levels, split.test, lines))
