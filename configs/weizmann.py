"""Weizmann from colour video, leaving one person out. Every fold learns its own filters.

    python -m experiments.main --config=configs/weizmann.py

docs/results.md has the figures and times to expect.
"""

from ml_collections import ConfigDict

from svrnn_jax.evaluation.settings import read_variants, video_config


def get_config(variants: str = "") -> ConfigDict:
    read_variants(variants, ())
    config = video_config()
    config.data.name = "weizmann"
    return config
