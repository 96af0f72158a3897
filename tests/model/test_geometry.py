import jax.numpy as jnp
import numpy as np

from svrnn_jax.model.geometry import best_turn, hold_bones, turn
from tests.scenes import PEOPLE, STICK, assert_close

POINTS, OTHER = np.random.default_rng(0).normal(size=(2, 3, 3)).astype(np.float32)


def test_the_best_turn_is_the_one_that_was_made():
    direction = jnp.array([np.cos(2.5), np.sin(2.5)])
    assert_close(best_turn(STICK, POINTS, turn(STICK, POINTS, direction) + 4, np.ones(3, bool)), direction)


def test_held_bones_keep_their_directions_and_centre():
    held = np.array(hold_bones(PEOPLE.schema.types[0], POINTS, OTHER, np.array([True, True, False])))
    bone = POINTS[1] - POINTS[0]
    assert_close(held[1] - held[0], bone / np.linalg.norm(bone) * np.linalg.norm(OTHER[1] - OTHER[0]))
    assert_close(held[2] - held[0], POINTS[2] - POINTS[0])
    assert_close(held.mean(axis=0), POINTS.mean(axis=0))
