"""Scores of synthesised motion: many futures, one partner given, steering, and whether skeletons stay skeletons."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svrnn_jax.data.recording import Recording, Schema
from svrnn_jax.evaluation import baselines
from svrnn_jax.evaluation.metrics import Scores, bone_error, clip_labels, energy_score, joints, mean_distance
from svrnn_jax.evaluation.protocol import Trial
from svrnn_jax.pipelines.skeleton import Predictor

STEERING_CONTEXT, STEERED_FRAMES = 2, 22
LONG_FRAMES = 100
_SHOWN_SAMPLES = 3


class Shown(NamedTuple):
    """Motions to set side by side, by title. Each is time × entities × joints × axes, from the frames seen on."""

    recording: str
    action: str
    motions: dict[str, np.ndarray]
    error: float = 0.0
    given: int | None = None
    """The entity that was not generated."""


class Synthesised(NamedTuple):
    scores: dict[str, Scores]
    """Of the "model", and of each baseline."""
    shown: dict[str, list[Shown]]
    """By task."""


def score_synthesis(trial: Trial, predictor: Predictor, clips: Sequence[Recording]) -> Synthesised:
    """`clips` are the test clips, cut to the frames that are seen and forecast."""
    predictors = {"model": predictor}
    if predictor.model.spec.architecture.synthesiser_width:
        predictors["prior_only"] = Predictor(predictor.model.without_synthesiser, predictor.pipeline)
    scores: dict[str, Scores] = {}
    shown = {}
    for task, measure in {"futures": _futures, "partner": _partner, "steered": _steered, "long": _long}.items():
        found, shown[task] = measure(trial, predictors, clips)
        for source, own in found.items():
            scores.setdefault(source, {}).update(own)
    return Synthesised(scores, shown)


Measured = tuple[dict[str, Scores], list[Shown]]


def _futures(trial: Trial, predictors: dict[str, Predictor], clips: Sequence[Recording]) -> Measured:
    schema, seen, count = trial.dataset.schema, trial.settings.observed_frames, trial.settings.futures
    whole, pasts = _stack(schema, clips), [clip[:seen] for clip in clips]
    last, truth = whole[:, None, seen - 1 : seen], whole[:, None, seen:]
    frames = truth.shape[2]
    futures = {
        name: np.array([_stack(schema, own) for own in predictor.synthesise(pasts, frames, count)])
        for name, predictor in predictors.items()
    }
    futures["mean_forecast"] = _stack(schema, predictors["model"].forecast(pasts, frames))[:, None]
    scores = {
        name: {
            f"best_of_{count}_mm": 1000 * float(mean_distance(found, truth).min(axis=1).mean()),
            "energy_score_mm": 1000 * energy_score(found, truth[:, 0]),
        }
        for name, found in futures.items()
    }
    for name, found in (futures | {"real_clips": truth}).items():
        scores.setdefault(name, {})["movement_mm"] = _movement(found)
        scores[name][f"travel_mm_at_{frames}"] = 1000 * float(mean_distance(found[:, :, -1:], last).mean())
    shown = []
    for clip, real, samples, errors in zip(
        clips, whole, futures["model"], 1000 * mean_distance(futures["model"], truth), strict=True
    ):
        motions = {f"sample {index + 1}": samples[index] for index in range(min(count, _SHOWN_SAMPLES))}
        motions = {title: np.concatenate([real[:seen], motion]) for title, motion in motions.items()}
        shown.append(Shown(clip.name, _action(schema, clip), {"truth": real} | motions, errors.min()))
    return scores, shown


def _partner(trial: Trial, predictors: dict[str, Predictor], clips: Sequence[Recording]) -> Measured:
    """The error of those who follow, with the one who leads given."""
    schema, seen, leaders = trial.dataset.schema, trial.settings.observed_frames, trial.dataset.leaders
    clips = [clip for clip in clips if clip.name in leaders]
    if not clips:
        return {}, []
    whole, pasts = _stack(schema, clips), [clip[:seen] for clip in clips]
    frames, given = whole.shape[1] - seen, [clip[seen:].only(leaders[clip.name]) for clip in clips]
    futures = {name: _stack(schema, one.forecast(pasts, frames, given)) for name, one in predictors.items()}
    futures["mean_forecast"] = _stack(schema, predictors["model"].forecast(pasts, frames))
    follows = np.isnan(_stack(schema, given)[:, -1]).all(axis=(2, 3))
    errors = {
        name: 1000 * np.linalg.norm(found[:, -1] - whole[:, -1], axis=-1).mean(axis=(1, 2), where=follows[..., None])
        for name, found in futures.items()
    }
    shown = []
    for index, (clip, real) in enumerate(zip(clips, whole, strict=True)):
        motions = {"one given": futures["model"][index], "neither given": futures["mean_forecast"][index]}
        motions = {"truth": real} | {title: np.concatenate([real[:seen], one]) for title, one in motions.items()}
        shown.append(Shown(clip.name, _action(schema, clip), motions, errors["model"][index], follows[index].argmin()))
    return {name: {f"partner_error_mm_at_{frames}": float(own.mean())} for name, own in errors.items()}, shown


def _steered(trial: Trial, predictors: dict[str, Predictor], _: Sequence[Recording]) -> Measured:
    """Every test clip's opening is continued under every label, and judged by a classifier that is not the model."""
    schema, (train, test) = trial.dataset.schema, trial.split
    level, pasts = schema.levels[0], [clip[:STEERING_CONTEXT] for clip in test]
    judge = baselines.displacement_judge([joints(schema, one) for one in train], clip_labels(level, train))
    real, opening = [joints(schema, one) for one in test], _stack(schema, pasts)
    scores = {
        "real_clips": {
            "steered_accuracy": float(np.mean(judge(real) == clip_labels(level, test))),
            "steered_bone_error": float(np.mean([_bones(schema, one, STEERING_CONTEXT).mean() for one in real])),
        }
    }
    shown = []
    for name, predictor in predictors.items():
        right, bones = [], []
        for index, label in enumerate(level.classes):
            futures = [one for [one] in predictor.synthesise(pasts, STEERED_FRAMES, label=label)]
            motions = np.concatenate([opening, _stack(schema, futures)], axis=1)
            verdicts = judge(list(motions))
            right.append(verdicts == index)
            bones += [_bones(schema, one, STEERING_CONTEXT) for one in motions]
            if name == "model":
                shown.append(Shown(test[0].name, level.classes[verdicts[0]], {label: motions[0]}))
        scores[name] = {"steered_accuracy": float(np.mean(right)), "steered_bone_error": float(np.mean(bones))}
    return scores, shown


