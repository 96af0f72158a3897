"""Scores of synthesised motion: many futures, one partner given, steering, and whether skeletons stay skeletons."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from svrnn_jax.data.clips import Motion, clip_labels, motion_of
from svrnn_jax.data.recording import Recording, Schema
from svrnn_jax.estimators.baselines import rbf_svm, resample
from svrnn_jax.evaluation.metrics import Motions, Scores, bone_error, energy_score, mean_distance
from svrnn_jax.evaluation.protocol import Trial
from svrnn_jax.pipelines.predictor import Predictor, Recordings

MODEL = "model"
STEERING_CONTEXT, STEERED_FRAMES = 2, 22
LONG_FRAMES = 100
_SHOWN_SAMPLES = 3


class Example(NamedTuple):
    """Motions for the report to set side by side."""

    recording: str
    action: str
    motions: dict[str, Motion]
    """By title, each from the frames seen on."""
    error: float = 0.0
    given: int | None = None
    """The entity that was not generated."""


type Measured = tuple[dict[str, Scores], list[Example]]


def score_synthesis(
    trial: Trial, predictor: Predictor, clips: Recordings
) -> tuple[dict[str, Scores], dict[str, list[Example]]]:
    """Score every task of synthesis on test clips that are cut to the frames seen and forecast.

    Returns:
        The scores of `MODEL` and of each reference, and the examples of each task.
    """
    predictors = {MODEL: predictor} | predictor.ablations
    scores: dict[str, Scores] = {}
    examples = {}
    for task, measure in {"futures": _futures, "partner": _partner, "steered": _steered, "long": _long}.items():
        task_scores, examples[task] = measure(trial, predictors, clips)
        for source, values in task_scores.items():
            scores.setdefault(source, {}).update(values)
    return scores, examples


def stack_motions(schema: Schema, recordings: Recordings) -> Motions:
    """Stack recordings of one length."""
    return np.array([motion_of(schema, recording) for recording in recordings])


def action_of(schema: Schema, clip: Recording) -> str:
    """Name a clip's class."""
    return schema.levels[0].classes[clip_labels(schema.levels[0], [clip])[0]]


def displacement_judge(train: Sequence[Motion], labels: np.ndarray) -> Callable[[Sequence[Motion]], np.ndarray]:
    """Fit an RBF SVM that sees only displacements from the first frame, the left entity first.

    It cannot see the opening pose, which steered motion shares with a clip of another class.
    """

    def displacements(motion: Motion) -> np.ndarray:
        left_to_right = np.argsort(motion[0, ..., 0].mean(axis=-1))
        return (resample(motion) - motion[0])[1:, left_to_right].ravel()

    svm = rbf_svm([displacements(motion) for motion in train], labels)
    return lambda motions: svm.predict([displacements(motion) for motion in motions])


def _futures(trial: Trial, predictors: dict[str, Predictor], clips: Recordings) -> Measured:
    schema, seen, count = trial.dataset.schema, trial.settings.observed_frames, trial.settings.futures
    whole, pasts = stack_motions(schema, clips), [clip[:seen] for clip in clips]
    last, truth = whole[:, None, seen - 1 : seen], whole[:, None, seen:]
    frames = truth.shape[2]
    futures = {
        name: np.array([stack_motions(schema, samples) for samples in predictor.synthesise(pasts, frames, count)])
        for name, predictor in predictors.items()
    }
    futures["mean_forecast"] = stack_motions(schema, predictors[MODEL].forecast(pasts, frames))[:, None]
    scores = {
        name: {
            f"best_of_{count}_mm": 1000 * float(mean_distance(samples, truth).min(axis=1).mean()),
            "energy_score_mm": 1000 * energy_score(samples, truth[:, 0]),
        }
        for name, samples in futures.items()
    }
    for name, samples in (futures | {"real_clips": truth}).items():
        scores.setdefault(name, {})["movement_mm"] = _movement_mm(samples)
        scores[name][f"travel_mm_at_{frames}"] = 1000 * float(mean_distance(samples[:, :, -1:], last).mean())
    examples = []
    for clip, real, samples in zip(clips, whole, futures[MODEL], strict=True):
        numbered = enumerate(samples[:_SHOWN_SAMPLES], 1)
        motions = {f"sample {number}": np.concatenate([real[:seen], sample]) for number, sample in numbered}
        best = 1000 * mean_distance(samples, real[seen:]).min()
        examples.append(Example(clip.name, action_of(schema, clip), {"truth": real} | motions, best))
    return scores, examples


