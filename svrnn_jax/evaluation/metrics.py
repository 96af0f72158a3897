"""Scores of labels, segments and forecasts."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from sklearn.metrics import f1_score

from svrnn_jax.data.clips import Motion
from svrnn_jax.data.recording import Skeleton
from svrnn_jax.data.segments import Segment

MIN_OVERLAP = 0.5
"""Of a found segment with a real one, as a share of their union."""

type Scores = dict[str, float]
type Motions = Float[np.ndarray, "clips time entities joints axes"]


def f1(truth: ArrayLike, found: ArrayLike, average: str = "macro") -> float:
    """Compute F1 over the classes that are either true or found."""
    return float(f1_score(truth, found, average=average, zero_division=0))


def segment_scores(found: Sequence[Sequence[Segment]], real: Sequence[Sequence[Segment]], minutes: float) -> Scores:
    """Score each timeline's found segments against its real ones: `segment_f1`, and `false_alarms_per_minute`.

    A score is left out if there are no segments, or if the timelines' total length in `minutes` is NaN.
    """
    hits, false_alarms = np.sum([match_segments(*pair) for pair in zip(found, real, strict=True)], axis=0).tolist()
    segments = sum(map(len, [*found, *real]))
    scores = {"segment_f1": 2 * hits / segments} if segments else {}
    return scores | ({"false_alarms_per_minute": float(false_alarms / minutes)} if minutes > 0 else {})


def match_segments(found: Sequence[Segment], real: Sequence[Segment]) -> tuple[int, int]:
    """Count the real segments that have a found one to themselves, and found ones that touch none of their class."""
    labels, starts, stops = np.array(found, int).reshape(-1, 3).T
    taken, touching = np.zeros((2, len(found)), bool)
    for segment in real:
        overlap = (np.minimum(stops, segment.stop) - np.maximum(starts, segment.start)).clip(0)
        overlap = np.where(labels == segment.label, overlap, 0)
        union = stops - starts + segment.length - overlap
        touching |= overlap > 0
        taken[np.flatnonzero(~taken & (overlap >= MIN_OVERLAP * union))[:1]] = True
    return int(taken.sum()), int((~touching).sum())


def forecast_scores(forecasts: Motions, truth: Motions, actions: Sequence[str], horizons: Sequence[int]) -> Scores:
    """Score forecasts in metres: the mean joint distance in mm, and by action the squared error summed so far."""
    squared = np.square(forecasts.astype(float) - truth).sum(axis=-1)
    scores = {f"error_mm_at_{frame}": 1000 * np.sqrt(squared[:, frame - 1]).mean() for frame in horizons}
    accumulated = squared.sum(axis=(2, 3)).cumsum(axis=1)
    for action in sorted(set(actions)):
        mean = accumulated[np.array(actions) == action].mean(axis=0)
        scores |= {squared_error_name(action, frame): mean[frame - 1] for frame in horizons}
    return {name: float(value) for name, value in scores.items()}


def squared_error_name(action: str, frame: int) -> str:
    """Name an action's accumulated squared error at a forecast frame."""
    return f"squared_error_{action.replace(' ', '_')}_at_{frame}"


def angle_error_name(action: str, frame: int) -> str:
    """Name an action's angle error at a forecast frame. With no action, name the mean over all."""
    return f"angle_error_{action}_at_{frame}" if action else f"angle_error_at_{frame}"


def mean_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Average the distance between motions over their last four axes: time, entities, joints and coordinates."""
    return np.linalg.norm(first - second, axis=-1).mean(axis=(-3, -2, -1), dtype=float)


def energy_score(samples: Float[np.ndarray, "clips samples *motion"], truth: Motions) -> float:
    """Estimate E d(X, y) - E d(X, X') / 2 without bias. It is least when samples have the truth's distribution."""
    apart = [mean_distance(samples, np.roll(samples, shift, axis=1)).mean() for shift in range(1, samples.shape[1])]
    return float(mean_distance(samples, truth[:, None]).mean() - np.mean(apart or [0]) / 2)


def bone_error(skeleton: Skeleton, motion: Motion, pose: np.ndarray) -> Float[np.ndarray, "time"]:
    """Find the mean share by which bones are longer or shorter than in `pose`, which is one frame of a motion."""
    starts, ends = np.transpose(skeleton.bones)
    found, real = (np.linalg.norm(points[..., ends, :] - points[..., starts, :], axis=-1) for points in (motion, pose))
    return np.abs(found / real - 1).mean(axis=(1, 2))


def summarise(folds: Sequence[Scores], statistic: Callable[[list[float]], np.floating] = np.mean) -> Scores:
    """Take a statistic of each score, over the folds that have it."""
    names = dict.fromkeys(name for fold in folds for name in fold)
    return {name: float(statistic([fold[name] for fold in folds if name in fold])) for name in names}


def metrics_file(
    folds: Sequence[Scores], others: Sequence[Mapping[str, Scores]], notes: Sequence[str]
) -> dict[str, Any]:
    """Make the contents of `metrics.json`. `others` has, for each fold, the scores of each baseline."""
    baselines = {name: summarise([fold[name] for fold in others]) for name in (others[0] if others else ())}
    return {
        "mean": summarise(folds),
        "std": summarise(folds, np.std),
        "folds": list(folds),
        "baselines": baselines,
        "notes": list(notes),
    }
