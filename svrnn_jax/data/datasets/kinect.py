"""The 15-joint skeleton that OpenNI tracks with a Kinect, in metres with y up."""

from svrnn_jax.data.recording import Skeleton

_ARM, _LEG = ("shoulder", "elbow", "hand"), ("hip", "knee", "foot")

SKELETON = Skeleton(
    joints=(
        *("head", "neck", "torso"),
        *(f"{side}_{joint}" for limb in (_ARM, _LEG) for side in ("left", "right") for joint in limb),
    ),
    root=2,
    bones=(
        *((1, 0), (2, 1)),
        *((1, 3), (3, 4), (4, 5), (1, 6), (6, 7), (7, 8)),
        *((2, 9), (9, 10), (10, 11), (2, 12), (12, 13), (13, 14)),
    ),
    mirror_pairs=((3, 6), (4, 7), (5, 8), (9, 12), (10, 13), (11, 14)),
)
SIZE = len(SKELETON.joints) * SKELETON.dimensions
