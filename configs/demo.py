"""Synthetic two-person scenes: the whole experiment in a couple of minutes, with no data and no network.

svrnn demo
"""

from ml_collections import ConfigDict

from svrnn_jax.evaluation.settings import default_config, read_variants, type_config


def get_config(variants: str = "") -> ConfigDict:
    read_variants(variants, ())
    config = default_config()
    config.data.name = "synthetic"
    config.model.types.person = type_config(sees=("person",), features="body", likelihood="laplace")
    config.pipeline.passes.mirror = True
    config.training.steps = 1000
    return config
