import numpy as np
import pytest

from svrnn_jax.config.schema import Evaluation
from svrnn_jax.data.datasets import Data, load_dataset
from svrnn_jax.data.recording import Dataset, Level, Recording, Schema
from svrnn_jax.data.splits import Split, published_splits
from svrnn_jax.estimators.baselines import fit_last_frame, fit_linear, fit_svm
from svrnn_jax.evaluation import clips
from svrnn_jax.evaluation.metrics import forecast_scores, summarise
from svrnn_jax.evaluation.protocol import Trial
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.tasks.recognise import Beliefs
from tests.scenes import CLOSED_PORT, PEOPLE


def clip(values, label=0):
    labels = {"action": np.full((len(values), 1), label)}
    return Recording("clip", np.arange(len(values)), {"person": values}, {"person": ("a", "b")}, labels)


def test_forecast_scores_of_a_steady_drift():
    truth = np.zeros((2, 3, 2, 5, 3))
    drift = np.array([1, 2])[:, None, None, None, None] * np.arange(1, 4)[:, None, None, None] * [0.03, 0.04, 0]
    scores = forecast_scores(truth + drift, truth, ["slow walk", "run"], [2])
    squared = 10 * (0.05**2 + 0.1**2)
    expected = {"error_mm_at_2": 150, "squared_error_slow_walk_at_2": squared, "squared_error_run_at_2": 4 * squared}
    assert scores == pytest.approx(expected)


def test_early_accuracy_reads_the_frame_at_that_share_rounded_up():
    class NamesTheFrame(Predictor):
        def recognise_steps(self, recordings):
            return [Beliefs({"action": np.eye(5)[:, None]}, {"action": np.eye(5)[:, None]}) for _ in recordings]

    schema = Schema(PEOPLE.schema.types, (Level("action", tuple("abcde")),))
    trials = [
        Trial(Evaluation(), Dataset("", "", schema, []), Split([], [clip(np.ones((5, 2, 9)), label)]))
        for label in range(5)
    ]
    scores = [clips.score(trial, NamesTheFrame(schema=schema)).scores for trial in trials]
    assert [score["accuracy_at_50"] for score in scores] == [0, 0, 1, 0, 0]
    assert [score["accuracy_at_25"] for score in scores] == [0, 1, 0, 0, 0]


def test_the_linear_baseline_continues_straight_lines():
    rng = np.random.default_rng(0)
    lines = rng.normal(size=(200, 1, 2, 9)) + rng.normal(size=(200, 1, 2, 9)) * np.arange(9)[:, None, None]
    settings = {"evaluation.observed_frames": 4, "evaluation.horizons": 3}
    linear = fit_linear(Dataset("", "", PEOPLE.schema, list(map(clip, lines[5:]))), settings, None)
    futures = linear.forecast([clip(line[:4]) for line in lines[:5]], 3)
    np.testing.assert_allclose([future.values["person"] for future in futures], lines[:5, 4:7], atol=0.05)


def test_validation_holds_out_people_and_leaves_the_test_fold_alone(sbu_layout):
    dataset = load_dataset(Data("sbu", url=CLOSED_PORT), sbu_layout)
    for fold, split in zip(published_splits(dataset), published_splits(dataset, validation=True), strict=True):
        assert sorted(one.name for one in split.train + split.test) == sorted(one.name for one in fold.train)
        in_every_test_clip = set.intersection(*(set(one.subjects) for one in split.test))
        assert in_every_test_clip - {subject for one in split.train for subject in one.subjects}


def test_baselines_on_the_real_data(real_data_dir):
    dataset = load_dataset(Data("sbu", url=CLOSED_PORT), real_data_dir("sbu"))

    def mean_scores(fit):
        trials = [Trial(Evaluation(), dataset, split) for split in published_splits(dataset)]
        return summarise(
            [clips.score(trial, fit(dataset.subset(trial.split.train), {}, None)).scores for trial in trials]
        )

    still, linear, svm = map(mean_scores, (fit_last_frame, fit_linear, fit_svm))
    assert (still["error_mm_at_4"], still["error_mm_at_10"]) == pytest.approx((116, 217), abs=1)
    assert linear["error_mm_at_4"] < 90 and linear["error_mm_at_10"] < 180
    assert svm["accuracy"] > 0.85
