"""The skeletons that a Kinect tracks, in metres with y up: OpenNI's 15 joints, and the 20 of Microsoft's SDK."""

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

_SDK_LIMBS = (("shoulder", "elbow", "wrist", "hand"), ("hip", "knee", "ankle", "foot"))

SDK_SKELETON = Skeleton(
    joints=(
        *("hip_centre", "spine", "shoulder_centre", "head"),
        *(f"{side}_{joint}" for limb in _SDK_LIMBS for side in ("left", "right") for joint in limb),
    ),
    root=0,
    bones=tuple(({4: 2, 8: 2, 12: 0, 16: 0}.get(joint, joint - 1), joint) for joint in range(1, 20)),
    mirror_pairs=tuple((joint, joint + 4) for joint in (*range(4, 8), *range(12, 16))),
)

_MSR_LIMBS = ("elbow", "wrist", "hand", "knee", "ankle", "foot")
MSR_JOINTS = (
    *("left_shoulder", "right_shoulder", "neck", "spine", "left_hip", "right_hip", "hip_centre"),
    *(f"{side}_{part}" for part in _MSR_LIMBS for side in ("left", "right")),
    "head",
)
"""Those of the SDK, in MSR Action3D's order."""
