"""Scores of beliefs and forecasts."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from sklearn.metrics import f1_score

from svrnn_jax.data.recording import Level, Recording, Schema, Skeleton
from svrnn_jax.data.segments import Segment

SHARES = (25, 50, 75)
"""The percentages of a clip after which early recognition is scored."""

LEAST_OVERLAP = 0.5
"""Of a found segment with a real one, as a share of their union."""

Scores = dict[str, float]


def frames_seen(frames: int, percent: int) -> int:
    """That share of a clip's frames, rounded up."""
    return -(-frames * percent // 100)


def clip_labels(level: Level, recordings: Sequence[Recording]) -> Int[np.ndarray, "clips"]:
    return np.array([recording.labels[level.name][-1, 0] for recording in recordings])


def accuracy_after(
    percent: int, beliefs: Sequence[np.ndarray], truth: np.ndarray, rule: Callable[[np.ndarray], np.ndarray]
) -> float:
    """The share of clips labelled rightly by `rule`, from the beliefs of their first frames."""
    labels = [rule(belief[: frames_seen(len(belief), percent)]).argmax() for belief in beliefs]
    return float(np.mean(labels == truth))


def latest(beliefs: np.ndarray) -> np.ndarray:
    """The rule that takes the belief at the last frame seen."""
    return beliefs[-1]


def f1(truth: ArrayLike, found: ArrayLike, average: str = "macro") -> float:
    """Over the classes that are either true or found."""
    return float(f1_score(truth, found, average=average, zero_division=0))


def match_segments(claims: Sequence[Segment], real: Sequence[Segment]) -> tuple[int, int]:
    """How many real segments have a claim of their own, and how many claims touch no real segment of their class."""
    labels, starts, stops = np.array(claims, int).reshape(-1, 3).T
    taken, touching = np.zeros((2, len(claims)), bool)
    for one in real:
        overlap = (np.minimum(stops, one.stop) - np.maximum(starts, one.start)).clip(0) * (labels == one.label)
        touching |= overlap > 0
        taken[np.flatnonzero(~taken & (overlap >= LEAST_OVERLAP * (stops - starts + one.length - overlap)))[:1]] = True
    return int(taken.sum()), int((~touching).sum())


def joints(schema: Schema, recording: Recording) -> Float[np.ndarray, "time entities joints axes"]:
    """All of a scene's skeletons, type after type."""
    values = [recording.values[kind.name] for kind in schema.types]
    scene = np.concatenate(values, axis=1)
    return scene.reshape(*scene.shape[:2], -1, schema.types[0].point_size)


def forecast_scores(
    forecasts: Float[np.ndarray, "clips time entities joints axes"],
    truth: Float[np.ndarray, "clips time entities joints axes"],
    actions: Sequence[str],
    horizons: Sequence[int],
) -> Scores:
    """Mean joint distance in millimetres, and per action the squared error summed over joints and frames so far."""
    squared = np.square(forecasts.astype(float) - truth).sum(axis=-1)
    scores = {f"error_mm_at_{frame}": 1000 * np.sqrt(squared[:, frame - 1]).mean() for frame in horizons}
    accumulated = squared.sum(axis=(2, 3)).cumsum(axis=1)
    for action in sorted(set(actions)):
        mean = accumulated[np.array(actions) == action].mean(axis=0)
        scores |= {squared_error_name(action, frame): mean[frame - 1] for frame in horizons}
    return {name: float(value) for name, value in scores.items()}


def squared_error_name(action: str, frame: int) -> str:
    return f"squared_error_{action.replace(' ', '_')}_at_{frame}"


def angle_error_name(action: str, frame: int) -> str:
    """With no action, it names the mean over all."""
    return f"angle_error_{action}_at_{frame}" if action else f"angle_error_at_{frame}"


def mean_distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Between motions, over their last four axes: time, entities, joints and coordinates."""
    return np.linalg.norm(one - other, axis=-1).mean(axis=(-3, -2, -1), dtype=float)


def energy_score(
    samples: Float[np.ndarray, "clips samples *motion"], truth: Float[np.ndarray, "clips *motion"]
) -> float:
    """E d(X, y) - E d(X, X') / 2, without bias. It is least when the samples have the distribution of the truth."""
    shifts = range(1, samples.shape[1])
    apart = [mean_distance(samples, np.roll(samples, shift, axis=1)).mean() for shift in shifts]
    return float(mean_distance(samples, truth[:, None]).mean() - np.mean(apart or [0]) / 2)


def bone_error(
    skeleton: Skeleton,
    motion: Float[np.ndarray, "time entities joints axes"],
    pose: Float[np.ndarray, "entities joints axes"],
) -> Float[np.ndarray, "time"]:
    """The mean share by which bones are longer or shorter than in `pose`."""
    starts, ends = np.transpose(skeleton.bones)
    found, real = (np.linalg.norm(own[..., ends, :] - own[..., starts, :], axis=-1) for own in (motion, pose))
    return np.abs(found / real - 1).mean(axis=(1, 2))


def summarise(folds: Sequence[Scores], statistic: Callable[[list[float]], np.floating] = np.mean) -> Scores:
    """A statistic of each score, over the folds that have it."""
    names = dict.fromkeys(name for fold in folds for name in fold)
    return {name: float(statistic([fold[name] for fold in folds if name in fold])) for name in names}


def metrics_file(
    folds: Sequence[Scores], baselines: Mapping[str, Sequence[Scores]], notes: Sequence[str]
) -> dict[str, Any]:
    """The contents of `metrics.json`."""
    return {
        "mean": summarise(folds),
        "std": summarise(folds, np.std),
        "folds": list(folds),
        "baselines": {name: summarise(own) for name, own in baselines.items()},
        "notes": list(notes),
    }
