"""Plain methods that a model has to beat."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy.interpolate import make_interp_spline
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from svrnn_jax.config.derive import derive
from svrnn_jax.config.schema import Config, Overrides, with_overrides
from svrnn_jax.data.clips import SHARES, Motion, clip_labels, frames_seen, motion_of
from svrnn_jax.data.missing import nanmean
from svrnn_jax.data.recording import UNKNOWN, Dataset, EntityType, Level, Recording, Schema
from svrnn_jax.pipelines.predictor import Predictor, Recordings
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.tasks.recognise import Beliefs

_SVM_FRAMES = 12
# Both chosen on SBU's validation splits, for data in metres.
_RIDGE_PENALTY, _POSE_WEIGHT = 3.0, 0.3
_MEAN_SPANS, _MAX_EXAMPLES = (4, 24), 10_000


class LastFrame(Predictor):
    """Forecasts by repeating the last frame seen."""

    def forecast_steps(self, recordings: Recordings, steps: int, given: Recordings | None) -> list[Recording]:
        """Repeat each recording's last frame."""
        return [recording[np.full(steps, -1)] for recording in recordings]


def fit_last_frame(dataset: Dataset, overrides: Overrides, workdir: Path) -> Predictor:
    """Make a `LastFrame`, which has nothing to learn."""
    return LastFrame(schema=dataset.schema)


@dataclass(frozen=True, kw_only=True)
class Linear(Predictor):
    """Forecasts by ridge regression from the frames seen to the displacements that follow."""

    ridge: Ridge

    def forecast_steps(self, recordings: Recordings, steps: int, given: Recordings | None) -> list[Recording]:
        """Add the regression's displacements to each recording's last frame."""
        pasts = np.array([motion_of(self.schema, recording) for recording in recordings])
        futures = pasts[:, -1:] + self.ridge.predict(_ridge_inputs(pasts)).reshape(len(pasts), steps, *pasts.shape[2:])
        forecasts = []
        for recording, future in zip(recordings, futures, strict=True):
            ends = np.cumsum([len(recording.entities[entity_type.name]) for entity_type in self.schema.types])
            by_type = np.split(future.reshape(steps, ends[-1], -1), ends[:-1], axis=1)
            values = {entity_type.name: part for entity_type, part in zip(self.schema.types, by_type, strict=True)}
            forecasts.append(replace(recording[np.full(steps, -1)], values=values))
        return forecasts


def fit_linear(dataset: Dataset, overrides: Overrides, workdir: Path) -> Predictor:
    """Fit a `Linear` on every window of the training clips, for the evaluation's observed frames and last horizon."""
    evaluation = with_overrides(Config(), overrides).evaluation
    seen, length = evaluation.observed_frames, evaluation.observed_frames + max(evaluation.horizons)
    motions = [motion_of(dataset.schema, recording) for recording in dataset.recordings]
    windows = np.array([clip[start : start + length] for clip in motions for start in range(len(clip) - length + 1)])
    windows = np.concatenate([windows, windows[:, :, ::-1]])
    displacements = (windows[:, seen:] - windows[:, seen - 1 : seen]).reshape(len(windows), -1)
    ridge = Ridge(alpha=_RIDGE_PENALTY).fit(_ridge_inputs(windows[:, :seen]), displacements)
    return Linear(schema=dataset.schema, ridge=ridge)


def _ridge_inputs(pasts: Float[np.ndarray, "clips time entities joints axes"]) -> np.ndarray:
    last = pasts[:, -1:]
    pose = _POSE_WEIGHT * (last - last.mean(axis=(2, 3), keepdims=True))
    return np.concatenate([pasts[:, :-1] - last, pose], axis=1).reshape(len(pasts), -1)


@dataclass(frozen=True, kw_only=True)
class ClipSvms(Predictor):
    """RBF SVMs on centred clips resampled to one length. Each share of a clip has one, so it knows clips' lengths."""

    by_share: dict[int, Any]

    def recognise_steps(self, recordings: Recordings) -> list[Beliefs]:
        """Give each SVM's label from its share of the clip on, with certainty."""
        level, motions = self.levels[0], [motion_of(self.schema, recording) for recording in recordings]
        beliefs = [np.full((len(motion), 1, len(level.classes)), 1 / len(level.classes)) for motion in motions]
        for share, svm in sorted(self.by_share.items()):
            labels = svm.predict([_svm_inputs(motion, share) for motion in motions])
            for belief, label in zip(beliefs, labels, strict=True):
                belief[frames_seen(len(belief), share) - 1 :] = np.eye(len(level.classes))[label]
        return [Beliefs({level.name: belief}, {level.name: belief}) for belief in beliefs]


def fit_svm(dataset: Dataset, overrides: Overrides, workdir: Path) -> Predictor:
    """Fit `ClipSvms` on the labelled clips, with their entities in both orders."""
    motions = [motion_of(dataset.schema, recording) for recording in dataset.recordings]
    motions += [motion[:, ::-1] for motion in motions]
    labels = np.tile(clip_labels(dataset.schema.levels[0], dataset.recordings), 2)
    by_share = {share: rbf_svm([_svm_inputs(motion, share) for motion in motions], labels) for share in (*SHARES, 100)}
    return ClipSvms(schema=dataset.schema, pipeline=Pipeline(clip_frames=1), by_share=by_share)


