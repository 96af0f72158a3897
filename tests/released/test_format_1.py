"""`format_1/` is a workdir that version 0.1.0 wrote, from 20 steps on 32 synthetic scenes."""

import shutil
from pathlib import Path

import numpy as np

from svrnn_jax import load_model
from svrnn_jax.cli.main import main
from svrnn_jax.data.datasets import Data, load_dataset
from tests.scenes import SMALL_FLAGS, assert_close

FOLDER = Path(__file__).with_name("format_1")


def assert_predicts_as_then(folder):
    predictor, expected = load_model(folder / "fold_1"), np.load(FOLDER / "expected.npz")
    recording = load_dataset(Data("synthetic", scenes=32), None).recordings[-1]
    assert_close(predictor.recognise([recording])[0].current["action"], expected["beliefs"])
    assert_close(predictor.forecast([recording[:6]], 10)[0].values["person"], expected["forecast"])


def test_its_model_predicts_the_same():
    assert_predicts_as_then(FOLDER)


def test_its_checkpoint_is_resumed(tmp_path, monkeypatch):
    workdir = shutil.copytree(FOLDER, tmp_path / "run", ignore=shutil.ignore_patterns("model"))
    # The scenes' last bits, and so their digest, depend on the processor.
    monkeypatch.setattr("svrnn_jax.evaluation.workdir._digest", lambda dataset: "64fbec267a7b4a3f")
    flags = ["--config.model.mixing_layers=8", "--config.data.scenes=32", "--config.training.steps=20"]
    main(["demo", "--workdir", str(workdir), *SMALL_FLAGS, *flags])
    assert not (workdir / "fold_1/tensorboard").exists()
    assert_predicts_as_then(workdir)
