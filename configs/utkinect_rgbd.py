"""UTKinect-Action3D from RGB, depth and both, leaving one clip out, with the paper's blocks. It is unmeasured.

    python -m experiments.main --config=configs/utkinect_rgbd.py

Each of the 199 folds learns its own filters. `--config.evaluation.folds=1,2,3` runs some.
"""

from ml_collections import ConfigDict

from svrnn_jax.evaluation.settings import read_variants, video_config


def get_config(variants: str = "") -> ConfigDict:
    read_variants(variants, ())
    config = video_config()
    config.data.name = "utkinect_rgbd"
    config.video.blocks.update(inner=(6, 16, 16), outer=(8, 20, 20), stride=(2, 4, 4))
    paper = {"accuracy": 0.938, "accuracy_rgb": 0.9255, "accuracy_depth": 0.936}
    config.evaluation.published = {"paper": paper, "HOJ3D": {"accuracy_depth": 0.9095}}
    return config
