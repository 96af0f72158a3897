"""The protocol for clips with one label each: classify, recognise early, forecast and synthesise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svrnn_jax.data.clips import SHARES, clip_labels, frames_seen, motion_of
from svrnn_jax.data.recording import Recording
from svrnn_jax.evaluation.metrics import Scores, forecast_scores, mean_distance
from svrnn_jax.evaluation.protocol import Scored, Trial
from svrnn_jax.evaluation.synthesis import MODEL, Example, action_of, score_synthesis, stack_motions
from svrnn_jax.evaluation.timelines import LevelScores, score_predictions
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.pipelines.timelines import Predictions
from svrnn_jax.tasks.recognise import clip_belief

CURVE_SHARES = tuple(range(5, 101, 5))


class Details(NamedTuple):
    """What the report draws. A part is empty if the predictor cannot do its task."""

    by_modality: dict[str, list[LevelScores]]
    """Of the model as a whole, and then of each modality alone."""
    early_accuracy: list[float]
    """At each of `CURVE_SHARES`."""
    examples: dict[str, list[Example]]
    """By task."""


def check(trial: Trial) -> None:
    """Require videos, or clips of skeletons that are long enough to forecast."""
    if trial.dataset.recordings[0].is_video:
        return
    if trial.dataset.segments or not all(entity_type.skeleton for entity_type in trial.dataset.schema.types):
        raise ValueError("does not hold clips of skeletons. Choose another evaluation.protocol")
    needed = trial.settings.observed_frames + max(trial.settings.horizons)
    for side, recordings in trial.split._asdict().items():
        if not any(len(recording) >= needed for recording in recordings):
            raise ValueError(
                f"has no {side} clip of {needed} frames to forecast. "
                "Use more data, or lower evaluation.observed_frames or evaluation.horizons"
            )


def score(trial: Trial, predictor: Predictor) -> Scored:
    """Score whichever of the tasks the predictor can do."""
    needed = trial.settings.observed_frames + max(trial.settings.horizons)
    clips = [recording[:needed] for recording in trial.split.test if len(recording) >= needed]
    scores: Scores = {}
    references: dict[str, Scores] = {}
    predictions, details = None, Details({}, [], {})
    if predictor.can("recognise"):
        predictions = predictor.predict(trial.split.test)
        scores, details = _score_recognition(trial, predictor, predictions)
    if predictor.can("forecast"):
        errors, details.examples["forecast"] = _score_forecasts(trial, predictor, clips)
        scores |= errors
    if trial.settings.synthesis and predictor.can("synthesise"):
        references, examples = score_synthesis(trial, predictor, clips)
        scores |= references.pop(MODEL)
        details.examples.update(examples)
    return Scored(scores, predictions, references, details)


def _score_recognition(trial: Trial, predictor: Predictor, predictions: Predictions) -> tuple[Scores, Details]:
    level = trial.dataset.schema.levels[0]
    truth = clip_labels(level, predictions.recordings)
    beliefs = [belief.current[level.name][:, 0] for belief in predictions.beliefs(predictor.levels)]

    def accuracy_after(percent: int, last_frames: int = 1) -> float:
        """By the mean belief of the last frames seen. 0 of them is the rule for whole clips."""
        seen = (belief[: frames_seen(len(belief), percent)] for belief in beliefs)
        return float(np.mean([clip_belief(belief, last_frames).argmax() for belief in seen] == truth))

    by_modality = score_predictions([level], predictor, predictions).details
    accuracies = {name: level_scores.scores["accuracy"] for name, [level_scores] in by_modality.items()}
    scores = {"accuracy": accuracies.pop(predictor.name)}
    scores |= {f"accuracy_{name}": accuracy for name, accuracy in accuracies.items()}
    scores |= {f"accuracy_at_{share}": accuracy_after(share) for share in SHARES}
    if not predictions.recordings[0].is_video:
        last_frames = predictor.pipeline.clip_frames
        scores |= {f"clip_accuracy_at_{share}": accuracy_after(share, last_frames) for share in SHARES}
    return scores, Details(by_modality, [accuracy_after(share) for share in CURVE_SHARES], {})


def _score_forecasts(trial: Trial, predictor: Predictor, clips: Sequence[Recording]) -> tuple[Scores, list[Example]]:
    schema, seen, horizons = trial.dataset.schema, trial.settings.observed_frames, trial.settings.horizons
    forecasts = stack_motions(schema, predictor.forecast([clip[:seen] for clip in clips], max(horizons)))
    examples = []
    for clip, forecast in zip(clips, forecasts, strict=True):
        real = motion_of(schema, clip)
        motions = {"truth": real, "forecast": np.concatenate([real[:seen], forecast])}
        error = 1000 * float(mean_distance(forecast[-1:], real[-1:]))
        examples.append(Example(clip.name, action_of(schema, clip), motions, error))
    actions = [example.action for example in examples]
    return forecast_scores(forecasts, stack_motions(schema, clips)[:, seen:], actions, horizons), examples
