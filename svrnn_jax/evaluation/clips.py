"""The protocol for clips with one label each: classify, recognise early and forecast, beside the baselines."""

from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.metrics import confusion_matrix

from svrnn_jax.data.recording import Schema
from svrnn_jax.errors import UserError
from svrnn_jax.evaluation import baselines
from svrnn_jax.evaluation.metrics import (
    SHARES,
    Scores,
    accuracy_after,
    clip_labels,
    forecast_scores,
    frames_seen,
    joints,
    latest,
)
from svrnn_jax.evaluation.settings import Evaluation
from svrnn_jax.evaluation.splits import Split
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.pipelines.tables import Tables, make_tables
from svrnn_jax.tasks.recognise import clip_belief

CURVE_SHARES = tuple(range(5, 101, 5))


class Example(NamedTuple):
    """A test clip and its forecast, as time × entities × joints × axes. Both start with the frames that were seen."""

    recording: str
    action: str
    truth: np.ndarray
    forecast: np.ndarray


class Scored(NamedTuple):
    """Everything measured on one fold."""

    scores: Scores
    baselines: dict[str, Scores]
    tables: Tables
    confusion: np.ndarray
    early_accuracy: list[float]
    """At each of `CURVE_SHARES`."""
    examples: list[Example]


def check_split(settings: Evaluation, split: Split, fold: int) -> None:
    """Refuse, before any training, a split that could not be scored."""
    needed = settings.observed_frames + max(settings.horizons)
    for side, recordings in split._asdict().items():
        if not any(len(recording) >= needed for recording in recordings):
            raise UserError(
                f"Fold {fold} has no {side} clip of {needed} frames to forecast. "
                "Use more data, or lower evaluation.observed_frames or evaluation.horizons."
            )


def score_clips(predictor: Predictor, settings: Evaluation, split: Split) -> Scored:
    schema = predictor.model.spec.schema
    level = schema.levels[0]
    truth = clip_labels(level, split.test)
    beliefs = predictor.recognise(split.test)
    current = [belief.current[level.name][:, 0] for belief in beliefs]
    rule = partial(clip_belief, last_frames=predictor.pipeline.clip_frames)
    scores = {"accuracy": accuracy_after(100, current, truth, rule)}
    scores |= {f"accuracy_at_{share}": accuracy_after(share, current, truth, latest) for share in SHARES}
    scores |= {f"clip_accuracy_at_{share}": accuracy_after(share, current, truth, rule) for share in SHARES}
    errors, examples = _forecast_errors(predictor, settings, split)
    return Scored(
        scores | errors.pop("model"),
        errors | {"svm": _svm_scores(schema, split)},
        make_tables(predictor, split.test, beliefs),
        confusion_matrix(truth, [rule(belief).argmax() for belief in current], labels=range(len(level.classes))),
        [accuracy_after(share, current, truth, latest) for share in CURVE_SHARES],
        examples,
    )


def _forecast_errors(
    predictor: Predictor, settings: Evaluation, split: Split
) -> tuple[dict[str, Scores], list[Example]]:
    schema = predictor.model.spec.schema
    level, seen, frames = schema.levels[0], settings.observed_frames, max(settings.horizons)
    clips = [recording[: seen + frames] for recording in split.test if len(recording) >= seen + frames]
    actions = [level.classes[label] for label in clip_labels(level, clips)]
    pasts, truth = np.split(np.array([joints(schema, clip) for clip in clips]), [seen], axis=1)
    futures = predictor.forecast([clip[:seen] for clip in clips], frames)
    forecasts = {
        "model": np.array([joints(schema, future) for future in futures]),
        "last_frame": baselines.last_frame(pasts, frames),
        "linear": baselines.linear([joints(schema, recording) for recording in split.train], pasts, frames),
    }
    examples = [
        Example(clip.name, action, joints(schema, clip), np.concatenate([past, future]))
        for clip, action, past, future in zip(clips, actions, pasts, forecasts["model"], strict=True)
    ]
    return {
        name: forecast_scores(found, truth, actions, settings.horizons) for name, found in forecasts.items()
    }, examples


def _svm_scores(schema: Schema, split: Split) -> Scores:
    """One SVM for each share, trained and tested on that share of the clips."""
    train_labels, truth = (clip_labels(schema.levels[0], side) for side in split)
    scores = {}
    for share in (100, *SHARES):
        train, test = ([joints(schema, one)[: frames_seen(len(one), share)] for one in side] for side in split)
        right = baselines.svm(train, train_labels, test) == truth
        scores["accuracy" if share == 100 else f"accuracy_at_{share}"] = float(right.mean())
    return scores
