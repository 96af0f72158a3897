"""What an evaluation protocol is given for one fold, and what it gives back."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from svrnn_jax.config.schema import Evaluation
from svrnn_jax.data.recording import Dataset
from svrnn_jax.data.splits import Split
from svrnn_jax.evaluation.metrics import Scores
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.pipelines.timelines import Predictions


class Trial(NamedTuple):
    """One fold to score."""

    settings: Evaluation
    dataset: Dataset
    split: Split


class Scored(NamedTuple):
    """Everything measured of one predictor on one fold."""

    scores: Scores
    predictions: Predictions | None = None
    """For the test recordings, if the predictor recognises."""
    references: Mapping[str, Scores] = {}
    """Scores to show beside the model's that need no estimator, such as those of the model with a part left out."""
    details: Any = None
    """What the protocol's part of the report draws."""


class Protocol(NamedTuple):
    """A way to score a predictor."""

    score: Callable[[Trial, Predictor], Scored]
    """It scores those of its tasks that the predictor can do."""
    check: Callable[[Trial], None] = lambda trial: None
    """Raises `ValueError`, before any training, if the fold could not be scored. The message follows "Fold 1"."""
    baselines: tuple[str, ...] = ()
    video_baselines: tuple[str, ...] = ("logistic_regression",)
    """The `ESTIMATORS` that are always scored beside the model, on poses or sensors, and on video."""
