"""Skeletons as SVG path data, one path a frame, for the page to animate without a script."""

import numpy as np
from jaxtyping import Float

from svrnn_jax.data.recording import Skeleton

WIDTH, HEIGHT, _MARGIN, _TITLE = 320, 280, 12, 24
Clip = Float[np.ndarray, "time entities joints axes"]


def sticks(skeleton: Skeleton, clips: list[Clip]) -> list[list[list[str]]]:
    """Paths by clip, entity and frame, seen from the front. All clips get the same view, so they can be compared."""
    vertical = ({0, 1, 2} - set(skeleton.ground)).pop() if skeleton.dimensions == 3 else 1
    views = np.array(clips)[..., [skeleton.ground[0], vertical]] * [1, -1]
    low, high = views.reshape(-1, 2).min(axis=0), views.reshape(-1, 2).max(axis=0)
    size = np.array([WIDTH, HEIGHT - _TITLE])
    scale = np.min((size - 2 * _MARGIN) / np.maximum(high - low, 1e-9))
    pixels = np.rint((views - (low + high) / 2) * scale + size / 2 + [0, _TITLE]).astype(int)
    return [[[_path(skeleton, pose) for pose in entity] for entity in clip.swapaxes(0, 1)] for clip in pixels]


def _path(skeleton: Skeleton, pose: np.ndarray) -> str:
    path = "".join("M{} {}L{} {}".format(*pose[start], *pose[end]) for start, end in skeleton.bones)
    if "head" in skeleton.joints:
        x, y = pose[skeleton.joints.index("head")]
        path += f"M{x - 6} {y}a6 6 0 1 0 12 0a6 6 0 1 0 -12 0"
    return path
