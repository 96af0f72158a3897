"""Motion capture as joint angles: a row is the root's position, then an exponential map for each joint."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

STILL = 1e-4
"""A column with a smaller standard deviation counts as constant."""


class Tree(NamedTuple):
    """Each joint's parent, which comes before it, and its offset from that parent at rest. y is up."""

    parents: tuple[int, ...]
    offsets: tuple[tuple[float, float, float], ...]


class Rig(NamedTuple):
    """How a recording's values, which leave out the columns that never move, stand for whole rows."""

    columns: Int[np.ndarray, "size"]
    rest: Float[np.ndarray, "row"]
    """The value of each column that is left out."""
    tree: Tree | None

    def rows(self, values: Float[np.ndarray, "*time size"]) -> Float[np.ndarray, "*time row"]:
        rows = np.tile(self.rest, (*values.shape[:-1], 1))
        rows[..., self.columns] = values
        return rows


def rotations(rows: Float[np.ndarray, "*time row"]) -> Float[np.ndarray, "*time joints 3 3"]:
    # Imported late, because every command loads this module and few turn a joint.
    from scipy.spatial.transform import Rotation

    maps = rows[..., 3:].reshape(-1, 3).astype(float)
    return Rotation.from_rotvec(maps).as_matrix().reshape(*rows.shape[:-1], -1, 3, 3)


def euler_angles(rows: Float[np.ndarray, "*time row"]) -> Float[np.ndarray, "*time angles"]:
    """Of every joint but the root, in the convention of the standard angle error."""
    r = rotations(rows)[..., 1:, :, :]
    angles = [
        np.arctan2(r[..., 1, 2], r[..., 2, 2]),
        -np.arcsin(r[..., 0, 2].clip(-1, 1)),
        np.arctan2(r[..., 0, 1], r[..., 0, 0]),
    ]
    return np.stack(angles, axis=-1).reshape(*rows.shape[:-1], -1)


def forward_kinematics(tree: Tree, rows: Float[np.ndarray, "time row"]) -> Float[np.ndarray, "time joints 3"]:
    """Joint positions, with the root at the origin."""
    turns = rotations(rows)
    positions = np.zeros(turns.shape[:-1])
    for joint, (parent, offset) in enumerate(zip(*tree, strict=True)):
        if parent >= 0:
            positions[:, joint] = np.array(offset) @ turns[:, parent] + positions[:, parent]
            turns[:, joint] = turns[:, joint] @ turns[:, parent]
    return positions


def mirror_map(columns: np.ndarray, joints: int, pairs: Sequence[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    """`EntityType.mirror` for these columns of a row: x is flipped, and the paired joints change places."""
    source = np.arange(3 + 3 * joints).reshape(-1, 3)
    for left, right in 1 + np.array(pairs):
        source[[left, right]] = source[[right, left]]
    signs = [-1, 1, 1] + [1, -1, -1] * joints
    place = {column: index for index, column in enumerate(columns)}
    return tuple(
        (place[source.flat[column]], signs[column]) if source.flat[column] in place else (index, 1)
        for column, index in place.items()
    )
