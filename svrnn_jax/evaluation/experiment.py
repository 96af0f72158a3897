"""Running an experiment: train and score each fold, and write the results."""

import re
import threading
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from svrnn_jax.data.batching import entity_slots
from svrnn_jax.data.datasets import load_dataset
from svrnn_jax.data.recording import Dataset, Recording
from svrnn_jax.errors import UserError
from svrnn_jax.evaluation import clips, detection, levels, motion
from svrnn_jax.evaluation.metrics import metrics_file
from svrnn_jax.evaluation.protocol import Scored, Trial
from svrnn_jax.evaluation.settings import Experiment, checked_spec
from svrnn_jax.evaluation.splits import chosen_splits, split_notes, with_few_labels
from svrnn_jax.evaluation.workdir import claim
from svrnn_jax.pipelines.saved import keep_model
from svrnn_jax.pipelines.skeleton import Predictor, fit, total_steps
from svrnn_jax.pipelines.tables import write_tables
from svrnn_jax.settings import to_json
from svrnn_jax.storage import write_text
from svrnn_jax.training.objective import Terms
from svrnn_jax.training.parallel import training_team
from svrnn_jax.training.update import Training

PROTOCOLS = {"clips": clips, "detection": detection, "levels": levels, "motion": motion}
_SUPERVISED_ONLY = "supervised_only"


class Fold(NamedTuple):
    number: int
    seed: int
    curves: Terms
    scored: Scored


class Results(NamedTuple):
    experiment: Experiment
    dataset: Dataset
    folds: list[Fold]
    metrics: dict[str, Any]
    """The contents of `metrics.json`."""


def run_experiment(
    experiment: Experiment, workdir: Path, data_dir: Path | None = None, validation: bool = False
) -> Results:
    """Train one model for each fold, score it, and write everything but the report. A second call resumes."""
    dataset = load_dataset(experiment.data, data_dir)
    spec = checked_spec(dataset.schema, experiment.model)
    trials, protocol = _trials(experiment, dataset, validation), PROTOCOLS[experiment.evaluation.protocol]
    slots = entity_slots(dataset.schema, dataset.recordings)
    recipes = {"": (spec, experiment.training)}
    if experiment.evaluation.supervised_only:
        recipes[_SUPERVISED_ONLY] = (spec.without_synthesiser, _label_terms_alone(experiment.training))

    def run_fold(job: tuple[int, int]) -> Fold:
        (number, seed), trial = job, trials[job]
        folder = workdir / f"fold_{number}" / (f"seed_{seed}" if seed != experiment.seed else "")

        def trained(name: str, recordings: Sequence[Recording]) -> tuple[Predictor, Terms]:
            inputs = (recipes[name][0], experiment.pipeline, recipes[name][1], recordings)
            return fit(*inputs, seed=seed, folder=folder / name, slots=slots, **team.place((job, name)))

        predictor, curves = trained("", trial.split.train)
        keep_model(predictor, folder / "model")
        with scoring:
            scored = protocol.score(trial, predictor)
        write_tables(scored.tables, folder)
        if _SUPERVISED_ONLY in recipes:
            labelled = [one for one in trial.split.train if one.is_labelled]
            baseline = trained(_SUPERVISED_ONLY, labelled)[0]
            with scoring:
                scores = protocol.score(
                    trial._replace(settings=replace(trial.settings, synthesis=False)), baseline
                ).scores
            # Its decoder is untrained, so only its labels mean anything.
            scored.baselines[_SUPERVISED_ONLY] = {
                name: scores[name] for name in scores if re.search("accuracy|f1", name)
            }
        return Fold(number, seed, curves, scored)

    # One fold at a time is scored, so that the first compiles for them all.
    scoring = threading.Lock()
    total = len(trials) * sum(total_steps(*recipe) for recipe in recipes.values())
    with claim(workdir, experiment, {"validation": validation}, dataset.recordings) as workdir:
        with training_team(total) as team:
            folds = team.run(run_fold, list(trials))
        metrics = _metrics(experiment, dataset, folds, validation)
        write_text(workdir / "metrics.json", to_json(metrics))
    return Results(experiment, dataset, folds, metrics)


def _trials(experiment: Experiment, dataset: Dataset, validation: bool) -> dict[tuple[int, int], Trial]:
    """By fold and seed."""
    trials, splits = {}, chosen_splits(dataset, experiment.evaluation.folds, validation)
    seeds = range(experiment.seed, experiment.seed + experiment.evaluation.seeds)
    for seed, (number, whole) in product(seeds, splits.items()):
        rng = np.random.default_rng([seed, number])
        split = with_few_labels(dataset.schema, whole, experiment.data.label_fraction, rng)
        trials[number, seed] = Trial(experiment.evaluation, dataset, split)
        try:
            PROTOCOLS[experiment.evaluation.protocol].check(trials[number, seed])
        except ValueError as error:
            raise UserError(f"Fold {number} {error}.") from error
    return trials


def _label_terms_alone(training: Training) -> Training:
    objective = replace(training.objective, bound_weight=0.0, rollouts=0)
    return replace(training, objective=objective, steps=training.steps * (1 + training.self_training), self_training=0)


def _metrics(experiment: Experiment, dataset: Dataset, folds: Sequence[Fold], validation: bool) -> dict[str, Any]:
    notes = [*dataset.caveats]
    if experiment.data.label_fraction < 1:
        notes.append(f"Only {100 * experiment.data.label_fraction:g}% of the training labels were kept.")
    notes += split_notes(dataset, sorted({fold.number for fold in folds}), validation)
    if (seeds := experiment.evaluation.seeds) > 1:
        notes.append(f"Each fold ran with {seeds} seeds from {experiment.seed} up, and each run counts as a fold.")
    baselines = {name: [fold.scored.baselines[name] for fold in folds] for name in folds[0].scored.baselines}
    return metrics_file([fold.scored.scores for fold in folds], baselines, notes)
