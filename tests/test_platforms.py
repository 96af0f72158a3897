"""Other machines: their Python, their GPU, their console and their open files."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from svrnn_jax.errors import UserError
from svrnn_jax.storage import write_text
from svrnn_jax.training.update import matmul_precision
from tests.pages import ROOT


def gpus(*capabilities):
    return [SimpleNamespace(platform="gpu", compute_capability=capability) for capability in capabilities]


@pytest.mark.parametrize(
    ("devices", "expected"),
    [
        ([SimpleNamespace(platform="cpu")], "float32"),
        (gpus("7.5"), "float32"),
        (gpus("9.0", "7.0"), "float32"),
        (gpus("8.0"), "BF16_BF16_F32"),
        (gpus("12.0"), "BF16_BF16_F32"),
        (gpus("gfx90a"), "BF16_BF16_F32"),
    ],
)
def test_bfloat16_is_the_default_only_on_gpus_that_have_it(devices, expected):
    assert matmul_precision("auto", devices) == expected
    assert matmul_precision("float32", devices) == "float32"


def test_asking_a_t4_for_bfloat16_is_refused():
    with pytest.raises(UserError, match="compute capability 8.0"):
        matmul_precision("bfloat16", gpus("7.5"))


def test_any_name_is_printed_under_a_narrow_code_page(tmp_path):
    (tmp_path / "走る.csv").write_text("a_x,a_y\n1,2\n")
    command = [sys.executable, "-m", "svrnn_jax", "inspect", tmp_path]
    result = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert "走る" in result.stdout.decode()


def test_a_file_that_another_program_holds_is_named_and_kept(tmp_path, monkeypatch):
    def refuse(source, target):
        raise PermissionError(13, "Access is denied")

    write_text(tmp_path / "frames.csv", "old")
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(UserError, match="frames.csv is open in another program"):
        write_text(tmp_path / "frames.csv", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def fake_python(path, version):
    """A script that says its version, and makes a `venv` that holds a copy of itself and needs no installing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"""#!/bin/sh
case "$2" in
  *version_info*) echo {version} ;;
  *executable*) echo "$0" ;;
  venv) mkdir -p "$3/bin" && cp "$0" "$3/bin/python" && cp "$3/../pyproject.toml" "$3/installed.toml" ;;
esac
""")
    path.chmod(0o755)


@pytest.fixture
def set_up(tmp_path):
    """Runs `run.sh setup` in a clone, with only `tmp_path/bin` on PATH."""
    if sys.platform == "win32":
        pytest.skip("run.sh needs bash")
    for name in ("run.sh", ".python-version", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    fake_python(tmp_path / "bin/python3", "3.15")
    for tool in ("bash", "cat", "cmp", "cp", "date", "dirname", "mkdir", "mv"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))

    def run(**variables):
        environment = {"PATH": str(tmp_path / "bin"), **variables}
        return subprocess.run([tmp_path / "run.sh", "setup"], env=environment, capture_output=True, text=True)

    return run


def test_a_missing_python_gets_one_line(set_up, tmp_path):
    for result, remedy in ((set_up(), "install uv"), (set_up(PYTHON="python3"), "is 3.15. Name a Python 3.13")):
        [line] = result.stderr.splitlines()
        assert result.returncode == 2 and remedy in line
    assert not (tmp_path / ".venv").exists()


def test_an_unsupported_venv_is_moved_aside_and_made_anew(set_up, tmp_path):
    fake_python(tmp_path / ".venv/bin/python", "3.11")
    fake_python(tmp_path / "bin/python3.14", "3.14")
    assert "has 3.11, not Python 3.14, so it was moved" in set_up().stderr
    [aside] = tmp_path.glob(".venv.*")
    assert "3.11" in (aside / "bin/python").read_text() and "3.14" in (tmp_path / ".venv/bin/python").read_text()
    assert set_up().stderr == ""


def test_uv_fetches_a_missing_python(set_up, tmp_path):
    fake_python(tmp_path / "managed/python", "3.14")
    (tmp_path / "bin/uv").write_text(f'#!/bin/sh\n[ "$2" = install ] || echo {tmp_path}/managed/python\n')
    (tmp_path / "bin/uv").chmod(0o755)
    assert set_up().returncode == 0 and "3.14" in (tmp_path / ".venv/bin/python").read_text()
