"""Skeletons as SVG path data, one path a frame, for the page to animate without a script."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Float

from svrnn_jax.data.recording import Skeleton
from svrnn_jax.report.blocks import Animation, Scene

WIDTH, HEIGHT, _MARGIN, _TITLE_HEIGHT = 320, 280, 12, 24
"""The layout of a scene, in pixels."""
GIVEN = "#9aa3ab"
"""The grey of whatever the model was given."""
_REAL, _GENERATED = ("#1b7f4b", "#5fae3a"), ("#1f6fb2", "#7a5cc9")
_ENTITIES = ("#1f6fb2", "#d9730d", "#1b7f4b", "#c0392b", "#7a5cc9", "#8c564b")
_SLOW_MOTION, _FINAL_PAUSE_SECONDS = 2, 1 / 3
type Clip = Float[np.ndarray, "time entities joints axes"]


def animate(
    skeleton: Skeleton, motions: Mapping[str, Clip], caption: str, fps: float, seen: int, given: int | None = None
) -> Animation:
    """Animate real and generated motions side by side, at half speed.

    Args:
        skeleton: The joints and bones to draw.
        motions: Clips of one shape, by title. The one titled "truth" is green, and the others are blue.
        caption: The text under the animation.
        fps: The clips' frames a second.
        seen: The number of frames at the start that the model was given. They are grey.
        given: The entity that stays grey in the motion titled "one given".
    """
    count = len(next(iter(motions.values())))
    frames = np.minimum(np.arange(count + round(_FINAL_PAUSE_SECONDS * fps)), count - 1)
    scenes = []
    for title, paths in zip(motions, _draw(skeleton, [clip[frames] for clip in motions.values()]), strict=True):
        palette = _REAL if title == "truth" else _GENERATED
        colours = [GIVEN if (title, slot) == ("one given", given) else palette[slot % 2] for slot in range(len(paths))]
        scenes.append(Scene(title, paths, colours))
    return Animation(scenes, caption, round(_SLOW_MOTION * len(frames) / fps, 3), round(seen / len(frames), 4))


def play(skeleton: Skeleton, clip: Clip, caption: str, seconds: float) -> Animation:
    """Animate one clip over this many `seconds`, with a colour for each entity."""
    [paths] = _draw(skeleton, [clip])
    colours = [_ENTITIES[slot % len(_ENTITIES)] for slot in range(len(paths))]
    return Animation([Scene("", paths, colours)], caption, round(seconds, 3), 0)


def _draw(skeleton: Skeleton, clips: list[Clip]) -> list[list[list[str]]]:
    """Draw paths by clip, entity and frame, from the front. All clips get the same view, so they can be compared."""
    vertical = ({0, 1, 2} - set(skeleton.ground)).pop() if skeleton.dimensions == 3 else 1
    views = np.array(clips)[..., [skeleton.ground[0], vertical]] * [1, -1]
    low, high = np.nanmin(views.reshape(-1, 2), axis=0), np.nanmax(views.reshape(-1, 2), axis=0)
    size = np.array([WIDTH, HEIGHT - _TITLE_HEIGHT])
    scale = np.min((size - 2 * _MARGIN) / np.maximum(high - low, 1e-9))
    positions = (views - (low + high) / 2) * scale + size / 2 + [0, _TITLE_HEIGHT]
    pixels = np.nan_to_num(np.rint(positions), nan=-1).astype(int)
    return [[[_path(skeleton, pose) for pose in entity] for entity in clip.swapaxes(0, 1)] for clip in pixels]


def _path(skeleton: Skeleton, pose: np.ndarray) -> str:
    """Draw one pose, given in pixels. A missing joint is at -1, and a joint with no bone to draw is a dot."""
    seen = set(np.flatnonzero(pose[:, 0] >= 0).tolist())
    bones = [bone for bone in skeleton.bones if seen.issuperset(bone)]
    bones += [(joint, joint) for joint in sorted(seen.difference(*bones))]
    path = "".join("M{} {}L{} {}".format(*pose[start], *pose[end]) for start, end in bones)
    if "head" in skeleton.joints and skeleton.joints.index("head") in seen:
        x, y = pose[skeleton.joints.index("head")]
        path += f"M{x - 6} {y}a6 6 0 1 0 12 0a6 6 0 1 0 -12 0"
    return path or "M0 0"
