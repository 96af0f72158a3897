"""A skeleton's root, bones, vertical and usual pose, worked out from a sample of poses."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from svrnn_jax.data import names
from svrnn_jax.data.missing import nanmean, nanmedian
from svrnn_jax.data.recording import Skeleton, Up

Poses = Float[np.ndarray, "poses joints axes"]

_TOP, _BOTTOM = "head|neck|nose|snout|shoulder|spine", "foot|ankle|heel|toe|.*paw|hoof|knee|hip|pelvis"
_STEADY = 0.7
"""The least mean of a unit vector that counts as keeping its direction."""
_COMPARED_JOINTS = 64


def radius(poses: Poses) -> float:
    """A body's size: the usual root mean square distance of its joints from their centre."""
    radii = np.sqrt(nanmean(np.square(poses - nanmean(poses, 1)[:, None]).sum(axis=-1), 1))
    return nanmedian(radii[radii > 0])


def find_up(joints: Sequence[str], poses: Poses) -> Up:
    """The axis along which the head stays above the feet or, failing names, some joint stays beyond another."""
    seen = np.isfinite(poses[..., 0]).any(axis=0)
    top, bottom = ([joint for joint in names.matching(joints, part) if seen[joint]] for part in (_TOP, _BOTTOM))
    axes = poses.shape[-1]
    if top and bottom:
        spans = (nanmean(poses[:, top], 1) - nanmean(poses[:, bottom], 1))[:, None]
    else:
        some = poses[:, :: -(-len(joints) // _COMPARED_JOINTS)]
        first, second = np.triu_indices(some.shape[1], 1)
        spans = some[:, first] - some[:, second]
    lengths = np.linalg.norm(spans, axis=-1, keepdims=True)
    steadiness = np.nan_to_num(nanmean(spans / np.where(lengths > 0, lengths, np.nan), 0))
    if axes == 2:
        # Pictures are upright, so a body that lies along x is a quadruped from the side, or was seen from above.
        steadiness[:, 0] = 0
        if not (np.abs(steadiness) > _STEADY).any():
            return "none"
    reach = np.abs(steadiness) ** 3 * np.nan_to_num(nanmean(lengths, 0))
    if not reach.any():
        return "y"
    pair, axis = np.unravel_index(reach.argmax(), reach.shape)
    downward = steadiness[pair, axis] < 0 if top and bottom else axes == 2
    return (("x", "y", "z"), ("-x", "-y", "-z"))[int(downward)][axis]  # type: ignore[return-value]


def upright(up: Up, axes: int) -> Float[np.ndarray, "axes axes"]:
    """`points @ upright(...)` has y up. It is a rotation, so left stays left."""
    if up == "none":
        return np.eye(axes)
    vertical = np.eye(axes)["xyz".index(up[-1])] * (-1 if up[0] == "-" else 1)
    if axes == 2:
        return np.array([[vertical[1], -vertical[0]], vertical]).T
    first = np.eye(3)[int(up[-1] == "x")]
    return np.array([first, vertical, np.cross(first, vertical)]).T


def fit_skeleton(joints: Sequence[str], poses: Poses, bones: Sequence[tuple[int, int]]) -> Skeleton:
    """From upright poses. Bones that are not given are the tree of the shortest and steadiest distances."""
    # Imported late, because prediction never needs it.
    from scipy.sparse.csgraph import minimum_spanning_tree

    apart, spread = np.zeros((2, len(joints), len(joints)))
    for joint in range(len(joints)):
        distances = np.linalg.norm(poses - poses[:, joint, None], axis=-1)
        apart[joint] = nanmean(distances, 0)
        spread[joint] = nanmean(np.abs(distances - apart[joint]), 0)
    share = np.isfinite(poses[..., 0]).mean(axis=0)
    often = np.flatnonzero(share >= 0.8 * share.max()).tolist()
    central = min(often, key=lambda joint: float(np.nan_to_num(nanmean(apart[joint]))))
    root = next((joint for joint in names.named_roots(joints) if joint in often), central)
    if not bones:
        costs = np.triu(np.nan_to_num(spread + 0.2 * apart + 1e-6), 1)
        bones = [(int(start), int(end)) for start, end in np.transpose(minimum_spanning_tree(costs).nonzero())]
    bones = [bone for bone in bones if apart[bone] > 1e-4]
    ground = (0, 2) if poses.shape[-1] == 3 else (0, 1)
    rest = _usual_pose(poses, ground)
    return Skeleton(
        tuple(joints),
        root,
        tuple(bones),
        names.mirror_pairs(joints),
        poses.shape[-1],
        ground,
        tuple(map(tuple, rest.round(4).tolist())),
        tuple(round(float(apart[bone]), 5) for bone in bones),
    )


def is_symmetric(skeleton: Skeleton) -> bool:
    """Whether a mirror image is a pose of the same body: its sides have names, or it is one line, as a spine is."""
    if skeleton.mirror_pairs or any(names.parse(joint).side for joint in skeleton.joints):
        return bool(skeleton.mirror_pairs)
    extents = np.linalg.svd(np.array(skeleton.rest), compute_uv=False)
    return len(extents) < 2 or bool(extents[1] <= 0.15 * extents[0])


def _usual_pose(poses: Poses, ground: tuple[int, int]) -> Float[np.ndarray, "joints axes"]:
    """The mean pose once all have been turned to one heading, with its longest side along the second ground axis."""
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
