import numpy as np
from scipy.spatial.transform import Rotation

from svrnn_jax.data.datasets import h36m
from svrnn_jax.data.recording import EntityType
from svrnn_jax.data.rig import Tree, euler_angles, forward_kinematics, mirror_map
from svrnn_jax.model.geometry import mirror_values


def test_euler_angles_are_scipys_of_the_transposed_matrix():
    rows = np.random.default_rng(0).normal(size=(5, 12))
    expected = Rotation.from_rotvec(rows[:, 6:].reshape(-1, 3)).inv().as_euler("xyz")
    np.testing.assert_allclose(euler_angles(rows), expected.reshape(5, 6), atol=1e-9)


def test_turns_add_up_along_a_chain():
    quarter = [0, 0, np.pi / 2]
    positions = forward_kinematics(
        Tree((-1, 0, 1), ((0, 0, 0), (1, 0, 0), (2, 0, 0))), np.array([[7, 7, 7] + quarter * 3])
    )
    np.testing.assert_allclose(positions[0], [[0, 0, 0], [0, -1, 0], [-2, -1, 0]], atol=1e-9)


def test_mirrored_angles_give_the_mirrored_skeleton():
    pairs, rows = h36m.H36m.MIRROR_PAIRS, np.random.default_rng(0).normal(size=(3, 99))
    image = np.array(mirror_values(EntityType("person", 99, mirror=mirror_map(np.arange(99), 32, pairs)), rows))
    expected = forward_kinematics(h36m.TREE, rows) * [-1, 1, 1]
    expected[:, pairs] = expected[:, np.flip(pairs, axis=1)]
    np.testing.assert_allclose(forward_kinematics(h36m.TREE, image), expected, atol=1e-5)
