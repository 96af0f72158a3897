"""Scores of beliefs and forecasts, for recordings that each have one label."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float, Int

from svrnn_jax.data.recording import Level, Recording, Schema

SHARES = (25, 50, 75)
"""The percentages of a clip after which early recognition is scored."""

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


def summarise(folds: Sequence[Scores], statistic: Callable[[list[float]], np.floating] = np.mean) -> Scores:
    """A statistic of each score, over the folds that have it."""
    names = dict.fromkeys(name for fold in folds for name in fold)
    return {name: float(statistic([fold[name] for fold in folds if name in fold])) for name in names}
