"""Motion capture as joint angles: a row is the root's position, then an exponential map for each joint."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

STILL = 1e-4
"""A column with a smaller standard deviation counts as constant."""


class Tree(NamedTuple):
    """A kinematic tree: each joint's parent, which comes before it, and its offset in metres at rest, with y up."""

    parents: tuple[int, ...]
    offsets: tuple[tuple[float, float, float], ...]


class Rig(NamedTuple):
    """How a recording's values, which leave out the columns that never move, stand for whole rows."""

    columns: Int[np.ndarray, "size"]
    """The columns of a row that the recordings keep."""
    rest: Float[np.ndarray, "row"]
    """The value of each column that is left out."""
    tree: Tree | None

    def rows(self, values: Float[np.ndarray, "*time size"]) -> Float[np.ndarray, "*time row"]:
        """Restore whole rows from a recording's values."""
        rows = np.tile(self.rest, (*values.shape[:-1], 1))
        rows[..., self.columns] = values
        return rows


def _rotations(rows: Float[np.ndarray, "*time row"]) -> Float[np.ndarray, "*time joints 3 3"]:
    # Imported late, because every command loads this module and few turn a joint.
    from scipy.spatial.transform import Rotation

    maps = rows[..., 3:].reshape(-1, 3).astype(float)
    return Rotation.from_rotvec(maps).as_matrix().reshape(*rows.shape[:-1], -1, 3, 3)


def euler_angles(rows: Float[np.ndarray, "*time row"]) -> Float[np.ndarray, "*time angles"]:
    """Convert every joint but the root to three Euler angles, in radians, as the standard angle error does."""
    matrices = _rotations(rows)[..., 1:, :, :]
    about_x = np.arctan2(matrices[..., 1, 2], matrices[..., 2, 2])
    about_y = -np.arcsin(matrices[..., 0, 2].clip(-1, 1))
    about_z = np.arctan2(matrices[..., 0, 1], matrices[..., 0, 0])
    return np.stack([about_x, about_y, about_z], axis=-1).reshape(*rows.shape[:-1], -1)


def forward_kinematics(tree: Tree, rows: Float[np.ndarray, "time row"]) -> Float[np.ndarray, "time joints 3"]:
    """Compute the joints' positions in metres, with the root at the origin."""
    rotations = _rotations(rows)
    positions = np.zeros(rotations.shape[:-1])
    for joint, (parent, offset) in enumerate(zip(tree.parents, tree.offsets, strict=True)):
        if parent >= 0:
            positions[:, joint] = np.array(offset) @ rotations[:, parent] + positions[:, parent]
            rotations[:, joint] = rotations[:, joint] @ rotations[:, parent]
    return positions


def mirror_map(columns: np.ndarray, joints: int, pairs: Sequence[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    """Build the `EntityType.mirror` that flips x and swaps left and right.

    Args:
        columns: The columns of a row that the recordings keep. One whose partner is not among them stays as it is.
        joints: The number of joints in a row.
        pairs: The indices of each left and right joint.
    """
    partners = np.arange(3 + 3 * joints).reshape(-1, 3)
    for left, right in 1 + np.array(pairs):
        partners[[left, right]] = partners[[right, left]]
    signs = [-1, 1, 1] + [1, -1, -1] * joints
    indices = {column: index for index, column in enumerate(columns)}
    return tuple(
        (indices[partners.flat[column]], signs[column]) if partners.flat[column] in indices else (index, 1)
        for column, index in indices.items()
    )
