"""Adds a data set, a likelihood and a GRU cell, and is a config that uses all three. See docs/extending.md."""

from pathlib import Path
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from svrnn_jax.data.datasets import DATASETS, Data
from svrnn_jax.data.recording import Dataset, EntityType, Level, Recording, Schema, Skeleton
from svrnn_jax.distributions import LIKELIHOODS, Likelihood, mean_and_scale
from svrnn_jax.evaluation.settings import default_config, type_config
from svrnn_jax.model.networks import CELLS, Carry, Cell


class GRU(Cell):
    gates: ClassVar[int] = 3
    carries: ClassVar[int] = 1

    @nn.compact
    def __call__(self, carry: Carry, drive: jax.Array) -> Carry:
        [output] = carry
        outer, inner = jnp.split(drive, 3, -1), jnp.split(nn.Dense(3 * self.width)(output), 3, -1)
        reset, keep = nn.sigmoid(outer[0] + inner[0]), nn.sigmoid(outer[1] + inner[1])
        return (keep * output + (1 - keep) * jnp.tanh(outer[2] + reset * inner[2]),)


def student_log_prob(outputs: jax.Array, value: jax.Array) -> jax.Array:
    """Heavy tails, with three degrees of freedom."""
    return jax.scipy.stats.t.logpdf(value, 3, *mean_and_scale(outputs))


def arms(settings: Data, data_dir: Path | None) -> Dataset:
    """Synthetic clips of an arm that rises, falls or waves. Your own would read its files from `data_dir`."""
    rng, time, recordings = np.random.default_rng(0), np.linspace(0, 1, 24), []
    motions = {"rise": time, "fall": -time, "wave": 0.4 * np.sin(12 * time)}
    for index in range(90):
        label = index % len(motions)
        angle = rng.uniform(-0.5, 0.5) + rng.uniform(0.7, 1.3) * list(motions.values())[label]
        points = np.array([0, 0.3, 0.6])[:, None] * np.stack([np.cos(angle), np.sin(angle)], -1)[:, None]
        values = (points + rng.normal(0, 0.005, points.shape)).reshape(len(time), 1, -1).astype(np.float32)
        labels, subjects = {"action": np.full((len(time), 1), label)}, (f"synthetic_{index // 15}",)
        recordings.append(
            Recording(f"synthetic_{index}", np.arange(len(time)), {"arm": values}, {"arm": ("0",)}, labels, subjects)
        )
    skeleton = Skeleton(("shoulder", "elbow", "hand"), root=0, bones=((0, 1), (1, 2)), dimensions=2, ground=(0, 1))
    schema = Schema((EntityType("arm", 6, skeleton),), (Level("action", tuple(motions)),), fps=15)
    folds = [frozenset(one.name for one in recordings[60:])]
    return Dataset("Synthetic arms", "generated", schema, recordings, folds, ("These clips are synthetic.",))


CELLS["gru"] = GRU
LIKELIHOODS["student"] = Likelihood(2, student_log_prob, lambda outputs: mean_and_scale(outputs).mean)
DATASETS["arms"] = arms


def get_config(variants: str = "") -> ConfigDict:
    config = default_config()
    config.data.name = "arms"
    config.model.update(cell="gru", encoder_layers=(32,), mixing_layers=(), cell_layers=(32,), decoder_layers=(32,))
    config.model.types.arm = type_config(likelihood="student")
    config.training.steps = 200
    config.training.augmentation.update(mirror=0.0, turn=0.1, offset=0.005)
    return config
