"""The protocol for clips with one label each: classify, recognise early and forecast, beside the baselines."""

from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.metrics import confusion_matrix

from svrnn_jax.data.recording import Recording, Schema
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
    mean_distance,
)
from svrnn_jax.evaluation.protocol import Scored, Trial
from svrnn_jax.evaluation.splits import Split
from svrnn_jax.evaluation.synthesis import Shown, score_synthesis
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.pipelines.tables import make_tables
from svrnn_jax.tasks.recognise import clip_belief

CURVE_SHARES = tuple(range(5, 101, 5))


class Details(NamedTuple):
    confusion: np.ndarray
    early_accuracy: list[float]
    """At each of `CURVE_SHARES`."""
    shown: dict[str, list[Shown]]
    """By task."""


def check(trial: Trial) -> None:
    schema, needed = trial.dataset.schema, trial.settings.observed_frames + max(trial.settings.horizons)
    if trial.dataset.segments or not all(kind.skeleton for kind in schema.types):
        raise ValueError("does not hold clips of skeletons. Choose another evaluation.protocol")
    for side, recordings in trial.split._asdict().items():
        if not any(len(recording) >= needed for recording in recordings):
            raise ValueError(
                f"has no {side} clip of {needed} frames to forecast. "
                "Use more data, or lower evaluation.observed_frames or evaluation.horizons"
            )


def score(trial: Trial, predictor: Predictor) -> Scored:
    schema, settings, split = trial.dataset.schema, trial.settings, trial.split
    level = schema.levels[0]
    truth = clip_labels(level, split.test)
    beliefs = predictor.recognise(split.test)
    current = [belief.current[level.name][:, 0] for belief in beliefs]
    rule = partial(clip_belief, last_frames=predictor.pipeline.clip_frames)
    scores = {"accuracy": accuracy_after(100, current, truth, rule)}
    scores |= {f"accuracy_at_{share}": accuracy_after(share, current, truth, latest) for share in SHARES}
    scores |= {f"clip_accuracy_at_{share}": accuracy_after(share, current, truth, rule) for share in SHARES}
    needed = settings.observed_frames + max(settings.horizons)
    clips = [recording[:needed] for recording in split.test if len(recording) >= needed]
    others, examples = _forecast_errors(trial, predictor, clips)
    scores |= others.pop("model")
    others["svm"], shown = _svm_scores(schema, split), {"forecast": examples}
    if settings.synthesis:
        synthesised = score_synthesis(trial, predictor, clips)
        scores |= synthesised.scores.pop("model")
        others |= synthesised.scores
        shown |= synthesised.shown
    details = Details(
        confusion_matrix(truth, [rule(belief).argmax() for belief in current], labels=range(len(level.classes))),
        [accuracy_after(share, current, truth, latest) for share in CURVE_SHARES],
        shown,
    )
    return Scored(scores, others, make_tables(predictor, split.test, beliefs), details)


def _forecast_errors(
    trial: Trial, predictor: Predictor, clips: list[Recording]
) -> tuple[dict[str, Scores], list[Shown]]:
    schema, settings, split = trial.dataset.schema, trial.settings, trial.split
    level, seen, frames = schema.levels[0], settings.observed_frames, max(settings.horizons)
    actions = [level.classes[label] for label in clip_labels(level, clips)]
    pasts, truth = np.split(np.array([joints(schema, clip) for clip in clips]), [seen], axis=1)
    futures = predictor.forecast([clip[:seen] for clip in clips], frames)
    forecasts = {
        "model": np.array([joints(schema, future) for future in futures]),
        "last_frame": baselines.last_frame(pasts, frames),
        "linear": baselines.linear([joints(schema, recording) for recording in split.train], pasts, frames),
    }
    examples = [
        Shown(
            clip.name,
            action,
            {"truth": joints(schema, clip), "forecast": np.concatenate([past, future])},
            1000 * float(mean_distance(future[-1:], real[-1:])),
        )
        for clip, action, past, real, future in zip(clips, actions, pasts, truth, forecasts["model"], strict=True)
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
