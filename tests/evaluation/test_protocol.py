import numpy as np
import pytest

from svrnn_jax.data.datasets import Data, load_dataset
from svrnn_jax.evaluation import baselines
from svrnn_jax.evaluation.metrics import accuracy_after, clip_labels, forecast_scores, joints, latest
from svrnn_jax.evaluation.splits import fold_splits, validation_splits
from tests.scenes import CLOSED_PORT


def test_forecast_scores_of_a_steady_drift():
    truth = np.zeros((2, 3, 2, 5, 3))
    drift = np.array([1, 2])[:, None, None, None, None] * np.arange(1, 4)[:, None, None, None] * [0.03, 0.04, 0]
    scores = forecast_scores(truth + drift, truth, ["slow walk", "run"], [2])
    squared = 10 * (0.05**2 + 0.1**2)
    expected = {"error_mm_at_2": 150, "squared_error_slow_walk_at_2": squared, "squared_error_run_at_2": 4 * squared}
    assert scores == pytest.approx(expected)


def test_early_accuracy_reads_the_frame_at_that_share_rounded_up():
    beliefs = [np.eye(5)]
    assert [accuracy_after(50, beliefs, np.array([frame]), latest) for frame in range(5)] == [0, 0, 1, 0, 0]


def test_the_linear_baseline_continues_straight_lines():
    rng = np.random.default_rng(0)
    clips = rng.normal(size=(200, 1, 2, 3, 3)) + rng.normal(size=(200, 1, 2, 3, 3)) * np.arange(9)[:, None, None, None]
    np.testing.assert_allclose(baselines.linear(clips[5:], clips[:5, :4], 3), clips[:5, 4:7], atol=0.05)


def test_validation_holds_out_people_and_leaves_the_test_fold_alone(sbu_layout):
    dataset = load_dataset(Data("sbu", url=CLOSED_PORT), sbu_layout)
    for fold, split in zip(fold_splits(dataset), validation_splits(dataset), strict=True):
        assert sorted(one.name for one in split.train + split.test) == sorted(one.name for one in fold.train)
        in_every_test_clip = set.intersection(*(set(one.subjects) for one in split.test))
        assert in_every_test_clip - {subject for one in split.train for subject in one.subjects}


def test_baselines_on_the_real_data(real_data_dir):
    dataset = load_dataset(Data("sbu", url=CLOSED_PORT), real_data_dir("sbu"))
    schema, errors, accuracies = dataset.schema, [], []
    for split in fold_splits(dataset):
        train, test = ([joints(schema, one) for one in side] for side in split)
        pasts, truth = np.split(np.array([clip[:16] for clip in test if len(clip) >= 16]), [6], axis=1)
        forecasts = (baselines.last_frame(pasts, 10), baselines.linear(train, pasts, 10))
        scores = [forecast_scores(found, truth, ["any"] * len(truth), [4, 10]) for found in forecasts]
        errors.append([[one["error_mm_at_4"], one["error_mm_at_10"]] for one in scores])
        train_labels, labels = (clip_labels(schema.levels[0], side) for side in split)
        accuracies.append(np.mean(baselines.svm(train, train_labels, test) == labels))
    still, linear = np.mean(errors, axis=0)
    np.testing.assert_allclose(still, [116, 217], atol=1)
    assert (linear < [90, 180]).all()
    assert np.mean(accuracies) > 0.85
