"""Data parallelism: every device holds the whole model, and a share of each batch's rows."""

from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from svrnn_jax.data.batching import Frame


class Shardings(NamedTuple):
    replicated: NamedSharding
    batches: NamedSharding
    """For arrays of steps × rows × anything."""


def all_devices() -> Shardings:
    mesh = Mesh(np.array(jax.devices()), ("rows",))
    return Shardings(NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec(None, "rows")))


def shard_batches(batches: Frame, sharding: NamedSharding) -> Frame:
    """Spread the rows over the devices, adding rows of padding if they do not divide evenly."""
    extra = -batches.first.shape[1] % sharding.num_devices
    padded = jax.tree.map(lambda leaf: np.pad(leaf, [(0, extra * (axis == 1)) for axis in range(leaf.ndim)]), batches)
    return jax.device_put(padded, sharding)
