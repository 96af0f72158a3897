"""What other people build on: the wheel, the examples and the notebook."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import nbclient
import nbformat
import pytest
from hatchling.builders.wheel import WheelBuilder

from svrnn_jax import load_model
from svrnn_jax.data.datasets import DATASETS
from svrnn_jax.data.io.poses.folders import READERS
from svrnn_jax.distributions import LIKELIHOODS
from svrnn_jax.errors import UserError, needing_extra
from svrnn_jax.estimators import ESTIMATORS
from svrnn_jax.model.networks import CELLS
from tests.pages import ROOT, run_examples


def test_the_wheel_is_one_package_that_finds_its_configs(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as zipped:
        assert {name.split("/")[0].split("-")[0] for name in zipped.namelist()} == {"svrnn_jax"}
        zipped.extractall(tmp_path / "site")
    assert (tmp_path / "site/svrnn_jax/report/report.html").is_file()
    code = "from svrnn_jax.cli.configs import *; print(path := find_config('sbu')[0], load_config(path).data.name)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    found = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert found.stdout.split() == [str(tmp_path / "site/svrnn_jax/configs/sbu.py"), "sbu"]


def test_a_missing_extra_is_named_with_its_command():
    with pytest.raises(UserError, match=r'pip install "svrnn-jax\[onnx\]"'), needing_extra("onnx", "Exporting"):
        __import__("not_installed")


def test_another_network_learns_and_own_parts_train_save_and_stream(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    try:
        run_examples("extending.md")
    finally:
        for table, name in (
            (CELLS, "gru"),
            (LIKELIHOODS, "student"),
            (DATASETS, "arms"),
            (ESTIMATORS, "forest"),
            (READERS, ".xyz"),
        ):
            table.pop(name, None)
    lines = capsys.readouterr().out.splitlines()
    assert float(lines[0].split()[-1]) > 0.95 and any('"probabilities"' in line for line in lines)
    forest = json.loads((tmp_path / "runs/forest/metrics.json").read_text())["mean"]
    assert forest["accuracy"] > 0.8 and "error_mm_at_10" not in forest
    with pytest.raises(UserError, match='no cell "gru".*--plugin'):
        load_model("runs/arms/fold_1")


@pytest.mark.slow
def test_the_notebook_runs_and_shows_its_pictures():
    notebook = nbformat.read(ROOT / "experiments/explore.ipynb", 4)
    [sizes] = [cell for cell in notebook.cells if "STEPS, WIDTH = 800, 96" in cell.source]
    sizes.source = sizes.source.replace("800, 96", "12, 8")
    nbclient.execute(notebook, cwd=ROOT / "experiments")
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 5
