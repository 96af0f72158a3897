"""What several hosts have to agree on. With one host, none of this costs anything."""

import hashlib

import jax
import numpy as np
from jax.experimental import multihost_utils


def is_leader() -> bool:
    """Only this host reads and writes the workdir, so the others need not share a file system with it."""
    return jax.process_index() == 0


def from_leader[Tree](tree: Tree) -> Tree:
    return multihost_utils.broadcast_one_to_all(jax.device_get(tree)) if jax.process_count() > 1 else tree


def on_any_host(flag: bool) -> bool:
    return bool(multihost_utils.process_allgather(np.array(flag)).any()) if jax.process_count() > 1 else flag


def same_on_all_hosts(text: str) -> bool:
    digest = np.frombuffer(hashlib.sha256(text.encode()).digest(), np.int32)
    return not on_any_host(bool((from_leader(digest) != digest).any()))
