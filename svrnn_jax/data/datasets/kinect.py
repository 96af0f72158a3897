"""The skeletons that a Kinect tracks, in metres with y up."""

from svrnn_jax.data.recording import Skeleton


def _sides(*joints: str) -> list[str]:
    """Name these joints on the left, and then on the right."""
    return [f"{side}_{joint}" for side in ("left", "right") for joint in joints]


def _bones(*parents: int | None) -> tuple[tuple[int, int], ...]:
    """Join each joint to its parent. The root's is None."""
    return tuple((parent, joint) for joint, parent in enumerate(parents) if parent is not None)


SKELETON = Skeleton(
    joints=("head", "neck", "torso", *_sides("shoulder", "elbow", "hand"), *_sides("hip", "knee", "foot")),
    root=2,
    bones=_bones(1, 2, None, 1, 3, 4, 1, 6, 7, 2, 9, 10, 2, 12, 13),
    mirror_pairs=((3, 6), (4, 7), (5, 8), (9, 12), (10, 13), (11, 14)),
)
"""OpenNI's 15 joints."""
SIZE = len(SKELETON.joints) * SKELETON.dimensions

_SDK_LIMBS = _sides("shoulder", "elbow", "wrist", "hand") + _sides("hip", "knee", "ankle", "foot")
SDK_SKELETON = Skeleton(
    joints=("hip_centre", "spine", "shoulder_centre", "head", *_SDK_LIMBS),
    root=0,
    bones=_bones(None, 0, 1, 2, 2, 4, 5, 6, 2, 8, 9, 10, 0, 12, 13, 14, 0, 16, 17, 18),
    mirror_pairs=((4, 8), (5, 9), (6, 10), (7, 11), (12, 16), (13, 17), (14, 18), (15, 19)),
)
"""The 20 joints of Microsoft's SDK."""

_MSR_LIMBS = [joint for part in ("elbow", "wrist", "hand", "knee", "ankle", "foot") for joint in _sides(part)]
MSR_JOINTS = (*_sides("shoulder"), "neck", "spine", *_sides("hip"), "hip_centre", *_MSR_LIMBS, "head")
"""The SDK's joints, in MSR Action3D's order."""
