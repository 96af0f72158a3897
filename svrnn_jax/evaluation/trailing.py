"""The plain baseline for someone's own recordings: logistic regression on trailing means of pose and speed."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline as Estimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svrnn_jax.data.missing import nanmean
from svrnn_jax.data.recording import PICTURE, UNKNOWN, EntityType, Level, Recording, Schema
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.pipelines.timelines import Timeline, timelines
from svrnn_jax.tasks.recognise import Beliefs

NAME = "logistic_regression"
_SPANS, _MOST_EXAMPLES = (4, 24), 10_000


def fit_trailing(schema: Schema, train: Sequence[Recording]) -> Callable[[Sequence[Recording]], list[Beliefs]]:
    """A stand-in for `Predictor.recognise`, which also uses no later frame."""
    models = {level.name: _fit(schema, level, train) for level in schema.levels}

    def recognise(recording: Recording) -> Beliefs:
        beliefs = {}
        for level in schema.levels:
            inputs, (model, classes) = _inputs(schema, level, recording), models[level.name]
            found = np.zeros((*inputs.shape[:2], len(level.classes)))
            flat = inputs.reshape(-1, inputs.shape[-1])
            found[..., classes] = model.predict_proba(flat).reshape(*inputs.shape[:2], -1) if model else 1
            beliefs[level.name] = found
        return Beliefs(beliefs, beliefs)

    return lambda recordings: [recognise(recording) for recording in recordings]


def thumbnail_timelines(
    levels: Sequence[Level], train: Sequence[Recording], test: Sequence[Recording]
) -> list[Timeline]:
    """The same on the thumbnails of films."""
    found = zip(test, fit_trailing(Schema((PICTURE,), tuple(levels)), train)(test), strict=True)
    return [line for film, beliefs in found for line in timelines(levels, Pipeline(), {}, film, beliefs)]


def _fit(schema: Schema, level: Level, train: Sequence[Recording]) -> tuple[Estimator | None, np.ndarray]:
    """No model if there is only one class to give."""
    labelled = [(one, known) for one in train if (known := one.labels[level.name] != UNKNOWN).any()]
    every = sum(known.sum() for _, known in labelled) // _MOST_EXAMPLES + 1
    labels = np.concatenate([np.zeros(0, int), *(one.labels[level.name][known][::every] for one, known in labelled)])
    if len(classes := np.unique(labels)) < 2:
        return None, classes if len(classes) else np.zeros(1, int)
    inputs = np.concatenate([_inputs(schema, level, one)[known][::every] for one, known in labelled])
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, class_weight="balanced", max_iter=200))
    with warnings.catch_warnings(action="ignore"):
        return model.fit(inputs, labels), classes


def _inputs(schema: Schema, level: Level, recording: Recording) -> Float[np.ndarray, "time holders inputs"]:
    signals = np.concatenate([_signals(kind, recording.values[kind.name]) for kind in schema.types], axis=-1)
    if level.entity_type is None:
        signals = np.concatenate([np.fmax.reduce(signals, axis=1), np.fmin.reduce(signals, axis=1)], axis=-1)[:, None]
    table = pd.DataFrame(signals.reshape(len(signals), -1))
    means = [table.ewm(span=span).mean().to_numpy().reshape(signals.shape) for span in _SPANS]
    return np.nan_to_num(np.concatenate(means, axis=-1))


def _signals(kind: EntityType, values: np.ndarray) -> Float[np.ndarray, "time entities signals"]:
    """Of a skeleton, what no turn changes: each joint's height, reach, speed and distance from the others."""
    change = np.diff(values, axis=0, prepend=values[:1])
    if kind.skeleton is None:
        return np.concatenate([values, np.abs(change)], axis=-1)
    points, change = (own.reshape(*own.shape[:2], -1, kind.point_size) for own in (values, change))
    centre = nanmean(points, 2)[:, :, None]
    heights = np.delete(points - centre, kind.skeleton.ground, axis=-1).reshape(*points.shape[:2], -1)
    spans = [points - centre, change, points - np.roll(centre, 1, axis=1)]
    return np.concatenate([heights, *(np.log(0.02 + np.linalg.norm(span, axis=-1)) for span in spans)], axis=-1)
