"""CMU motion capture: forecast 25 frames of joint angles from 50.

    python -m experiments.main --config=configs/cmu_mocap.py         the recipe
    python -m experiments.main --config=configs/cmu_mocap.py:paper   the set-up that the paper uses on Human3.6M

docs/results.md has the figures and times to expect.
"""

from ml_collections import ConfigDict

from svrnn_jax.evaluation.mocap import mocap_config


def get_config(variants: str = "") -> ConfigDict:
    config = mocap_config("cmu_mocap", variants)
    config.evaluation.margins = (0, 75)
    return config
