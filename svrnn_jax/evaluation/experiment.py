"""Running a benchmark: a data set, its published folds, and overrides of the derived settings."""

from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict

from svrnn_jax.config.derive import derive
from svrnn_jax.config.schema import Config, Overrides, with_overrides
from svrnn_jax.data.datasets import load_dataset
from svrnn_jax.data.recording import Dataset
from svrnn_jax.data.splits import published_splits, with_few_labels
from svrnn_jax.errors import UserError
from svrnn_jax.evaluation.protocol import Trial
from svrnn_jax.evaluation.runner import PROTOCOLS, Fold, Trials, cross_validate, estimators_of, fold_metrics
from svrnn_jax.evaluation.workdir import claim
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.pipelines.tables import as_tables, write_tables
from svrnn_jax.settings import to_json
from svrnn_jax.storage import write_text


class Results(NamedTuple):
    """What an experiment found."""

    config: Config
    dataset: Dataset
    folds: list[Fold]
    metrics: dict[str, Any]
    """The contents of `metrics.json`."""
    predictor: Predictor
    """The first fold's."""


def run_experiment(
    experiment: ConfigDict | Overrides,
    workdir: str | Path,
    data_dir: str | Path | None = None,
    validation: bool = False,
) -> Results:
    """Train and score a model on each fold, and write everything but the report. A second call resumes.

    Args:
        experiment: what a config file returns, or settings by name, such as `{"data.name": "sbu"}`.
        validation: score on part of each training side, and leave the test recordings out.
    """
    overrides = experiment.to_dict() if isinstance(experiment, ConfigDict) else experiment
    dataset = load_dataset(with_overrides(Config(), overrides).data, Path(data_dir) if data_dir else None)
    plan = derive(dataset, overrides)
    config = plan.config
    estimators_of(config, dataset)
    trials = _trials(config, dataset, validation)
    notes = [*dataset.caveats, *plan.check(dataset.recordings), *_notes(config, dataset, validation)]
    with claim(Path(workdir), config, dataset.recordings, validation=validation) as folder:
        folds, predictor = cross_validate(config, overrides, trials, folder)
        for fold in folds:
            if fold.scored.predictions:
                write_tables(as_tables(fold.scored.predictions.all_timelines), fold.folder)
        metrics = fold_metrics(folds, notes)
        write_text(folder / "metrics.json", to_json(metrics))
    return Results(config, dataset, folds, metrics, predictor)


def _trials(config: Config, dataset: Dataset, validation: bool) -> Trials:
    """Make each fold that the config asks for with each seed, and check that it can be scored."""
    evaluation, splits, trials = config.evaluation, dict(enumerate(published_splits(dataset, validation), 1)), {}
    for seed, number in product(range(config.seed, config.seed + evaluation.seeds), sorted(evaluation.folds or splits)):
        if number not in splits:
            raise UserError(f"config.evaluation.folds: there is no fold {number}. Use 1 to {len(splits)}.")
        if not all(splits[number]):
            raise UserError(f"Fold {number} has nobody left to train or to score on. Use more subjects.")
        rng = np.random.default_rng([seed, number])
        split = with_few_labels(dataset.schema.levels, splits[number], config.data.label_fraction, rng)
        trials[number, seed] = Trial(evaluation, dataset, split)
        try:
            PROTOCOLS[evaluation.protocol].check(trials[number, seed])
        except ValueError as error:
            raise UserError(f"Fold {number} {error}.") from error
    return trials


def _notes(config: Config, dataset: Dataset, validation: bool) -> list[str]:
    notes, folds, seeds = [], sorted(set(config.evaluation.folds)), config.evaluation.seeds
    if config.data.label_fraction < 1:
        notes.append(f"Only {100 * config.data.label_fraction:g}% of the training labels were kept.")
    if validation:
        notes.append("These are validation scores, on recordings held out of each training set.")
    if 0 < len(folds) < len(dataset.test_folds):
        notes.append(f"Only fold {', '.join(map(str, folds))} of {len(dataset.test_folds)} ran.")
    if seeds > 1:
        notes.append(f"Each fold ran with {seeds} seeds from {config.seed} up, and each run counts as a fold.")
    return notes
