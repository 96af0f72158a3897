"""Pytrees on disk with Orbax, and a folder that keeps a run's latest checkpoint.

They go through the host's memory, so they are the same however many devices wrote them or read them.
"""

import shutil
import threading
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from svrnn_jax.errors import UserError
from svrnn_jax.storage import unwritable

# Orbax coordinates a save through state that the whole process shares, so saves from two threads corrupt each other.
_ONE_AT_A_TIME = threading.Lock()
_METADATA_BYTES = 2**20
"""More than Orbax needs beside the arrays."""


def save_tree(path: Path, tree: object) -> None:
    """Write a pytree of arrays as the folder `path`, which appears only once it is whole."""
    arrays = jax.tree.map(np.asarray, tree)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Checked first, because TensorStore may print a traceback of its own when a write fails.
    if shutil.disk_usage(path.parent).free < _METADATA_BYTES + sum(leaf.nbytes for leaf in jax.tree.leaves(arrays)):
        raise unwritable(path, "the disk is full")
    try:
        with _ONE_AT_A_TIME, _checkpointer() as checkpointer:
            checkpointer.save(path.resolve(), args=ocp.args.StandardSave(arrays))
    except Exception as error:  # Orbax wraps what TensorStore raises in a bare Exception.
        raise unwritable(path, getattr(error, "strerror", None) or "writing failed") from error


def restore_tree[Tree](path: Path, like: Tree, remedy: str) -> Tree:
    """Read the pytree at `path`, as NumPy arrays.

    Args:
        like: A tree with the expected structure, shapes and types. Its values are not used.
        remedy: The sentence that ends the `UserError` if the folder is damaged or does not match `like`.
    """
    target = jax.tree.map(lambda leaf: np.broadcast_to(np.zeros((), leaf.dtype), leaf.shape), like)
    try:
        with _ONE_AT_A_TIME, _checkpointer() as checkpointer:
            restored = checkpointer.restore(path.resolve(), args=ocp.args.StandardRestore(target))
        if jax.tree.map(np.shape, jax.tree.leaves(restored)) != jax.tree.map(np.shape, jax.tree.leaves(target)):
            raise ValueError("The shapes differ.")
    except Exception as error:
        raise UserError(f"{path} is damaged, or does not fit this model. {remedy}") from error
    return restored


# Orbax's CheckpointManager would replace only the next two functions, and cannot restore the checkpoints of released
# versions: it keeps the arrays in STEP/default/, and refuses those that lie in STEP/ itself.
def latest_checkpoint(folder: Path) -> Path | None:
    """Find the whole checkpoint of the highest step in `folder`, if there is any."""
    whole = [path for path in folder.glob("*") if path.name.isdigit()]
    return max(whole, key=lambda path: int(path.name), default=None)


def save_checkpoint(folder: Path, step: int, tree: object) -> None:
    """Write the checkpoint of `step`, and then remove the older ones and any that a crash left half written."""
    path = folder / str(step)
    if not path.exists():
        save_tree(path, tree)
    for other in set(folder.iterdir()) - {path}:
        if other.is_dir() and other.name[0].isdigit():
            shutil.rmtree(other)


def _checkpointer() -> Any:
    """Make a checkpointer that waits for no other host."""
    alone = ocp.options.MultiprocessingOptions(jax.process_index(), active_processes={jax.process_index()})
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
