"""The training loop: batches in, checkpoints and curves out."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import numpy as np
from jax.sharding import PartitionSpec

from svrnn_jax.data.batching import Frame, Packing, Store, packed_batch
from svrnn_jax.errors import UserError
from svrnn_jax.model.initialise import initial_model
from svrnn_jax.model.parts import Model
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.trees import at, join
from svrnn_jax.training.checkpoints import latest_checkpoint, restore_tree, save_checkpoint
from svrnn_jax.training.hosts import from_leader, is_leader, local_rows, on_any_host, shard
from svrnn_jax.training.lockstep import Lockstep
from svrnn_jax.training.update import Stage, TrainState, initial_train_state, train_steps

type Progress = Callable[[int, float], None]
"""Called with the number of steps done and the latest loss. Raising `KeyboardInterrupt` in it saves and stops."""

_NORMALISATION_SAMPLE = Packing(rows=1, frames=4096, late_start=1.0, speed=0.0, window=64)
# Folds in several threads would each compile the same program. Under this lock the first does, and the rest reuse it.
_COMPILING = threading.Lock()


def train(
    spec: Spec,
    stage: Stage,
    store: Store,
    seed: int,
    folder: Path,
    progress: Progress,
    start: Model | None = None,
    lockstep: Lockstep | None = None,
) -> TrainState:
    """Train to the last step, from the checkpoint in `folder`, else from the weights that `start` has, else afresh.

    Args:
        store: The training recordings.
        seed: With the number of a step, it decides that step's batch and noise.
        folder: Where `checkpoints/` and `tensorboard/` are written.
        progress: Called after every `steps_per_dispatch` steps.
        start: A model whose weights and normalisation are taken over. Networks that it lacks start at random.
        lockstep: Shares each update with models that are being trained in other threads.
    """
    settings, checkpoints = stage.settings, folder / "checkpoints"
    init_key, key = jax.random.split(jax.random.key(seed))
    sample = packed_batch(store, _NORMALISATION_SAMPLE, np.random.default_rng(seed))
    with _COMPILING:
        model = initial_model(spec, init_key, at(sample, 0))
        state = initial_train_state(stage, Model(spec, model.params | start.params, start.scales) if start else model)
    if is_leader() and (latest := latest_checkpoint(checkpoints)):
        state = restore_tree(latest, state, "Delete it to train again from the start.")
    state = from_leader(state)
    done, rows = int(state.step), local_rows(settings.batch.rows)

    def batches_from(step: int) -> Frame:
        rngs = [np.random.default_rng([seed, 1, step + offset]) for offset in range(settings.steps_per_dispatch)]
        batches = join(np.stack, [packed_batch(store, settings.batch, rng, rows) for rng in rngs])
        return shard(batches, PartitionSpec(None, "rows"))

    if done == settings.steps:
        progress(done, float(np.asarray(state.curves.loss)[done - 1]))
        return state
    # Imported late, because it takes a second and prediction never needs it.
    from svrnn_jax.training.curves import curve_writer

    state, key = shard((state, jax.random.key_data(key)), PartitionSpec())
    key, batches = jax.random.wrap_key_data(key), batches_from(done)
    update = partial(lockstep.update, stage) if lockstep else _compile(stage, key, state, batches)
    with curve_writer(folder / "tensorboard", done + 1) as write_curves:
        while done < settings.steps:
            to_checkpoint = settings.checkpoint_steps - done % settings.checkpoint_steps
            count = min(settings.steps_per_dispatch, settings.steps - done, to_checkpoint)
            state, finite = update(key, state, batches, count)
            # Dispatch is asynchronous, so the next batches are read while the devices work.
            batches = batches_from(done + count)
            if not finite:
                raise _divergence_error(folder, done, count)
            done += count
            recent = stage.terms._make(np.asarray(curve)[done - count : done].mean() for curve in state.curves)
            write_curves(done, recent._asdict())
            stopping = on_any_host(_is_interrupted(progress, done, float(recent.loss)))
            if is_leader() and (stopping or count == to_checkpoint or done == settings.steps):
                save_checkpoint(checkpoints, done, state)
            if stopping:
                raise KeyboardInterrupt
    return state


def _compile(stage: Stage, key: jax.Array, state: TrainState, batches: Frame) -> Callable:
    with _COMPILING:
        return train_steps.lower(stage, key, state, batches, 0).compile()


def _is_interrupted(progress: Progress, done: int, loss: float) -> bool:
    try:
        progress(done, loss)
    except KeyboardInterrupt:
        return True
    return False


def _divergence_error(folder: Path, done: int, count: int) -> UserError:
    latest = latest_checkpoint(folder / "checkpoints")
    kept = f"The last good checkpoint is {latest}." if latest else "No checkpoint had been written yet."
    return UserError(
        f"{folder}: the loss stopped being finite between steps {done + 1} and {done + count}. {kept} "
        "Lower config.training.optimiser.learning_rate, and train in a new workdir."
    )
