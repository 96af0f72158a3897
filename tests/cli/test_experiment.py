"""Whole experiments, from raw files in SBU's layout to the tables and the page."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

from svrnn_jax import load_model
from svrnn_jax.cli.configs import bundled_config
from svrnn_jax.cli.experiment import run_config
from svrnn_jax.cli.main import main
from svrnn_jax.data.datasets import Data, load_dataset, sbu
from svrnn_jax.errors import UserError
from tests.pages import run_examples
from tests.scenes import CLOSED_PORT, SMALL_FLAGS

FLAGS = [*SMALL_FLAGS, f"--config.data.url={CLOSED_PORT}", "--config.training.steps=6"]
FLAGS += [f"--config.training.synthesis.{field}=2" for field in ("steps", "objective.rows")]
FLAGS += ["--config.evaluation.futures=2", "--config.training.synthesis.batch.rows=4"]
FLAGS += ["--config.training.objective.rollouts=0"]
NO_SYNTHESIS = "--config.evaluation.synthesis=false"
TWO_FOLDS = "--config.evaluation.folds=1,2"


def run(workdir, data_dir, *flags, variants=""):
    run_config(bundled_config("sbu"), variants, [*FLAGS, *flags], workdir, data_dir)
    return json.loads((workdir / "metrics.json").read_text())


@pytest.fixture(scope="module")
def workdir(sbu_layout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    run(folder, sbu_layout, TWO_FOLDS)
    return folder


def test_the_scores_follow_from_the_tables(workdir):
    metrics = json.loads((workdir / "metrics.json").read_text())
    assert set(metrics["baselines"]) == {"last_frame", "linear", "svm", "prior_only", "mean_forecast", "real_clips"}
    for number, scores in enumerate(metrics["folds"], 1):
        clips, frames = (pd.read_csv(workdir / f"fold_{number}/{name}.csv") for name in ("clips", "frames"))
        assert set(clips.recording.str[:6]) == set(sbu.FOLDS[f"fold_{number}"])
        truth = [sbu.CLASSES[int(name[7:9]) - 1] for name in clips.recording]
        assert scores["accuracy"] == np.mean(clips.label == truth)
        halfway = [rows.label.iloc[(len(rows) - 1) // 2] for _, rows in frames.groupby("recording")]
        assert scores["accuracy_at_50"] == np.mean(np.array(halfway) == truth)
    errors = [scores["error_mm_at_10"] for scores in metrics["folds"]]
    assert (metrics["mean"]["error_mm_at_10"], metrics["std"]["error_mm_at_10"]) == (np.mean(errors), np.std(errors))


def test_the_saved_model_gives_the_table(workdir, sbu_layout):
    dataset = load_dataset(Data("sbu", url=CLOSED_PORT), sbu_layout)
    recordings = [one for one in dataset.recordings if one.name in dataset.test_folds[0]]
    found = [belief.current["action"].max(axis=-1) for belief in load_model(workdir / "fold_1").recognise(recordings)]
    expected = pd.read_csv(workdir / "fold_1/frames.csv").probability
    np.testing.assert_allclose(np.concatenate(found)[:, 0], expected, atol=1e-6)


def test_later_frames_and_test_labels_never_change_a_belief(workdir, sbu_layout, tmp_path):
    data = shutil.copytree(sbu_layout, tmp_path / "data")
    for pair in sbu.FOLDS["fold_1"]:
        for path in list((data / "sbu" / pair).rglob("*.txt")):
            rows = path.read_text().splitlines()
            later = [",".join([str(frame), *rows[frame % 7].split(",")[1:]]) for frame in range(60, 99)]
            path.write_text("\n".join(rows[:10] + later))
            label = path.parents[1]
            label.rename(label.with_name(f"0{(int(label.name) + 1) % 8 + 1}"))
    run(tmp_path / "run", data, "--config.evaluation.folds=1", "--config.model.synthesiser_width=0", NO_SYNTHESIS)
    before, after = (pd.read_csv(folder / "fold_1/frames.csv") for folder in (workdir, tmp_path / "run"))
    assert set(before.recording) != set(after.recording)
    after["recording"] = [f"{name[:7]}0{(int(name[8]) - 3) % 8 + 1}{name[9:]}" for name in after.recording]
    before, after = (table.set_index(["frame", "recording"]).sort_index() for table in (before, after))
    pd.testing.assert_frame_equal(before.loc[:59], after.loc[:59], check_exact=True)
    assert (before.probability[60] != after.probability[60]).any()


def test_the_same_command_again_changes_nothing(workdir, sbu_layout):
    files = [workdir / "metrics.json", workdir / "report.html", *workdir.glob("fold_*/*.csv")]
    before = [path.read_bytes() for path in files]
    run(workdir, sbu_layout, TWO_FOLDS)
    assert [path.read_bytes() for path in files] == before


def test_a_different_run_is_never_overwritten(workdir, sbu_layout, tmp_path):
    with pytest.raises(UserError, match="different run: seed is 0 there and 1 here"):
        run(workdir, sbu_layout, TWO_FOLDS, "--config.seed=1")
    data = shutil.copytree(sbu_layout, tmp_path / "data")
    shutil.rmtree(data / "sbu/s01s02/01")
    with pytest.raises(UserError, match="different run: the recordings or labels differ"):
        run(workdir, data, TWO_FOLDS)
    with FileLock(workdir / ".lock"), pytest.raises(UserError, match="Another run is using"):
        run(workdir, sbu_layout, TWO_FOLDS)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(UserError, match="holds report.html from something else"):
        run(tmp_path, sbu_layout)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_the_report_is_self_contained(workdir):
    page = (workdir / "report.html").read_text()
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    for part in ("Confusion matrix", "Accuracy against the share seen", "Label cross-entropy", "<animate", "0.910"):
        assert part in page
    for title in ("sample 2", "one given", "hugging"):
        assert f">{title}</text>" in page
    assert "<code>prior_only</code>" in page


def test_a_second_seed_is_one_more_run_of_each_fold(workdir, sbu_layout, tmp_path):
    flags = ["--config.evaluation.folds=1", "--config.evaluation.seeds=2", "--config.model.synthesiser_width=0"]
    first, second = run(tmp_path, sbu_layout, *flags, NO_SYNTHESIS)["folds"]
    assert first["error_mm_at_10"] != second["error_mm_at_10"] and (tmp_path / "fold_1/seed_1/model").is_dir()
    assert (tmp_path / "fold_1/frames.csv").read_bytes() == (workdir / "fold_1/frames.csv").read_bytes()


@pytest.mark.slow
def test_the_papers_set_up_runs_and_says_that_it_knows_the_roles(sbu_layout, tmp_path):
    rollouts = "--config.training.objective.rollouts=1"
    metrics = run(tmp_path, sbu_layout, "--config.evaluation.folds=5", NO_SYNTHESIS, rollouts, variants="paper,motion")
    assert "who is active" in metrics["notes"][0]
    assert metrics["notes"][0] in (tmp_path / "report.html").read_text()
    assert np.isfinite(list(metrics["mean"].values())).all()


def test_the_demo_learns_and_says_that_it_is_synthetic(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sizes = [f"--config.model.{name}=32" for name in ("encoder_layers", "mixing_layers", "cell_layers")]
    main(["demo", *sizes, "--config.training.steps=200", "--config.training.batch.rows=4"])
    metrics = json.loads(Path("runs/demo/metrics.json").read_text())
    assert metrics["mean"]["accuracy"] > 0.6
    assert metrics["mean"]["error_mm_at_10"] < metrics["baselines"]["last_frame"]["error_mm_at_10"]
    assert "synthetic" in capsys.readouterr().out
    assert "These scenes are synthetic" in Path("runs/demo/report.html").read_text()
    run_examples("tasks.md")


@pytest.mark.slow
def test_an_untrained_model_fails_the_demo(tmp_path):
    main(["demo", "--workdir", str(tmp_path), "--config.training.steps=0"])
    assert json.loads((tmp_path / "metrics.json").read_text())["mean"]["accuracy"] < 0.3


def test_missing_data_gets_one_line_and_status_2(tmp_path):
    flags = ["--config=configs/sbu.py", f"--data_dir={tmp_path}", f"--workdir={tmp_path}/run", *FLAGS]
    command = [sys.executable, "-m", "experiments.main", *flags]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert (
        f"Fetch s01s02.zip and any other missing part of the SBU Kinect Interaction data into {tmp_path}"
        in result.stderr
    )