def _long(trial: Trial, predictors: dict[str, Predictor], clips: Sequence[Recording]) -> Measured:
    """Far beyond the length of any clip, a skeleton may freeze or melt."""
    schema, seen = trial.dataset.schema, trial.settings.observed_frames
    pasts, scores, motions = [clip[:seen] for clip in clips], {}, {}
    for name, predictor in predictors.items():
        futures = [one for [one] in predictor.synthesise(pasts, LONG_FRAMES)]
        whole = np.concatenate([_stack(schema, pasts), _stack(schema, futures)], axis=1)
        scores[name] = {
            f"bone_drift_at_{LONG_FRAMES}": float(np.mean([_bones(schema, one, seen)[-1] for one in whole])),
            f"movement_mm_at_{LONG_FRAMES}": _movement(whole[:, -10:]),
        }
        motions[name] = whole[0]
    return scores, [Shown(clips[0].name, _action(schema, clips[0]), {"sample": motions["model"]})]


def _stack(schema: Schema, recordings: Sequence[Recording]) -> np.ndarray:
    return np.array([joints(schema, one) for one in recordings])


def _action(schema: Schema, clip: Recording) -> str:
    return schema.levels[0].classes[clip_labels(schema.levels[0], [clip])[0]]


def _movement(motions: np.ndarray) -> float:
    """How far a joint moves from one frame to the next, in millimetres."""
    return 1000 * float(np.linalg.norm(np.diff(motions, axis=-4), axis=-1).mean())


def _bones(schema: Schema, motion: np.ndarray, seen: int) -> np.ndarray:
    skeleton = schema.types[0].skeleton
    assert skeleton
    return bone_error(skeleton, motion[seen:], motion[seen - 1])
