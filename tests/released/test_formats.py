"""Tiny models of synthetic data, as each release saved them, with what they predicted then.

Versions 0.1.0 and 0.2.0 wrote the demo's workdirs `format_1/` and `format_2/`. `format_3/` has 0.3.0's models of poses,
of clips with a skeleton and of untrimmed video, and `format_4/` the first and last of those as 0.4.0 saves them.
`format_4/started/` is the workdir of a run that 0.4.0 began.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import svrnn_jax
from svrnn_jax import load_model
from svrnn_jax.cli.main import main
from svrnn_jax.data.datasets import Data, load_dataset
from svrnn_jax.data.datasets.kinect import SKELETON
from svrnn_jax.estimators.baselines import fit_logistic_regression
from tests.scenes import SMALL_FLAGS, assert_close

FLAGS = [*SMALL_FLAGS, "--config.model.mixing_layers=8", "--config.data.scenes=32", "--config.training.steps=20"]
OWN_FLAGS = {"format_1": [], "format_2": ["--config.model.synthesiser_width=4", "--config.training.synthesis.steps=10"]}


def assert_predicts_as_then(folder, name):
    predictor, expected = load_model(folder / "fold_1"), np.load(Path(__file__).with_name(name) / "expected.npz")
    recording = load_dataset(Data("synthetic", scenes=32), None).recordings[-1]
    assert_close(predictor.recognise([recording])[0].current["action"], expected["beliefs"])
    assert_close(predictor.forecast([recording[:6]], 10)[0].values["person"], expected["forecast"])
    if "future" in expected:
        assert_close(predictor.synthesise([recording[:6]], 10, spread=0)[0][0].values["person"], expected["future"])


@pytest.mark.parametrize("name", OWN_FLAGS)
def test_its_model_predicts_the_same(name):
    assert_predicts_as_then(Path(__file__).with_name(name), name)


@pytest.mark.parametrize("name", OWN_FLAGS)
def test_its_checkpoint_is_resumed(name, tmp_path, monkeypatch):
    workdir = shutil.copytree(Path(__file__).with_name(name), tmp_path / "run", ignore=shutil.ignore_patterns("model"))
    # The scenes' last bits, and so their digest, depend on the processor.
    digest = json.loads((workdir / "config.json").read_text())["data_digest"]
    monkeypatch.setattr("svrnn_jax.evaluation.workdir._digest", lambda recordings: digest)
    main(["demo", "--workdir", str(workdir), *FLAGS, *OWN_FLAGS[name]])
    assert not list(workdir.rglob("tensorboard"))
    assert_predicts_as_then(workdir, name)


@pytest.mark.parametrize("name", ["3/poses", "3/clips", "3/online", "4/poses", "4/online"])
def test_a_model_of_each_kind_predicts_the_same(name):
    folder, kind = Path(__file__).parent / f"format_{name}", name[2:]
    expected = np.load(Path(__file__).with_name("format_3") / "expected.npz")
    poses = svrnn_jax.from_array("x", expected["points"], joints=SKELETON.joints, fps=15)
    given = poses if kind == "poses" else svrnn_jax.from_video("x", rgb=expected["grey"], skeleton=poses, fps=15)
    assert_close(
        svrnn_jax.predict(folder, given).tables.frames.filter(like="probability_").to_numpy(), expected[kind], 1e-3
    )
    if kind == "poses":
        future = svrnn_jax.generate(folder, poses, observe=6, frames=5, samples=0).futures["x.mean"]
        assert_close(future.filter(regex="_[xyz]$").to_numpy(), expected["future"])


def test_a_run_on_ones_own_recordings_resumes_with_the_settings_that_it_began_with(tmp_path, monkeypatch):
    workdir = shutil.copytree(Path(__file__).with_name("format_4") / "started", tmp_path / "run")
    (workdir / "fold_1").mkdir()
    began, plans = json.loads((workdir / "config.json").read_text()), {}

    def note_plan(plan, dataset, folder):
        plans[folder.name] = plan
        return fit_logistic_regression(dataset, {}, folder)

    monkeypatch.setattr("svrnn_jax.estimators.svrnn.train_by_plan", note_plan)
    clips = list(np.random.default_rng(0).integers(0, 8, (10, 16, 3)))
    svrnn_jax.train(clips, list("ababababab"), workdir=workdir, settings={"training.steps": 7}, say=len)
    assert [plan.preprocessor.magnitudes for plan in plans.values()] == [tuple(began["intake"]["magnitudes"])] * 2
    assert [plans[name].config.model.synthesiser_width for name in ("run", "fold_1")] == [96, 0]
    assert json.loads((workdir / "config.json").read_text())["format_version"] == 5
