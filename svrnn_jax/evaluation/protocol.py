"""What every protocol is given for one fold, and what it gives back."""

from typing import Any, NamedTuple

from svrnn_jax.data.recording import Dataset
from svrnn_jax.evaluation.metrics import Scores
from svrnn_jax.evaluation.settings import Evaluation
from svrnn_jax.evaluation.splits import Split
from svrnn_jax.pipelines.tables import Tables


class Trial(NamedTuple):
    """A protocol is a module with `check(trial)`, which raises ValueError before any training if the fold could not
    be scored, and `score(trial, predictor)`."""

    settings: Evaluation
    dataset: Dataset
    split: Split


class Scored(NamedTuple):
    """Everything measured on one fold."""

    scores: Scores
    baselines: dict[str, Scores]
    tables: Tables
    details: Any
    """What the protocol's part of the report draws."""