def rbf_svm(examples: Sequence[np.ndarray], labels: Int[np.ndarray, "examples"]) -> Any:
    """Fit scikit-learn's RBF SVM on standardised examples, leaving out those whose label is `UNKNOWN`."""
    known = labels != UNKNOWN
    return make_pipeline(StandardScaler(), SVC(C=10)).fit(np.array(examples)[known], labels[known])


def resample(motion: Motion) -> Motion:
    """Stretch a clip to the SVMs' fixed number of frames."""
    if len(motion) == 1:
        motion = np.repeat(motion, 2, axis=0)
    return make_interp_spline(np.linspace(0, 1, len(motion)), motion, k=1)(np.linspace(0, 1, _SVM_FRAMES))


def _svm_inputs(motion: Motion, share: int) -> np.ndarray:
    resampled = resample(motion[: frames_seen(len(motion), share)])
    return np.concatenate([resampled - resampled[0].mean(axis=(0, 1)), np.diff(resampled, axis=0)]).ravel()


@dataclass(frozen=True, kw_only=True)
class LogisticBaseline(Predictor):
    """Logistic regression on trailing means of pose and speed, or of a video's thumbnails. It uses no later frame."""

    by_level: dict[str, Any]

    def recognise_steps(self, recordings: Recordings) -> list[Beliefs]:
        """Give the regression's probabilities, as both the current and the following belief."""
        beliefs = []
        for recording in recordings:
            current = {}
            for level in self.levels:
                inputs, classifier = _trailing_means(self.schema, level, recording), self.by_level[level.name]
                probabilities = classifier.predict_proba(inputs.reshape(-1, inputs.shape[-1]))
                current[level.name] = np.zeros((*inputs.shape[:2], len(level.classes)))
                current[level.name][..., classifier.classes_] = probabilities.reshape(*inputs.shape[:2], -1)
            beliefs.append(Beliefs(current, dict(current)))
        return beliefs


def fit_logistic_regression(dataset: Dataset, overrides: Overrides, workdir: Path) -> Predictor:
    """Fit a `LogisticBaseline`, with the preprocessor and the decoding that the SVRNN would get."""
    plan = derive(dataset, overrides)
    recordings = plan.training_steps(dataset.recordings)
    by_level = {level.name: _fit_level(plan.schema, level, recordings) for level in plan.schema.levels}
    pipeline = plan.config.pipeline
    return LogisticBaseline(schema=plan.schema, preprocessor=plan.preprocessor, pipeline=pipeline, by_level=by_level)


def _fit_level(schema: Schema, level: Level, recordings: Recordings) -> Any:
    masks = [recording.labels[level.name] != UNKNOWN for recording in recordings]
    interval = sum(mask.sum() for mask in masks) // _MAX_EXAMPLES + 1
    labelled = [(recording, mask) for recording, mask in zip(recordings, masks, strict=True) if mask.any()]
    labels = [label for recording, mask in labelled for label in recording.labels[level.name][mask][::interval]]
    if len(set(labels)) < 2:
        return DummyClassifier().fit([0], labels[:1] or [0])
    inputs = [_trailing_means(schema, level, recording)[mask][::interval] for recording, mask in labelled]
    classifier = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, class_weight="balanced", max_iter=200))
    with warnings.catch_warnings(action="ignore"):
        return classifier.fit(np.concatenate(inputs), labels)


def _trailing_means(schema: Schema, level: Level, recording: Recording) -> Float[np.ndarray, "time holders inputs"]:
    by_type = {each.name: _signals(each, recording.values[each.name]) for each in schema.types}
    if level.entity_type:
        parts = [array for name, array in by_type.items() if recording.entities[name] == recording.holders(level)]
    else:
        parts = [
            extreme.reduce(array, 1, keepdims=True) for extreme in (np.fmax, np.fmin) for array in by_type.values()
        ]
    signals = np.concatenate(parts, axis=-1)
    table = pd.DataFrame(signals.reshape(len(signals), -1))
    means = [table.ewm(span=span).mean().to_numpy().reshape(signals.shape) for span in _MEAN_SPANS]
    return np.nan_to_num(np.concatenate(means, axis=-1))


def _signals(entity_type: EntityType, values: np.ndarray) -> Float[np.ndarray, "time entities signals"]:
    """Of a skeleton, take what no turn changes: each joint's height, reach, speed and distance from the others."""
    change = np.diff(values, axis=0, prepend=values[:1])
    if entity_type.skeleton is None:
        return np.concatenate([values, np.abs(change)], axis=-1)
    points, change = (array.reshape(*array.shape[:2], -1, entity_type.point_size) for array in (values, change))
    centre = nanmean(points, 2)[:, :, None]
    heights = np.delete(points - centre, entity_type.skeleton.ground, axis=-1).reshape(*points.shape[:2], -1)
    vectors = [points - centre, change, points - np.roll(centre, 1, axis=1)]
    return np.concatenate([heights, *(np.log(0.02 + np.linalg.norm(vector, axis=-1)) for vector in vectors)], axis=-1)
