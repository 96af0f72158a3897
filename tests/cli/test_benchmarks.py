"""Each benchmark's config, from synthetic files in its layout to its scores and its page."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from svrnn_jax.cli.configs import bundled_config
from svrnn_jax.cli.experiment import run_config
from svrnn_jax.data.datasets import cad120
from svrnn_jax.errors import UserError
from tests.layouts import write_cad120, write_cmu, write_h36m, write_utkinect
from tests.scenes import CLOSED_PORT, SMALL_FLAGS


def run(config, data_dir, tmp_path, *flags):
    name, _, variants = config.partition(":")
    own = [f"--config.data.url={CLOSED_PORT}", "--config.training.steps=4", "--config.evaluation.folds=1"]
    own += ["--config.training.batch.rows=2", "--config.evaluation.futures=2"]
    own.append("--config.pipeline.passes.samples=2" if "paper" in variants else "--config.model.mixing_layers=8")
    if "paper" not in variants:
        own.append("--config.training.objective.rollouts=0")  # They double the time to compile.
    run_config(bundled_config(name), variants, [*SMALL_FLAGS, *own, *flags], tmp_path / "run", data_dir)
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert np.isfinite(list(metrics["mean"].values())).all()
    frames = pd.read_csv(tmp_path / "run/fold_1/frames.csv", keep_default_na=False)
    return metrics, frames, (tmp_path / "run/report.html").read_text()


@pytest.mark.slow
def test_utkinect_is_scored_in_and_out_of_order(tmp_path):
    metrics, frames, page = run("utkinect:paper", write_utkinect(tmp_path), tmp_path)
    assert set(frames.recording) == {"s02_e01", "s04_e01"}
    assert metrics["baselines"]["order_only"]["f1_at_25"] == 1 > metrics["baselines"]["order_only"]["shuffled_f1_at_25"]
    assert {f"{case}f1_at_{n}" for case in ("", "segmented_", "shuffled_") for n in (25, 50, 75, 100)} == {
        *metrics["mean"]
    }
    assert 'alt="Timeline"' in page


def test_the_background_detector_reports_its_segments(tmp_path):
    flags = ["--config.data.label_fraction=0.5", "--config.estimator=logistic_regression"]
    metrics, _, page = run("utkinect:background", write_utkinect(tmp_path), tmp_path, *flags)
    segments = pd.read_csv(tmp_path / "run/fold_1/segments.csv")
    assert metrics["mean"]["segments_per_action"] == np.sum(segments.label != "none") / 6
    assert (segments.end - segments.start).min() >= 4 and metrics["mean"]["segments_per_action"] > 0
    assert "false_alarms_per_minute" in page
    assert "Only 50% of the training labels" in page


@pytest.mark.slow
@pytest.mark.parametrize("variants", ["", "paper,svrnn"])
def test_cad120s_scores_follow_from_its_table(variants, tmp_path):
    metrics, frames, page = run(f"cad120:{variants}", write_cad120(tmp_path), tmp_path)
    person = frames[frames.level == "subactivity"]
    truth, earlier = np.array(cad120.SUBACTIVITIES), person[person.frame < 5]
    scores = metrics["mean"]
    assert scores["subactivity_f1"] == pytest.approx(f1_score(truth[person.frame - 1], person.label, average="macro"))
    assert scores["subactivity_next_micro_f1"] == np.mean(truth[earlier.frame] == earlier.next_label)
    assert metrics["baselines"]["repeat_label"]["affordance_ahead_3_f1"] == 0
    assert ("activity_f1" in scores) == ("activity" in set(frames.level)) == (not variants)
    assert "F1 against the steps ahead" in page


@pytest.mark.parametrize(
    ("config", "write", "last"),
    [("cmu_mocap", write_cmu, 25), pytest.param("h36m:paper", write_h36m, 10, marks=pytest.mark.slow)],
)
def test_motion_capture_is_scored_by_action_and_animated(config, write, last, tmp_path):
    metrics, _, page = run(config, write(tmp_path), tmp_path)
    for scores in (metrics["mean"], metrics["baselines"]["last_frame"]):
        actions = [value for name, value in scores.items() if name.endswith((f"ing_at_{last}", f"dog_at_{last}"))]
        assert scores[f"angle_error_at_{last}"] == pytest.approx(sum(actions) / 2)
        assert scores[f"angle_error_at_{last}"] > scores["angle_error_at_2"] > 0
    assert page.count("<svg") == 4


def test_few_labels_trains_in_rounds_beside_its_baseline(sbu_layout, tmp_path):
    metrics, _, _ = run("sbu:few_labels", sbu_layout, tmp_path)
    assert all("accuracy" in name for name in metrics["baselines"]["supervised_only"])
    fold = tmp_path / "run/fold_1"
    steps = {path.parents[1].name: int(path.name) for path in fold.glob("**/checkpoints/*")}
    assert steps.pop("supervised_only") == sum(steps.values()) > 4


@pytest.mark.parametrize(
    ("config", "flag", "message"),
    [
        ("utkinect", "--config.evaluation.protocol=clips", "does not hold clips of skeletons"),
        ("utkinect", "--config.evaluation.protocol=motion", "has no joint angles"),
        ("cmu_mocap", "--config.evaluation.protocol=detection", "no segments to detect"),
        ("cmu_mocap", "--config.evaluation.horizons=26", "windows that are too short"),
        ("cmu_mocap", "--config.data.label_fraction=0", "config.data.label_fraction"),
        ("cad120:svrnn,hsvrnn", "--config.seed=0", "different models"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_training(config, flag, message, tmp_path):
    with pytest.raises(UserError, match=message):
        run(config, write_cmu(write_utkinect(tmp_path)), tmp_path, flag)
    assert not (tmp_path / "run").exists()