def _partner(trial: Trial, predictors: dict[str, Predictor], clips: Recordings) -> Measured:
    """Measure the error of those who follow, with the one who leads given."""
    schema, seen, leaders = trial.dataset.schema, trial.settings.observed_frames, trial.dataset.leaders
    clips = [clip for clip in clips if clip.name in leaders]
    if not clips:
        return {}, []
    whole, pasts = stack_motions(schema, clips), [clip[:seen] for clip in clips]
    frames, given = whole.shape[1] - seen, [clip[seen:].only(leaders[clip.name]) for clip in clips]
    futures = {name: stack_motions(schema, model.forecast(pasts, frames, given)) for name, model in predictors.items()}
    futures["mean_forecast"] = stack_motions(schema, predictors[MODEL].forecast(pasts, frames))
    follows = np.isnan(stack_motions(schema, given)[:, -1]).all(axis=(2, 3))
    errors = {
        name: 1000 * np.linalg.norm(future[:, -1] - whole[:, -1], axis=-1).mean(axis=(1, 2), where=follows[..., None])
        for name, future in futures.items()
    }
    examples = []
    for index, (clip, real) in enumerate(zip(clips, whole, strict=True)):
        motions = {"truth": real}
        for title, name in {"one given": MODEL, "neither given": "mean_forecast"}.items():
            motions[title] = np.concatenate([real[:seen], futures[name][index]])
        leader = follows[index].argmin()
        examples.append(Example(clip.name, action_of(schema, clip), motions, errors[MODEL][index], leader))
    return {name: {f"partner_error_mm_at_{frames}": float(error.mean())} for name, error in errors.items()}, examples


def _steered(trial: Trial, predictors: dict[str, Predictor], clips: Recordings) -> Measured:
    """Continue every test clip's opening under every label, and have a classifier that is not the model judge it."""
    schema, (train, test) = trial.dataset.schema, trial.split
    level, openings = schema.levels[0], [clip[:STEERING_CONTEXT] for clip in test]
    judge = displacement_judge([motion_of(schema, clip) for clip in train], clip_labels(level, train))
    real = [motion_of(schema, clip) for clip in test]
    real_bones = [_bone_errors(schema, motion, STEERING_CONTEXT).mean() for motion in real]
    results, examples = {"real_clips": (judge(real) == clip_labels(level, test), real_bones)}, []
    for name, predictor in predictors.items():
        right, bones = [], []
        for index, label in enumerate(level.classes):
            motions = _continued(schema, openings, predictor.synthesise(openings, STEERED_FRAMES, label=label))
            verdicts = judge(list(motions))
            right.append(verdicts == index)
            bones += [_bone_errors(schema, motion, STEERING_CONTEXT) for motion in motions]
            if name == MODEL:
                examples.append(Example(test[0].name, level.classes[verdicts[0]], {label: motions[0]}))
        results[name] = right, bones
    scores = {
        name: {"steered_accuracy": float(np.mean(right)), "steered_bone_error": float(np.mean(bones))}
        for name, (right, bones) in results.items()
    }
    return scores, examples


def _long(trial: Trial, predictors: dict[str, Predictor], clips: Recordings) -> Measured:
    """Go far beyond the length of any clip, where a skeleton may freeze or melt."""
    schema, seen = trial.dataset.schema, trial.settings.observed_frames
    pasts, scores = [clip[:seen] for clip in clips], {}
    motions: dict[str, np.ndarray] = {}
    for name, predictor in predictors.items():
        motions[name] = _continued(schema, pasts, predictor.synthesise(pasts, LONG_FRAMES))
        drift = np.mean([_bone_errors(schema, motion, seen)[-1] for motion in motions[name]])
        movement = _movement_mm(motions[name][:, -10:])
        scores[name] = {f"bone_drift_at_{LONG_FRAMES}": float(drift), f"movement_mm_at_{LONG_FRAMES}": movement}
    return scores, [Example(clips[0].name, action_of(schema, clips[0]), {"sample": motions[MODEL][0]})]


def _continued(schema: Schema, pasts: Recordings, futures: Sequence[Recordings]) -> Motions:
    """Join each past and its only future."""
    return np.concatenate([stack_motions(schema, pasts), stack_motions(schema, [only for [only] in futures])], axis=1)


def _movement_mm(motions: np.ndarray) -> float:
    """Measure how far a joint moves from one frame to the next."""
    return 1000 * float(np.linalg.norm(np.diff(motions, axis=-4), axis=-1).mean())


def _bone_errors(schema: Schema, motion: Motion, seen: int) -> np.ndarray:
    skeleton = schema.types[0].skeleton
    assert skeleton
    return bone_error(skeleton, motion[seen:], motion[seen - 1])
