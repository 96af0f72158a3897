"""Infer a skeleton's root, bones, vertical axis and usual pose from a sample of poses."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from jaxtyping import Float

from svrnn_jax.data import names
from svrnn_jax.data.missing import nanmean, nanmedian
from svrnn_jax.data.recording import Skeleton, Up

Poses = Float[np.ndarray, "poses joints axes"]
"""Joint positions in any unit, with NaN for a missing joint."""

_TOP, _BOTTOM = "head|neck|nose|snout|shoulder|spine", "foot|ankle|heel|toe|.*paw|hoof|knee|hip|pelvis"
"""Patterns for the names of the joints at the top and at the bottom of a body."""
_STEADY = 0.7
"""The least mean of a unit vector that counts as keeping its direction."""
_COMPARED_JOINTS = 64
"""Where names do not help, all pairs among at most this many joints are compared."""


def radius(poses: Poses) -> float:
    """Measure a body's size: the median root mean square distance of its joints from their centre."""
    radii = np.sqrt(nanmean(np.square(poses - nanmean(poses, 1)[:, None]).sum(axis=-1), 1))
    return nanmedian(radii[radii > 0])


def find_up(joints: Sequence[str], poses: Poses) -> Up:
    """Find the axis along which the head stays above the feet or, failing names, some joint stays beyond another."""
    seen = np.isfinite(poses[..., 0]).any(axis=0)
    top = [joint for joint in names.matching(joints, _TOP) if seen[joint]]
    bottom = [joint for joint in names.matching(joints, _BOTTOM) if seen[joint]]
    if top and bottom:
        spans = (nanmean(poses[:, top], 1) - nanmean(poses[:, bottom], 1))[:, None]
    else:
        compared = poses[:, :: math.ceil(len(joints) / _COMPARED_JOINTS)]
        first, second = np.triu_indices(compared.shape[1], 1)
        spans = compared[:, first] - compared[:, second]
    lengths = np.linalg.norm(spans, axis=-1, keepdims=True)
    directions = np.nan_to_num(nanmean(spans / np.where(lengths > 0, lengths, np.nan), 0))
    if is_picture := poses.shape[-1] == 2:
        # Pictures are upright, so a body that lies along x is a quadruped from the side, or was seen from above.
        directions[:, 0] = 0
        if not (np.abs(directions) > _STEADY).any():
            return "none"
    scores = np.abs(directions) ** 3 * np.nan_to_num(nanmean(lengths, 0))
    if not scores.any():
        return "y"
    span, axis = np.unravel_index(scores.argmax(), scores.shape)
    downward = directions[span, axis] < 0 if top and bottom else is_picture
    return cast(Up, f"-{'xyz'[axis]}" if downward else "xyz"[axis])


def upright(up: Up, axes: int) -> Float[np.ndarray, "axes axes"]:
    """Make the matrix for which `points @ matrix` has y up. It is a rotation, so left stays left."""
    if up == "none":
        return np.eye(axes)
    vertical = np.eye(axes)["xyz".index(up[-1])] * (-1 if up[0] == "-" else 1)
    if axes == 2:
        return np.array([[vertical[1], -vertical[0]], vertical]).T
    horizontal = np.eye(3)[1 if up[-1] == "x" else 0]
    return np.array([horizontal, vertical, np.cross(horizontal, vertical)]).T


def fit_skeleton(joints: Sequence[str], poses: Poses, bones: Sequence[tuple[int, int]]) -> Skeleton:
    """Infer a skeleton. Its root is a joint that is often seen, and is named like a root or else is the most central.

    Args:
        joints: The joints' names.
        poses: A sample of poses, with y up.
        bones: Pairs of joint indices. If there are none, they are the tree of the shortest and steadiest distances.
    """
    # Imported late, because prediction never needs it.
    from scipy.sparse.csgraph import minimum_spanning_tree

    mean_distance, deviation = np.zeros((2, len(joints), len(joints)))
    for joint in range(len(joints)):
        distances = np.linalg.norm(poses - poses[:, joint, None], axis=-1)
        mean_distance[joint] = nanmean(distances, 0)
        deviation[joint] = nanmean(np.abs(distances - mean_distance[joint]), 0)
    seen_share = np.isfinite(poses[..., 0]).mean(axis=0)
    often_seen = np.flatnonzero(seen_share >= 0.8 * seen_share.max()).tolist()
    central = min(often_seen, key=lambda joint: float(np.nan_to_num(nanmean(mean_distance[joint]))))
    root = next((joint for joint in names.named_roots(joints) if joint in often_seen), central)
    if not bones:
        costs = np.triu(np.nan_to_num(deviation + 0.2 * mean_distance + 1e-6), 1)
        bones = [(int(start), int(end)) for start, end in np.transpose(minimum_spanning_tree(costs).nonzero())]
    bones = tuple(bone for bone in bones if mean_distance[bone] > 1e-4)
    ground = (0, 2) if poses.shape[-1] == 3 else (0, 1)
    rest = tuple(map(tuple, _usual_pose(poses, ground).round(4).tolist()))
    lengths = tuple(round(float(mean_distance[bone]), 5) for bone in bones)
    return Skeleton(tuple(joints), root, bones, names.mirror_pairs(joints), poses.shape[-1], ground, rest, lengths)


def is_symmetric(skeleton: Skeleton) -> bool:
    """Tell whether a mirror image is a pose of the same body: its sides are named in pairs, or it is one line."""
    if skeleton.mirror_pairs or any(names.parse(joint).side for joint in skeleton.joints):
        return bool(skeleton.mirror_pairs)
    extents = np.linalg.svd(np.array(skeleton.rest), compute_uv=False)
    return len(extents) < 2 or bool(extents[1] <= 0.15 * extents[0])


def _usual_pose(poses: Poses, ground: tuple[int, int]) -> Float[np.ndarray, "joints axes"]:
    """Average the poses, turned to one heading, and put the result's longest side along the second ground axis.

    Positions on the ground are complex numbers here, so that a turn is a product.
    """
    centred = poses - nanmean(poses, 1)[:, None]
    plane = centred[..., ground[0]] + 1j * centred[..., ground[1]]
    usual = np.nan_to_num(plane[np.isfinite(plane).sum(axis=1).argmax()])
    for _ in range(5):
        turned = plane * np.exp(-1j * np.angle(np.nansum(plane * usual.conj(), axis=1, keepdims=True)))
        usual = np.nan_to_num(nanmean(turned, 0))
    usual *= 1j * np.exp(-0.5j * np.angle(np.sum(usual**2)))
    rest = np.nan_to_num(nanmean(centred, 0))
    rest[:, ground[0]], rest[:, ground[1]] = usual.real, usual.imag
    return rest
