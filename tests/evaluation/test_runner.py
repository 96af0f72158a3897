"""Folds, with estimators that need no compiling: what each is given, and how its scores are gathered."""

import json

import numpy as np
import pandas as pd
import pytest

import svrnn_jax
from svrnn_jax.cli.main import main
from svrnn_jax.errors import UserError
from svrnn_jax.estimators import ESTIMATORS, Estimator
from svrnn_jax.estimators.baselines import fit_logistic_regression
from svrnn_jax.evaluation.protocol import Protocol, Scored
from svrnn_jax.evaluation.runner import PROTOCOLS
from tests.layouts import write_cad120, write_utkinect
from tests.scenes import CLOSED_PORT


@pytest.fixture
def fitted(monkeypatch):
    """Adds the estimator "spy", and lists the recordings and the result of each of its fits."""
    calls = []

    def fit(dataset, overrides, workdir):
        assert set(dataset.segments) <= {recording.name for recording in dataset.recordings}
        calls.append(
            ({recording.name for recording in dataset.recordings}, fit_logistic_regression(dataset, overrides, workdir))
        )
        return calls[-1][1]

    monkeypatch.setitem(ESTIMATORS, "spy", Estimator(fit))
    return calls


def train(folds, workdir, sizes=(1,) * 6):
    """Six recordings, of which the last has its two classes the wrong way round."""
    rng, labels = np.random.default_rng(0), np.arange(240) // 60 % 2
    data = {str(index): size * (labels[:, None] + rng.normal(size=(240, 3)) / 3) for index, size in enumerate(sizes)}
    given = [np.array(["a", "b"])[labels if index < 5 else 1 - labels] for index in range(6)]
    return svrnn_jax.train(data, given, folds=folds, workdir=workdir, settings={"estimator": "spy"}, say=len)


def test_each_recording_is_scored_once_by_a_model_that_never_saw_it(fitted, tmp_path):
    metrics = train(3, tmp_path).metrics
    everything, *sides = [names for names, _ in fitted]
    tested = [set(pd.read_csv(tmp_path / f"fold_{number}/clips.csv").recording.astype(str)) for number in (1, 2, 3)]
    assert everything == set("012345") and sorted(name for names in tested for name in names) == list("012345")
    assert sides == [everything - names for names in tested]
    for scores, names in zip(metrics["folds"], tested, strict=True):
        assert scores["accuracy"] == pytest.approx(0.5 if "5" in names else 0.95, abs=0.07)
    assert metrics["mean"]["accuracy"] == pytest.approx(np.mean([scores["accuracy"] for scores in metrics["folds"]]))


@pytest.mark.parametrize(("folds", "scored"), [(None, 1), (0, 0)])
def test_by_default_one_part_is_held_out_and_with_no_folds_none(fitted, tmp_path, folds, scored):
    assert len(train(folds, tmp_path).metrics["folds"]) == scored == len(fitted) - 1


def test_held_out_recordings_never_reach_the_preprocessor(fitted, tmp_path):
    train(None, tmp_path / "plain")
    (_, final), (seen, fold) = fitted
    train(None, tmp_path / "changed", [1 if name in seen else 5 for name in "012345"])
    (_, changed_final), (changed_seen, changed_fold) = fitted[2:]
    assert changed_seen == seen and changed_fold.preprocessor == fold.preprocessor
    assert changed_final.preprocessor != final.preprocessor


def test_stretches_of_one_recording_are_not_taken_for_clips(fitted):
    labels = np.arange(600) // 60 % 2
    data = labels[:, None] + np.random.default_rng(0).normal(size=(600, 3))
    svrnn_jax.train(data, [np.array(["a", "b"])[labels]], settings={"estimator": "spy"}, say=len)
    assert [predictor.preprocessor.bout for _, predictor in fitted] == [60, 60]


def test_a_held_out_recording_unlike_all_others_is_scored(fitted, tmp_path):
    assert len(train(6, tmp_path, [1, 1, 1, 1, 1, 100]).metrics["folds"]) == 6


@pytest.mark.parametrize("name", ["svm", "last_frame", "bag_of_words"])
def test_an_estimator_that_does_not_suit_is_refused_before_training(name):
    with pytest.raises(UserError, match=f'no estimator "{name}" for poses.*Use one of: svrnn'):
        svrnn_jax.train(list(np.eye(4)[..., None]), list("abab"), settings={"evaluation": {"baselines": [name]}})


def test_the_plain_baseline_takes_several_types_and_levels(tmp_path):
    flags = [
        "--config.estimator=logistic_regression",
        "--config.evaluation.folds=1",
        f"--config.data.url={CLOSED_PORT}",
    ]
    main(
        [
            "train",
            "--config",
            "cad120",
            "--data_dir",
            str(write_cad120(tmp_path)),
            "--workdir",
            str(tmp_path / "run"),
            *flags,
        ]
    )
    scores = json.loads((tmp_path / "run/metrics.json").read_text())["mean"]
    assert {"activity_f1", "subactivity_f1", "affordance_f1"} <= scores.keys() and "affordance_next_f1" not in scores


def test_a_protocol_of_ones_own_is_scored_and_reported(monkeypatch, tmp_path):
    def score(trial, predictor):
        return Scored({"test_clips": len(trial.split.test)})

    monkeypatch.setitem(PROTOCOLS, "count", Protocol(score))
    flags = ["--config.evaluation.protocol=count", "--config.estimator=logistic_regression", "--config.data.scenes=40"]
    main(["demo", "--workdir", str(tmp_path), *flags])
    assert json.loads((tmp_path / "metrics.json").read_text())["mean"] == {"test_clips": 10}
    assert "test_clips" in (tmp_path / "report.html").read_text()


def test_a_derived_benchmark_goes_the_way_of_a_users_files(fitted, tmp_path):
    flags = ["--config.estimator=spy", "--config.evaluation.folds=1", f"--config.data.url={CLOSED_PORT}"]
    data_dir, workdir = write_utkinect(tmp_path), tmp_path / "run"
    main(["train", "--config", "utkinect:derived", "--data_dir", str(data_dir), "--workdir", str(workdir), *flags])
    [(names, predictor)] = fitted
    assert names == {"s01_e01", "s03_e01"} and len(predictor.preprocessor.joints) == 20
    assert json.loads((workdir / "config.json").read_text())["model"]["types"]["body"]["features"] == "posture"
    assert "shuffled_f1_at_25" in json.loads((workdir / "metrics.json").read_text())["mean"]
