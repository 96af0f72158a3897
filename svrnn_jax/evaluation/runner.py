"""The one runner of folds, for benchmarks and for users' recordings: fit each estimator, then score it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs
from tqdm import tqdm

from svrnn_jax.config.schema import Config, Overrides
from svrnn_jax.data.recording import Dataset
from svrnn_jax.errors import UserError
from svrnn_jax.estimators import ESTIMATORS
from svrnn_jax.evaluation import clips, detection, levels, motion, timelines
from svrnn_jax.evaluation.metrics import metrics_file
from svrnn_jax.evaluation.protocol import Protocol, Scored, Trial
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.pipelines.saving import keep_model
from svrnn_jax.training.hosts import is_leader
from svrnn_jax.training.parallel import run_side_by_side

PROTOCOLS: dict[str, Protocol] = {
    "clips": Protocol(clips.score, clips.check, baselines=("last_frame", "linear", "svm")),
    "detection": Protocol(detection.score, detection.check),
    "levels": Protocol(levels.score, levels.check),
    "motion": Protocol(motion.score, motion.check, baselines=("last_frame",)),
    "timelines": Protocol(timelines.score, baselines=("logistic_regression",)),
}
"""The protocols that `evaluation.protocol` can name. Add an entry to use your own."""

type Trials = Mapping[tuple[int, int], Trial]
"""By the fold's number, from 1, and the seed to train with."""


class Job(NamedTuple):
    """One call of an estimator's `fit`."""

    estimator: str
    dataset: Dataset
    overrides: Overrides
    folder: Path

    def fit(self) -> Predictor:
        """Make the call."""
        return ESTIMATORS[self.estimator].fit(self.dataset, self.overrides, self.folder)


class Fold(NamedTuple):
    """The results of one fold with one seed."""

    number: int
    seed: int
    folder: Path
    curves: Mapping[str, np.ndarray]
    scored: Scored
    baselines: dict[str, Scored]


def estimators_of(config: Config, dataset: Dataset) -> list[str]:
    """Name the model's estimator, and then those of the baselines."""
    evaluation, is_video = config.evaluation, dataset.recordings[0].is_video
    if evaluation.protocol not in PROTOCOLS:
        raise UserError(f'There is no evaluation.protocol "{evaluation.protocol}". Use one of: {", ".join(PROTOCOLS)}.')
    protocol = PROTOCOLS[evaluation.protocol]
    names = [config.estimator or ("bag_of_words" if is_video else "svrnn"), *evaluation.baselines]
    names += protocol.video_baselines if is_video else protocol.baselines
    if evaluation.supervised_only:
        names.append("supervised_only")
    kind = "video" if is_video else "poses"
    suited = [
        name
        for name, estimator in ESTIMATORS.items()
        if kind in estimator.takes and (not estimator.protocols or evaluation.protocol in estimator.protocols)
    ]
    if unsuited := [name for name in names if name not in suited]:
        task = f'{kind} under the protocol "{evaluation.protocol}"'
        raise UserError(f'There is no estimator "{unsuited[0]}" for {task}. Use one of: {", ".join(suited)}.')
    return list(dict.fromkeys(names))


def cross_validate(
    config: Config, overrides: Overrides, trials: Trials, workdir: Path, final: Job | None = None
) -> tuple[list[Fold], Predictor]:
    """Fit the model and its baselines on the training side of each trial, and score them on its test side.

    Args:
        overrides: are all that an estimator is given of the settings, because `config` may derive from test data.
        final: a model to train alongside. Without one, each fold's model is saved instead.

    Returns:
        The folds, and the final model or else the first fold's.
    """
    jobs: dict[tuple[int, int], list[Job]] = {}
    for (number, seed), trial in trials.items():
        folder = workdir / f"fold_{number}" / (f"seed_{seed}" if seed != config.seed else "")
        model, *baselines = estimators_of(config, trial.dataset)
        job = Job(model, trial.dataset.subset(trial.split.train), {**overrides, "seed": seed}, folder)
        jobs[number, seed] = [job, *(job._replace(estimator=name, folder=folder / name) for name in baselines)]
    fold_jobs = [job for its_jobs in jobs.values() for job in its_jobs]
    predictors = _fit_all([final, *fold_jobs] if final else fold_jobs)
    kept, folds = next(predictors) if final else None, []
    for (number, seed), trial in tqdm(trials.items(), "Folds", disable=len(trials) < 2 or not is_leader()):
        (job, *baseline_jobs), predictor = jobs[number, seed], next(predictors)
        if not final:
            keep_model(predictor, job.folder / "model")
        scored = _score(trial, predictor)
        by_baseline = {baseline.estimator: _score(trial, next(predictors)) for baseline in baseline_jobs}
        folds.append(Fold(number, seed, job.folder, predictor.curves, scored, by_baseline))
        kept = kept or predictor
    assert kept
    return folds, kept


def fold_metrics(folds: Sequence[Fold], notes: Sequence[str]) -> dict[str, Any]:
    """Gather the contents of `metrics.json`."""
    others = [
        {name: baseline.scores for name, baseline in fold.baselines.items()} | dict(fold.scored.references)
        for fold in folds
    ]
    return metrics_file([fold.scored.scores for fold in folds], others, notes)


def _fit_all(jobs: Sequence[Job]) -> Iterator[Predictor]:
    """Train those that can run side by side now, and each of the others when it is asked for."""
    together = {index: job for index, job in enumerate(jobs) if ESTIMATORS[job.estimator].side_by_side}
    fitted = dict(zip(together, run_side_by_side(Job.fit, list(together.values())), strict=True)) if together else {}
    return (fitted.pop(index) if index in together else job.fit() for index, job in enumerate(jobs))


def _score(trial: Trial, predictor: Predictor) -> Scored:
    if predictor.preprocessor:
        # Both sides are of one data set, so a test recording that is unlike the training side is hard, not mistaken.
        predictor = replace(predictor, preprocessor=structs.replace(predictor.preprocessor, magnitudes=()))
        test = predictor.file_preprocessor.assume_same_axes(trial.split.test)
        trial = trial._replace(split=trial.split._replace(test=test))
    return PROTOCOLS[trial.settings.protocol].score(trial, predictor)
