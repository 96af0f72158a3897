"""Whole commands in processes of their own: killed, stopped, out of disk, and spread over two hosts."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from svrnn_jax import load_model
from svrnn_jax.cli.main import main
from tests.scenes import SMALL_FLAGS, assert_close

pytestmark = pytest.mark.slow

SETTINGS = {"data.scenes": 32, "training.objective.rollouts": 0, "training.steps_per_dispatch": 2}
SETTINGS |= {"training.checkpoint_steps": 2, "training.batch.frames": 16}


def words(workdir, steps=40):
    flags = [f"--config.{name}={value}" for name, value in (SETTINGS | {"training.steps": steps}).items()]
    return ["demo", "--workdir", str(workdir), *SMALL_FLAGS, *flags]


def start(workdir, steps=40, before=(), **options):
    command = [*before, Path(sys.executable).with_name("svrnn"), *words(workdir, steps)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def latest(workdir):
    return max((int(path.name) for path in workdir.glob("fold_1/checkpoints/*") if path.name.isdigit()), default=0)


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.001)


def kill(workdir, delay, steps=40, number=signal.SIGKILL):
    """`delay` seconds after a new checkpoint, or with None in the middle of writing the next."""
    before, process = latest(workdir), start(workdir, steps)
    wait_for(process, lambda: latest(workdir) > before)
    if delay is None:
        wait_for(process, lambda: any(workdir.glob("fold_1/checkpoints/*tmp*/*")))
    time.sleep(delay or 0)
    process.send_signal(number)
    return process.communicate()[1], process.returncode


def results(workdir):
    return [(workdir / name).read_bytes() for name in ("metrics.json", "fold_1/frames.csv", "fold_1/model/model.json")]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    main(words(workdir := tmp_path_factory.mktemp("unbroken")))
    return workdir


@pytest.fixture(scope="module")
def stopped(tmp_path_factory, unbroken):
    """Killed while it wrote a checkpoint, started again, and sent SIGTERM."""
    kill(workdir := tmp_path_factory.mktemp("stopped"), None)
    errors, status = kill(workdir, 0, number=signal.SIGTERM)
    assert status == 143 and errors.endswith("Run the same command again to resume.\n") and "Traceback" not in errors
    assert [path.name for path in workdir.glob("fold_1/checkpoints/*")] == [str(latest(workdir))]
    assert latest(workdir) < 40
    return workdir


def test_a_killed_run_and_one_with_no_room_resume_to_the_same_bytes(unbroken, stopped, tmp_path):
    workdir = shutil.copytree(stopped, tmp_path / "run")
    process = start(workdir, before=("sh", "-c", 'ulimit -f 4; exec "$@"', "sh"))
    errors = process.communicate()[1]
    assert process.returncode == 2 and "could not be written" in errors
    assert latest(workdir) == latest(stopped)
    main(words(workdir))
    assert results(workdir) == results(unbroken)


def test_two_hosts_go_on_from_one_and_only_the_first_writes(unbroken, stopped, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    shutil.copytree(stopped, tmp_path / "0")
    hosts = [
        start(tmp_path / host, env=os.environ | {"SVRNN_COORDINATOR": address, "SVRNN_HOSTS": "2", "SVRNN_HOST": host})
        for host in "01"
    ]
    outputs = [host.communicate(timeout=300) for host in hosts]
    assert [host.returncode for host in hosts] == [0, 0], outputs
    assert ["accuracy" in printed for printed, _ in outputs] == [True, False] and not (tmp_path / "1").exists()
    assert_close(*(load_model(folder / "fold_1").model.params for folder in (tmp_path / "0", unbroken)), 1e-3)


def test_twenty_kills_at_random_moments_change_nothing(tmp_path):
    main(words(tmp_path / "unbroken", 300))
    rng, workdir = np.random.default_rng(0), tmp_path / "killed"
    for count in range(20):
        assert kill(workdir, rng.uniform(0, 0.3) if count % 3 else None, 300)[1] == -signal.SIGKILL
    for name in (".model.part", "frames.csv"):
        wait_for(process := start(workdir, 300), (workdir / "fold_1" / name).exists)
        process.kill()
        process.communicate()
    main(words(workdir, 300))
    assert results(workdir) == results(tmp_path / "unbroken")
