"""Training on someone's own recordings, with a score from those held out."""

import dataclasses
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from svrnn_jax.data.anatomy import Up
from svrnn_jax.data.batching import entity_slots
from svrnn_jax.data.intake import LEAST_CONFIDENCE, Intake, as_pieces, fitted
from svrnn_jax.data.labels.timeline import Gaps, lay_labels, nested
from svrnn_jax.data.names import listed
from svrnn_jax.data.reading import Reading
from svrnn_jax.data.recording import UNKNOWN, Level, Recording, Schema
from svrnn_jax.data.survey import survey
from svrnn_jax.errors import UserError
from svrnn_jax.evaluation import trailing
from svrnn_jax.evaluation.agreement import Agreement, calibrate, compare, named_scores
from svrnn_jax.evaluation.holdout import Holdout, Split, hold_out
from svrnn_jax.evaluation.metrics import metrics_file
from svrnn_jax.evaluation.settings import checked_spec, with_changes
from svrnn_jax.evaluation.threads import training_team
from svrnn_jax.evaluation.workdir import claim
from svrnn_jax.pipelines.recipe import Recipe, derive
from svrnn_jax.pipelines.saved import save_model
from svrnn_jax.pipelines.skeleton import Predictor, fit, total_steps
from svrnn_jax.pipelines.tables import Tables, as_tables, write_tables
from svrnn_jax.pipelines.timelines import Timeline, label_readings
from svrnn_jax.report import readings as report
from svrnn_jax.report.agreement import score_sections
from svrnn_jax.report.bands import timeline_sections
from svrnn_jax.report.blocks import Section, Table, as_text
from svrnn_jax.report.render import write_page
from svrnn_jax.settings import to_json
from svrnn_jax.storage import write_text
from svrnn_jax.workflows.evaluate import NO_LABELS, caveats
from svrnn_jax.workflows.inputs import Data, Labels, notes_of, read, with_labels
from svrnn_jax.workflows.outputs import check_results, writing_results
from svrnn_jax.workflows.predict import BANDS

_LISTED_RECORDINGS = 20


class Trained(NamedTuple):
    model: Predictor
    """Trained on everything, and calibrated on what was held out."""
    metrics: dict[str, Any]
    """The contents of `metrics.json`."""
    tables: Tables
    """The model's labels for all the recordings."""
    text: str


class _Plan(NamedTuple):
    readings: list[Reading]
    intake: Intake
    schema: Schema
    recipe: Recipe
    holdout: Holdout | None
    sections: list[Section]
    notes: list[str]
    fingerprints: tuple[str, ...]

    def steps(self, readings: Sequence[Reading]) -> list[Recording]:
        return _steps(self.intake, self.schema, readings)


class _Fold(NamedTuple):
    lines: list[Timeline]
    agreements: dict[str, list[Agreement]]
    """By method."""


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
    confidence: float = LEAST_CONFIDENCE,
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
    if not any(mark.label for one in readings for mark in one.marks):
        raise UserError(NO_LABELS)
    readings, found, label_notes = lay_labels(readings, gaps)
    _check_classes(found, readings)
    intake, schema = survey(readings, nested(found, levels), up)
    intake = msgspec.structs.replace(intake, confidence=confidence, gaps=gaps or "unlabelled")
    plan = _plan(readings, intake, schema, folds, settings or {}, [*notes, *label_notes])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch if workdir is None else workdir)
        check_results(folder, "--workdir", [mark.source for one in readings for mark in one.marks])
        run = {
            "intake": intake,
            "schema": schema,
            "folds": folds,
            "subjects": sorted({one.subjects for one in readings}),
        }
        with claim(folder, plan.recipe, msgspec.to_builtins(run), plan.readings):
            say(as_text(plan.sections, plan.notes))
            return _run(plan, folder)


def _check_classes(levels: Sequence[Level], readings: Sequence[Reading]) -> None:
    for level in levels:
        if len(present := _classes_in(level, readings)) < 2:
            found = f"only one class ({listed(present)})" if present else "no labelled frame"
            raise UserError(
                f'The level "{level.name}" has {found}, and a model needs two classes. Label another, or pass '
                "--gaps none if nothing happens between the labels."
            )


def _classes_in(level: Level, readings: Sequence[Reading]) -> list[str]:
    known = set().union(*(np.unique(one.labels[level.name]).tolist() for one in readings)) - {UNKNOWN}
    return [level.classes[index] for index in sorted(known)]


def _steps(intake: Intake, schema: Schema, readings: Sequence[Reading]) -> list[Recording]:
    recordings = [piece.recording for one in readings for piece in as_pieces(intake, schema, one)]
    return [one for one in recordings if any(np.isfinite(values).any() for values in one.values.values())]


