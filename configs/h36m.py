"""Human3.6M: forecast the joint angles of subject 5. Bring your own copy, as DIR/h36m/h3.6m/dataset/S1/walking_1.txt.

    python -m experiments.main --config=configs/h36m.py         the recipe of CMU motion capture: 25 frames from 50
    python -m experiments.main --config=configs/h36m.py:paper   the paper's set-up: ten frames from six

Neither has been run on the real data, so nothing here is tuned to it.
"""

from ml_collections import ConfigDict

from svrnn_jax.evaluation.metrics import angle_error_name
from svrnn_jax.evaluation.mocap import mocap_config

# The SVRNN's columns of the paper's Table 6, at frames 2, 4, 8 and 10.
TABLE_6 = {
    "walking": (0.43, 0.57, 0.76, 0.87),
    "eating": (0.36, 0.42, 0.65, 0.81),
    "smoking": (0.36, 0.57, 0.97, 0.98),
    "discussion": (0.52, 0.81, 1.03, 1.09),
    "directions": (0.59, 0.79, 0.86, 0.95),
    "greeting": (0.77, 1.08, 1.47, 1.62),
    "phoning": (0.71, 1.22, 1.58, 1.70),
    "posing": (0.46, 0.69, 1.30, 1.58),
    "purchases": (0.81, 1.01, 1.26, 1.33),
    "sitting": (0.55, 0.81, 1.15, 1.29),
    "sittingdown": (0.51, 0.86, 1.23, 1.36),
    "takingphoto": (0.36, 0.63, 0.91, 1.03),
    "waiting": (0.45, 0.72, 1.19, 1.39),
    "walkingdog": (0.72, 0.96, 1.27, 1.44),
    "walkingtogether": (0.43, 0.67, 0.84, 0.91),
}


def get_config(variants: str = "") -> ConfigDict:
    config = mocap_config("h36m", variants)
    paper = {
        angle_error_name(action, frame): error
        for action, row in TABLE_6.items()
        for frame, error in zip((2, 4, 8, 10), row, strict=True)
    }
    config.evaluation.update(margins=(16, 150), published={"paper": paper})
    return config
