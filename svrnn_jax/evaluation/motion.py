"""The standard protocol for forecasting motion capture: eight windows of each action, and the error of Euler angles."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from svrnn_jax.data.clips import clip_labels
from svrnn_jax.data.recording import Recording
from svrnn_jax.data.rig import STILL, euler_angles
from svrnn_jax.evaluation.metrics import Scores, angle_error_name
from svrnn_jax.evaluation.protocol import Scored, Trial
from svrnn_jax.pipelines.predictor import Predictor

SEED, WINDOWS = 1234567890, 8
LEAD = 50
"""A drawn number is this many frames before the first one to predict."""


class Window(NamedTuple):
    """A window and its forecast, as whole rows. Both start with the frames that were seen."""

    recording: str
    action: str
    truth: np.ndarray
    forecast: np.ndarray
    errors: np.ndarray
    """At each forecast frame."""


def check(trial: Trial) -> None:
    """Require joint angles, and takes that are long enough for the windows."""
    settings = trial.settings
    if trial.dataset.rig is None:
        raise ValueError("has no joint angles. Choose another evaluation.protocol")
    if settings.observed_frames > LEAD + settings.margins[0] or max(settings.horizons) > settings.margins[1] - LEAD:
        raise ValueError("has windows that are too short. Lower evaluation.observed_frames or evaluation.horizons")
    if short := [take.name for take in trial.split.test if len(take) <= sum(settings.margins)]:
        raise ValueError(f"needs more than {sum(settings.margins)} even rows in {short[0]}. Use the published file")


def score(trial: Trial, predictor: Predictor) -> Scored:
    """Score the forecast of each window, and the action named from its past. The details list each `Window`."""
    settings, test, level = trial.settings, trial.split.test, trial.dataset.schema.levels[0]
    seen, labels, cuts = settings.observed_frames, clip_labels(level, test), []
    for label in np.unique(labels):
        takes = [test[index] for index in np.flatnonzero(labels == label).tolist()]
        starts = first_frames([len(take) for take in takes], settings.margins)
        cuts += [take[start - seen : start + max(settings.horizons)] for take, start in zip(cycle(takes), starts)]
    windows = _forecast(trial, predictor, cuts) if predictor.can("forecast") else []
    scores, predictions = _scores(windows, settings.horizons), None
    if predictor.can("recognise"):
        found = [timelines[0].clip.argmax() for timelines in predictor.predict([cut[:seen] for cut in cuts]).timelines]
        scores["accuracy"], predictions = float(np.mean(clip_labels(level, cuts) == found)), predictor.predict(test)
    return Scored(scores, predictions, details=windows)


def first_frames(lengths: Sequence[int], margins: tuple[int, int]) -> list[int]:
    """Draw the first frame to predict in each window of one action, whose takes have these lengths and go in turn."""
    rng = np.random.RandomState(SEED)
    return [rng.randint(margins[0], length - margins[1]) + LEAD for length in islice(cycle(lengths), WINDOWS)]


def angle_errors(
    forecasts: Float[np.ndarray, "windows time row"], truth: Float[np.ndarray, "windows time row"]
) -> Float[np.ndarray, "windows time"]:
    """Measure the Euclidean distance of the Euler angles that move in the true window, the root's aside."""
    found, real = euler_angles(forecasts), euler_angles(truth)
    return np.linalg.norm((found - real) * (real.std(axis=1, keepdims=True) > STILL), axis=-1)


def _forecast(trial: Trial, predictor: Predictor, cuts: Sequence[Recording]) -> list[Window]:
    rig, level, seen = trial.dataset.rig, trial.dataset.schema.levels[0], trial.settings.observed_frames
    assert rig
    futures = predictor.forecast([cut[:seen] for cut in cuts], max(trial.settings.horizons))
    truth, forecasts = (rig.rows(np.array([part.values["person"][:, 0] for part in side])) for side in (cuts, futures))
    errors, forecasts = angle_errors(forecasts, truth[:, seen:]), np.concatenate([truth[:, :seen], forecasts], axis=1)
    actions = [level.classes[label] for label in clip_labels(level, cuts)]
    return list(map(Window, [cut.name for cut in cuts], actions, truth, forecasts, errors))


def _scores(windows: Sequence[Window], horizons: Sequence[int]) -> Scores:
    errors: dict[str, list[np.ndarray]] = {}
    for window in windows:
        for action in ("", window.action):
            errors.setdefault(action, []).append(window.errors)
    means = {action: np.mean(rows, axis=0) for action, rows in errors.items()}
    return {angle_error_name(action, frame): float(means[action][frame - 1]) for action in means for frame in horizons}
