"""Everything that learns. An estimator's `fit` takes a data set, and returns a `Predictor`."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from svrnn_jax.config.schema import Overrides
from svrnn_jax.data.recording import Dataset
from svrnn_jax.estimators import bag_of_words, baselines, svrnn
from svrnn_jax.pipelines.predictor import Predictor


class Estimator(NamedTuple):
    """A way to learn a predictor."""

    fit: Callable[[Dataset, Overrides, Path], Predictor]
    """(the training side, what the user set, a folder that it may make and resume from) -> a predictor."""
    takes: tuple[str, ...] = ("poses", "video")
    """Sensors and features count as poses."""
    protocols: tuple[str, ...] = ()
    """Those that can score it. Empty means any."""
    side_by_side: bool = False
    """Whether several folds may be fitted at once, in threads."""


ESTIMATORS: dict[str, Estimator] = {
    "svrnn": Estimator(svrnn.fit_svrnn, ("poses",), side_by_side=True),
    "supervised_only": Estimator(svrnn.fit_supervised_only, ("poses",), side_by_side=True),
    "bag_of_words": Estimator(bag_of_words.fit_bag_of_words, ("video",)),
    "logistic_regression": Estimator(baselines.fit_logistic_regression),
    "svm": Estimator(baselines.fit_svm, ("poses",), ("clips",)),
    "linear": Estimator(baselines.fit_linear, ("poses",), ("clips",)),
    "last_frame": Estimator(baselines.fit_last_frame, ("poses",), ("clips", "motion")),
}
"""The estimators that `estimator` and `evaluation.baselines` can name. Add an entry to score your own."""
