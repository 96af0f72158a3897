"""Running an experiment on video: learn everything anew for each fold, and score its test clips."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from svrnn_jax.data.datasets.videos import load_videos
from svrnn_jax.data.recording import Dataset
from svrnn_jax.evaluation import trailing
from svrnn_jax.evaluation.agreement import Agreement, compare_all
from svrnn_jax.evaluation.metrics import SHARES, Scores, frames_seen, metrics_file
from svrnn_jax.evaluation.settings import VideoExperiment
from svrnn_jax.evaluation.splits import chosen_splits, split_notes
from svrnn_jax.evaluation.workdir import claim
from svrnn_jax.pipelines.labelling import timelines_by_method
from svrnn_jax.pipelines.saved import AnyModel, load_model, save_model
from svrnn_jax.pipelines.tables import as_tables, write_tables
from svrnn_jax.pipelines.timelines import Timeline
from svrnn_jax.pipelines.video.fitting import fit_video
from svrnn_jax.pipelines.video.model import VideoIntake
from svrnn_jax.pipelines.video.reading import as_films, check_films, film_clock
from svrnn_jax.settings import to_json
from svrnn_jax.storage import write_text


class VideoResults(NamedTuple):
    experiment: VideoExperiment
    dataset: Dataset
    model: AnyModel
    """Of the first fold."""
    agreements: dict[str, list[Agreement]]
    """By method, for each fold."""
    metrics: dict[str, Any]


def run_video_experiment(
    experiment: VideoExperiment, workdir: Path, data_dir: Path | None = None, validation: bool = False
) -> VideoResults:
    """A second call takes up the folds that were finished."""
    dataset, recipe = load_videos(experiment.data, data_dir), experiment.video
    everything: Any = dataset.recordings
    intake = VideoIntake(everything[0].modalities, film_clock(everything, recipe.rate))
    splits, levels = chosen_splits(dataset, experiment.evaluation.folds, validation), dataset.schema.levels
    notes = [
        *dataset.caveats,
        *check_films(recipe, intake.clock, everything),
        *split_notes(dataset, splits, validation),
    ]
    agreements: dict[str, list[Agreement]] = {}
    scores, plain = [], []
    with claim(workdir, experiment, {"validation": validation}, dataset.recordings):
        for number, split in tqdm(splits.items(), "Folds", disable=len(splits) == 1):
            folder, (train, test) = workdir / f"fold_{number}", (as_films(intake, side) for side in split)  # type: ignore[arg-type]
            if not (folder / "model").exists():
                save_model(fit_video(recipe, intake, levels, train, folder), folder / "model")
            methods = timelines_by_method(load_model(folder), test)
            lines, alone = next(iter(methods.values())), list(methods)[1:]
            write_tables(as_tables(lines), folder)
            methods[trailing.NAME] = trailing.thumbnail_timelines(levels, train, test)
            found = {name: own for name, [own] in compare_all(levels, test, methods).items()}
            accuracy = {name: own.scores["accuracy"] for name, own in found.items()}
            by_modality = {f"accuracy_{name}": accuracy[name] for name in alone}
            scores.append({"accuracy": next(iter(accuracy.values()))} | by_modality | _early(lines))
            plain.append({"accuracy": accuracy[trailing.NAME]})
            for name, own in found.items():
                agreements.setdefault(name, []).append(own)
        metrics = metrics_file(scores, {trailing.NAME: plain}, notes)
        write_text(workdir / "metrics.json", to_json(metrics))
    return VideoResults(experiment, dataset, load_model(workdir / f"fold_{min(splits)}"), agreements, metrics)


def _early(lines: Sequence[Timeline]) -> Scores:
    """By the belief at the last frame seen."""

    def is_right(line: Timeline, percent: int) -> bool:
        belief = line.current[frames_seen(len(line.rows), percent) - 1]
        return belief.argmax() == line.recording.labels[line.level.name][0, 0]

    return {f"accuracy_at_{share}": float(np.mean([is_right(line, share) for line in lines])) for share in SHARES}
