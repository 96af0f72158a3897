"""The standard protocol for forecasting motion capture: eight windows of each action, and the error of Euler angles."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from svrnn_jax.data.recording import Recording
from svrnn_jax.data.rig import STILL, euler_angles
from svrnn_jax.evaluation import baselines
from svrnn_jax.evaluation.metrics import Scores, angle_error_name, clip_labels
from svrnn_jax.evaluation.protocol import Scored, Trial
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.pipelines.tables import make_tables
from svrnn_jax.tasks.recognise import clip_belief

SEED, WINDOWS = 1234567890, 8
LEAD = 50
"""A drawn number is this many frames before the first one to predict."""


class Example(NamedTuple):
    """A window and its forecast, as whole rows. Both start with the frames that were seen."""

    recording: str
    action: str
    truth: np.ndarray
    forecast: np.ndarray
    errors: np.ndarray
    """At each forecast frame."""


def check(trial: Trial) -> None:
    settings = trial.settings
    if trial.dataset.rig is None:
        raise ValueError("has no joint angles. Choose another evaluation.protocol")
    if settings.observed_frames > LEAD + settings.margins[0] or max(settings.horizons) > settings.margins[1] - LEAD:
        raise ValueError("has windows that are too short. Lower evaluation.observed_frames or evaluation.horizons")
    for one in (one for one in trial.split.test if len(one) <= sum(settings.margins)):
        raise ValueError(f"needs more than {sum(settings.margins)} even rows in {one.name}. Use the published file")


def score(trial: Trial, predictor: Predictor) -> Scored:
    """The details are an `Example` for each window, and the error of repeating the last frame at each frame."""
    settings, test, rig, level = trial.settings, trial.split.test, trial.dataset.rig, trial.dataset.schema.levels[0]
    assert rig
    seen, frames, labels = settings.observed_frames, max(settings.horizons), clip_labels(level, test)
    windows = []
    for label in np.unique(labels):
        takes = [one for one, own in zip(test, labels, strict=True) if own == label]
        starts = first_frames([len(one) for one in takes], settings.margins)
        windows += [one[start - seen : start + frames] for one, start in zip(cycle(takes), starts)]
    pasts, actions = [one[:seen] for one in windows], [level.classes[own] for own in clip_labels(level, windows)]

    def rows(recordings: Sequence[Recording]) -> np.ndarray:
        return rig.rows(np.array([one.values["person"][:, 0] for one in recordings]))

    before, truth = np.split(rows(windows), [seen], axis=1)
    forecasts = rows(predictor.forecast(pasts, frames))
    errors, still = angle_errors(forecasts, truth), angle_errors(baselines.last_frame(before, frames), truth)
    found = [
        clip_belief(one.current[level.name][:, 0], predictor.pipeline.clip_frames).argmax()
        for one in predictor.recognise(pasts)
    ]
    accuracy = {"accuracy": float(np.mean(clip_labels(level, windows) == found))}
    examples = [
        Example(one.name, action, np.concatenate([past, real]), np.concatenate([past, future]), own)
        for one, action, past, real, future, own in zip(windows, actions, before, truth, forecasts, errors, strict=True)
    ]
    return Scored(
        _scores(errors, actions, settings.horizons) | accuracy,
        {"last_frame": _scores(still, actions, settings.horizons)},
        make_tables(predictor, test, predictor.recognise(test)),
        (examples, still.mean(axis=0)),
    )


def first_frames(lengths: Sequence[int], margins: tuple[int, int]) -> list[int]:
    """The first frame to predict in each window of one action, whose takes have these lengths and go in turn."""
    rng = np.random.RandomState(SEED)
    return [rng.randint(margins[0], length - margins[1]) + LEAD for length in islice(cycle(lengths), WINDOWS)]


def angle_errors(
    forecasts: Float[np.ndarray, "windows time row"], truth: Float[np.ndarray, "windows time row"]
) -> Float[np.ndarray, "windows time"]:
    """The Euclidean distance of the Euler angles that move in the true window, the root's aside."""
    found, real = euler_angles(forecasts), euler_angles(truth)
    return np.linalg.norm((found - real) * (real.std(axis=1, keepdims=True) > STILL), axis=-1)


def _scores(errors: np.ndarray, actions: Sequence[str], horizons: Sequence[int]) -> Scores:
    means = {"": errors.mean(axis=0)} | {one: errors[np.array(actions) == one].mean(axis=0) for one in actions}
    return {angle_error_name(one, frame): float(mean[frame - 1]) for one, mean in means.items() for frame in horizons}
