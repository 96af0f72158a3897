import os
import subprocess
import sys

import chex
import jax
import numpy as np
import optax
import pytest

from svrnn_jax.data.batching import Packing, make_store
from svrnn_jax.errors import UserError
from svrnn_jax.training import loop
from svrnn_jax.training.objective import Objective
from svrnn_jax.training.parallel import CURRENT_POOL, run_side_by_side
from svrnn_jax.training.update import Optimiser, Stage, Training, make_optimiser
from tests.scenes import PEOPLE, assert_close, random_recording

SETTINGS = Training(
    steps=12,
    batch=Packing(rows=6, frames=12),
    objective=Objective(rollout_frames=3, temperature=0.5, feed_rate=0.3),
    steps_per_dispatch=3,
    checkpoint_steps=4,
)


def train(folder, progress=lambda steps, loss: None, seed=0, recordings=5, lockstep=None):
    scenes = [random_recording(PEOPLE.schema, 8 + index, {"person": 2}, index, 0.02) for index in range(recordings)]
    return jax.device_get(
        loop.train(
            PEOPLE, Stage.main(SETTINGS), make_store(PEOPLE.schema, scenes), seed, folder, progress, None, lockstep
        )
    )


def interrupt(folder, at):
    def progress(steps, loss):
        if steps >= at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(folder, progress)


def weights_and_curves(state):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves((state.model, state.curves))])


def checkpoints(folder):
    return [path.name for path in (folder / "checkpoints").iterdir()]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    state = train(tmp_path_factory.mktemp("unbroken"))
    assert np.isfinite(weights_and_curves(state)).all()
    return state


def test_a_resumed_run_equals_an_unbroken_one(unbroken, tmp_path):
    interrupt(tmp_path, at=7)
    assert checkpoints(tmp_path) == ["7"]
    reported = []
    chex.assert_trees_all_equal(train(tmp_path, lambda steps, loss: reported.append(steps)), unbroken, strict=True)
    assert reported == [8, 11, 12]
    assert any(b"reconstruction" in path.read_bytes() for path in (tmp_path / "tensorboard").iterdir())


def test_another_fold_and_seed_compile_nothing(unbroken, tmp_path):
    compilations = []

    def listen(event, seconds, **details):
        if event.endswith("backend_compile_duration"):
            compilations.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        other = train(tmp_path, seed=1, recordings=9)
        assert compilations == []
        jax.jit(lambda value: value + 1)(0)
        assert compilations
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert not np.allclose(other.curves.loss, unbroken.curves.loss)


def test_eight_devices_equal_one_and_resume_its_checkpoint(unbroken, tmp_path):
    interrupt(tmp_path / "resumed", at=3)
    code = (
        "import sys, pathlib, jax, numpy; from tests.training.test_loop import train, weights_and_curves\n"
        "assert jax.device_count() == 8\n"
        "for folder in map(pathlib.Path, sys.argv[1:]):\n"
        "    numpy.save(folder / 'end', weights_and_curves(train(folder)))"
    )
    folders = [tmp_path / "fresh", tmp_path / "resumed"]
    subprocess.run([sys.executable, "-c", code, *folders], env=os.environ | {"JAX_NUM_CPU_DEVICES": "8"}, check=True)
    for folder in folders:
        assert_close(np.load(folder / "end.npy"), weights_and_curves(unbroken), 2e-4)


def test_models_in_a_lockstep_equal_those_trained_alone(unbroken, tmp_path):
    def job(seed):
        return train(tmp_path / str(seed), seed=seed, lockstep=CURRENT_POOL.get().lockstep)

    found = run_side_by_side(job, [0, 1], in_lockstep=True)
    assert_close(found[0], unbroken, 2e-4)
    assert_close(found[1], train(tmp_path / "alone", seed=1), 2e-4)


def test_a_failure_in_a_lockstep_leaves_nobody_waiting(tmp_path):
    def job(index):
        return CURRENT_POOL.get().lockstep.update(None, None, None, None, 1) if index else 1 / 0

    with pytest.raises((ZeroDivisionError, AttributeError, ValueError)):
        run_side_by_side(job, [0, 1], in_lockstep=True)


def test_mapped_data_trains_the_same(unbroken, tmp_path, monkeypatch):
    monkeypatch.setattr("svrnn_jax.data.memmap.IN_MEMORY", 0)
    chex.assert_trees_all_equal(train(tmp_path), unbroken, strict=True)


def test_a_loss_that_is_not_finite_stops_and_keeps_the_last_good_checkpoint(unbroken, tmp_path, monkeypatch):
    honest, done = loop.packed_batch, [0]

    def poisoned(*arguments):
        batch = honest(*arguments)
        return batch._replace(values={"person": batch.values["person"] * (np.nan if done[-1] >= 4 else 1)})

    with monkeypatch.context() as patch:
        patch.setattr(loop, "packed_batch", poisoned)
        with pytest.raises(UserError, match="between steps 8 and 8.*last good checkpoint is .*checkpoints/4"):
            train(tmp_path, lambda steps, loss: done.append(steps))
    assert checkpoints(tmp_path) == ["4"]
    chex.assert_trees_all_equal(train(tmp_path), unbroken, strict=True)


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "checkpoints" / "4").mkdir(parents=True)
    with pytest.raises(UserError, match="checkpoints/4 is damaged"):
        train(tmp_path)


def test_gradients_are_clipped_as_the_settings_say():
    def first_moment(clip_by):
        settings = Optimiser(clip=5.0, clip_by=clip_by)
        optimiser, params = make_optimiser(settings, 10), {"bias": np.zeros(2, np.float32)}
        state = optimiser.update({"bias": np.array([30, 4], np.float32)}, optimiser.init(params), params)[1]
        return 10 * optax.tree.get(state, "mu")["bias"]

    assert_close(first_moment("value"), np.array([5, 4]))
    assert_close(first_moment("norm"), 5 * np.array([30, 4]) / np.hypot(30, 4))
