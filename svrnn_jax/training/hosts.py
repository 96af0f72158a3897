"""Data parallelism: every device holds the whole model and a share of each batch's rows, and the hosts agree on the
rest. With one host, agreeing costs nothing."""

import hashlib
import math

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec


def is_leader() -> bool:
    """Say whether this is the one host that reads and writes the workdir. The others need not share its files."""
    return jax.process_index() == 0


def from_leader[Tree](tree: Tree) -> Tree:
    """Give every host the leader's copy of `tree`."""
    return multihost_utils.broadcast_one_to_all(jax.device_get(tree)) if jax.process_count() > 1 else tree


def on_any_host(flag: bool) -> bool:
    """Say whether any host has set `flag`. Every host must call this."""
    return bool(multihost_utils.process_allgather(np.array(flag)).any()) if jax.process_count() > 1 else flag


def same_on_all_hosts(text: str) -> bool:
    """Say whether every host has the same `text`. Every host must call this."""
    digest = np.frombuffer(hashlib.sha256(text.encode()).digest(), np.int32)
    return not on_any_host(bool((from_leader(digest) != digest).any()))


def local_rows(rows: int) -> range:
    """Give this host's share of a batch, which goes past `rows` if they do not divide evenly over the devices."""
    per_device = math.ceil(rows / jax.device_count())
    before = sum(device.process_index < jax.process_index() for device in jax.devices())
    return range(per_device * before, per_device * (before + jax.local_device_count()))


def shard[Tree](tree: Tree, partition: PartitionSpec) -> Tree:
    """Make global arrays from this host's part of each, on a mesh of all devices whose one axis is "rows"."""
    mesh = Mesh(np.array(sorted(jax.devices(), key=lambda device: device.process_index)), ("rows",))
    return jax.make_array_from_process_local_data(NamedSharding(mesh, partition), jax.device_get(tree))
