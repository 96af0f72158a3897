"""PioneerActivity from RGB, depth and both, with the paper's blocks: a third trains, 20 times. It is unmeasured.

    python -m experiments.main --config=configs/pioneer.py

It reads `pioneer/rgb/<class>/` and `pioneer/depth/<class>/`, with matching names.
"""

from ml_collections import ConfigDict

from svrnn_jax.evaluation.settings import read_variants, video_config


def get_config(variants: str = "") -> ConfigDict:
    read_variants(variants, ())
    config = video_config()
    config.data.name = "pioneer"
    config.video.blocks.update(inner=(10, 16, 16), outer=(14, 20, 20), stride=(4, 4, 4))
    paper = {"accuracy": 0.9723, "accuracy_rgb": 0.968, "accuracy_depth": 0.9717}
    config.evaluation.published = {"paper": paper, "4DLSP": {"accuracy": 0.915}}
    return config
