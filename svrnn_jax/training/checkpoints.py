"""Pytrees on disk with Orbax, and a folder that keeps a run's latest checkpoint."""

import shutil
import threading
from pathlib import Path
from typing import TypeVar

import jax
import orbax.checkpoint as ocp

from svrnn_jax.errors import UserError

Tree = TypeVar("Tree")

# Orbax coordinates a save through state that the whole process shares, so saves from two threads corrupt each other.
_ONE_AT_A_TIME = threading.Lock()


def save_tree(path: Path, tree: object) -> None:
    """`path` appears only once it is whole."""
    with _ONE_AT_A_TIME, ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(path.resolve(), tree)


def restore_tree(path: Path, like: Tree, sharding: jax.sharding.Sharding, remedy: str) -> Tree:
    """Read arrays shaped like `like` onto the given devices, however many wrote them."""
    target = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding), like)
    try:
        with _ONE_AT_A_TIME, ocp.StandardCheckpointer() as checkpointer:
            return checkpointer.restore(path.resolve(), target)
    except Exception as error:  # Orbax wraps what TensorStore raises in a bare Exception.
        raise UserError(f"{path} is damaged, or does not fit this model. {remedy}") from error


def latest_checkpoint(folder: Path) -> Path | None:
    whole = [path for path in folder.glob("*") if path.name.isdigit()]
    return max(whole, key=lambda path: int(path.name), default=None)


def save_checkpoint(folder: Path, step: int, tree: object) -> None:
    """Write the new checkpoint before removing the older ones, and any that a crash left half written."""
    path = folder / str(step)
    if not path.exists():
        save_tree(path, tree)
    for other in set(folder.iterdir()) - {path}:
        shutil.rmtree(other)
