"""Running an experiment: train and score each fold, and write the results."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from tqdm import tqdm

from svrnn_jax.data.batching import entity_slots
from svrnn_jax.data.datasets import load_dataset
from svrnn_jax.data.recording import Dataset
from svrnn_jax.errors import UserError
from svrnn_jax.evaluation.clips import Scored, check_split, score_clips
from svrnn_jax.evaluation.metrics import summarise
from svrnn_jax.evaluation.settings import Experiment
from svrnn_jax.evaluation.splits import Split, fold_splits, validation_splits
from svrnn_jax.evaluation.workdir import claim
from svrnn_jax.model.networks import check_names
from svrnn_jax.model.spec import Spec
from svrnn_jax.pipelines.saved import save_model
from svrnn_jax.pipelines.skeleton import fit
from svrnn_jax.pipelines.tables import write_tables
from svrnn_jax.settings import to_json
from svrnn_jax.storage import write_text
from svrnn_jax.training.objective import Terms

T = TypeVar("T")


class Fold(NamedTuple):
    number: int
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
    try:
        spec = Spec(dataset.schema, experiment.model)
        check_names(spec)
    except ValueError as error:
        raise UserError(f"config.model: {error}.") from error
    splits = _chosen_splits(experiment, dataset, validation)
    slots = entity_slots(dataset.schema, dataset.recordings)
    steps_done, stop = dict.fromkeys(splits, 0), threading.Event()

    def run_fold(number: int) -> Fold:
        def progress(steps: int, loss: float) -> None:
            steps_done[number] = steps
            bar.set_postfix(loss=f"{loss:.2f}", refresh=False)
            bar.update(sum(steps_done.values()) - bar.n)
            if stop.is_set():
                raise KeyboardInterrupt

        folder, split = workdir / f"fold_{number}", splits[number]
        predictor, curves = fit(
            spec,
            experiment.pipeline,
            experiment.training,
            split.train,
            seed=experiment.seed,
            folder=folder,
            slots=slots,
            progress=progress,
        )
        if not (folder / "model").exists():
            save_model(predictor, folder / "model")
        with scoring:
            scored = score_clips(predictor, experiment.evaluation, split)
        write_tables(scored.tables, folder)
        return Fold(number, curves, scored)

    # One fold at a time is scored, so that the first compiles for them all.
    scoring = threading.Lock()
    with claim(workdir, experiment, dataset, validation):
        with tqdm(desc="Training", total=len(splits) * experiment.training.steps, unit="step", mininterval=1) as bar:
            folds = _side_by_side(run_fold, list(splits), stop)
        metrics = _metrics(dataset, folds, validation)
        write_text(workdir / "metrics.json", to_json(metrics))
    return Results(experiment, dataset, folds, metrics)


def _chosen_splits(experiment: Experiment, dataset: Dataset, validation: bool) -> dict[int, Split]:
    splits = dict(enumerate(validation_splits(dataset) if validation else fold_splits(dataset), 1))
    chosen = sorted(experiment.evaluation.folds or splits)
    for number in chosen:
        if number not in splits:
            raise UserError(f"config.evaluation.folds: there is no fold {number}. Use 1 to {len(splits)}.")
        check_split(experiment.evaluation, splits[number], number)
    return {number: splits[number] for number in chosen}


def _side_by_side(run: Callable[[int], T], folds: Sequence[int], stop: threading.Event) -> list[T]:
    """Run the folds, and set `stop` as soon as one fails or the user interrupts."""
    # One small scan cannot fill several CPU cores, but several can. Across devices, collectives must not interleave.
    one_cpu = jax.device_count() == 1 and jax.default_backend() == "cpu"
    with ThreadPoolExecutor(len(folds) if one_cpu else 1) as pool:
        futures = [pool.submit(run, fold) for fold in folds]
        try:
            for finished in wait(futures, return_when=FIRST_EXCEPTION).done:
                finished.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]


def _metrics(dataset: Dataset, folds: Sequence[Fold], validation: bool) -> dict[str, Any]:
    scores = [fold.scored.scores for fold in folds]
    notes = [*dataset.caveats]
    if validation:
        notes.append("These are validation scores, on people held out of each training set.")
    if len(folds) < len(dataset.test_folds):
        notes.append(f"Only fold {', '.join(str(fold.number) for fold in folds)} of {len(dataset.test_folds)} ran.")
    return {
        "mean": summarise(scores),
        "std": summarise(scores, np.std),
        "folds": scores,
        "baselines": {
            name: summarise([fold.scored.baselines[name] for fold in folds]) for name in folds[0].scored.baselines
        },
        "notes": notes,
    }
