"""Data parallelism: every device holds the whole model, and a share of each batch's rows."""

from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec


class Shardings(NamedTuple):
    replicated: NamedSharding
    batches: NamedSharding
    """For arrays of steps × rows × anything."""


def all_devices() -> Shardings:
    mesh = Mesh(np.array(sorted(jax.devices(), key=lambda device: device.process_index)), ("rows",))
    return Shardings(NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec(None, "rows")))


def own_rows(rows: int) -> range:
    """This host's share of a batch, which goes past `rows` if they do not divide evenly over the devices."""
    each = -(-rows // jax.device_count())
    before = sum(device.process_index < jax.process_index() for device in jax.devices())
    return range(each * before, each * (before + jax.local_device_count()))


def spread[Tree](tree: Tree, sharding: NamedSharding) -> Tree:
    """From this host's part of each array."""
    return jax.make_array_from_process_local_data(sharding, jax.device_get(tree))