def _plan(
    readings: Sequence[Reading],
    intake: Intake,
    schema: Schema,
    folds: int | None,
    settings: Mapping[str, Any],
    notes: list[str],
) -> _Plan:
    table = report.overview_table(report.overview(readings), _LISTED_RECORDINGS)
    unused = sorted({name for one in readings for name in one.joints + one.columns if not intake.takes(name)})
    notes += [f"Not used, because they are never seen, not in every file, or only counters: {listed(unused)}."] * bool(
        unused
    )
    fingerprints = tuple(one.fingerprint for one in readings if one.marks)
    readings = fitted(intake, schema, readings, intake.up)
    steps = _steps(intake, schema, readings)
    if not any((own != UNKNOWN).any() for one in steps for own in one.labels.values()):
        raise UserError("Nobody is seen in any labelled frame. Check the files with `svrnn inspect`.")
    recipe = with_changes(derive(intake, schema, steps), settings)
    holdout = None if folds == 0 else hold_out(readings, schema.levels, folds)
    batch, augmentation = recipe.training.batch, recipe.training.augmentation
    rows = [
        *report.anatomy_rows(intake, schema),
        ["window", f"{batch.window} steps" if batch.window else "whole clips"],
        ["mirroring", "yes, and the model is told when" if augmentation.mirror else "no"],
        ["training steps", str(total_steps(checked_spec(schema, recipe.model), recipe.training))],
    ]
    if holdout:
        names = {
            name for one in holdout.splits[0].test for name in (one.subjects if holdout.unit == "subjects" else ())
        }
        held = sorted(names) or list(dict.fromkeys(one.name for one in holdout.splits[0].test))
        rows.append(
            [
                "held out",
                f"whole {holdout.unit}" + (f", in {len(holdout.splits)} folds" if folds else f" ({listed(held)})"),
            ]
        )
        for number, split in enumerate(holdout.splits, 1):
            for level in schema.levels:
                if lacking := sorted(set(_classes_in(level, split.test)) - set(_classes_in(level, split.train))):
                    notes.append(f"Fold {number} has no {listed(lacking, 20)} to train on, so those count as missed.")
    elif folds != 0:
        notes.append(
            "There are too few labels to hold any out, so the model is unscored. Label each class twice or more."
        )
    if not intake.always_upright and intake.up != "none":
        notes.append(
            f"Not every recording shows {intake.up} as up. That is fine if bodies lie down, but not if axes differ."
        )
    sections = [
        Section("Recordings", table=table),
        Section("Labels", table=report.class_table(schema.levels, readings)),
        Section("Settings", "`config.json` has them all.", Table(["setting", "value"], rows, prose=True)),
    ]
    return _Plan(readings, intake, schema, recipe, holdout, sections, [*notes_of(readings), *notes], fingerprints)


def _run(plan: _Plan, workdir: Path) -> Trained:
    recipe, levels = plan.recipe, plan.schema.levels
    spec, splits = checked_spec(plan.schema, recipe.model), plan.holdout.splits if plan.holdout else []
    slots = entity_slots(plan.schema, plan.steps(plan.readings))

    def trained(number: int) -> Predictor:
        """Number 0 trains on everything."""
        steps = plan.steps(splits[number - 1].train if number else plan.readings)
        where: dict[str, Any] = {"folder": workdir / (f"fold_{number}" if number else ""), "slots": slots}
        found = fit(
            spec, recipe.pipeline, recipe.training, steps, seed=recipe.seed, progress=team.progress(number), **where
        )
        return dataclasses.replace(found[0], intake=plan.intake)

    # Calibration changes no weight, so the final model need not wait for the held-out ones.
    with training_team((1 + len(splits)) * total_steps(spec, recipe.training)) as team:
        model, *others = team.run(trained, range(1 + len(splits)))
    folds = [_score(plan, split, predictor) for split, predictor in zip(splits, others, strict=True)]
    held, held_lines = [one for split in splits for one in split.test], [line for fold in folds for line in fold.lines]
    calibration = {level.name: calibrate(level, held, held_lines) for level in levels if folds}
    model = dataclasses.replace(model, calibration=calibration, trained_on=plan.fingerprints)
    if not (workdir / "model").exists():
        save_model(model, workdir / "model")
    methods = {name: [one for fold in folds for one in fold.agreements[name]] for name in ("SVRNN", trailing.NAME)}
    scores = {name: [named_scores(fold.agreements[name], len(levels) > 1) for fold in folds] for name in methods}
    late_notes, lines = caveats(methods["SVRNN"]), label_readings(model, plan.readings)
    if plan.holdout and plan.holdout.unit != "subjects":
        late_notes.append(
            f"Whole {plan.holdout.unit} were held out, not subjects, so a new individual may score lower."
        )
    notes, tables = [*plan.notes, *late_notes], as_tables(lines)
    metrics = metrics_file(scores["SVRNN"], {trailing.NAME: scores[trailing.NAME]} if folds else {}, notes)
    sections = score_sections(methods, pictures=True)
    shown = [
        *sections,
        *(
            timeline_sections(levels, held, held_lines, "Held out", f"By a model that never saw them. {BANDS}")
            if folds
            else ()
        ),
        *timeline_sections(
            levels, plan.readings, lines, "All recordings", "By the final model, which trained on these labels."
        ),
        *plan.sections,
    ]
    with writing_results(workdir, "--workdir"):
        for number, fold in enumerate(folds, 1):
            if fold.lines:
                write_tables(as_tables(fold.lines), workdir / f"fold_{number}")
        write_tables(tables, workdir)
        write_text(workdir / "metrics.json", to_json(metrics))
        lead = (
            f"Scores are on held-out {plan.holdout.unit}."
            if plan.holdout
            else "Nothing was held out, so there is no score."
        )
        write_page(workdir / "report.html", "Training", f"On {len(plan.readings)} recordings. {lead}", notes, shown)
    return Trained(model, metrics, tables, as_text(sections, late_notes))


def _score(plan: _Plan, split: Split, predictor: Predictor) -> _Fold:
    baseline = trailing.fit_trailing(plan.schema, plan.steps(split.train))
    methods = {"SVRNN": None, trailing.NAME: baseline}
    lines = {name: label_readings(predictor, split.test, recognise=method) for name, method in methods.items()}
    agreements = {
        name: [one for level in plan.schema.levels if (one := compare(level, split.test, own))]
        for name, own in lines.items()
    }
    return _Fold(lines["SVRNN"], agreements)
