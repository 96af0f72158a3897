"""From untidy readings to a model's steps."""

import numpy as np
import pytest
from msgspec import structs

from experiments.example_files import ACTIONS, routine
from svrnn_jax import from_array
from svrnn_jax.data.datasets.kinect import SKELETON
from svrnn_jax.errors import UserError
from svrnn_jax.preprocess.fitting import survey
from svrnn_jax.preprocess.preprocessor import as_pieces, fitted
from svrnn_jax.preprocess.resampling import Clock

POINTS = routine(list(ACTIONS), np.random.default_rng(0))[0]
Z_UP = POINTS[..., [0, 2, 1]] * [1, -1, 1]


def reading(points=POINTS, joints=SKELETON.joints, fps=15, **options):
    return from_array("take", points, joints=joints, fps=fps, **options)


def steps(one, trained_on=None, up=None, stride=1):
    intake, schema = survey([trained_on or one], [])
    intake = structs.replace(intake, clock=Clock(intake.clock.fps, stride=stride))
    return [piece.recording.values["body"] for piece in as_pieces(intake, schema, fitted(intake, schema, [one], up)[0])]


def test_the_anatomy_is_derived():
    intake, schema = survey([reading(Z_UP)], [])
    skeleton = schema.types[0].skeleton
    assert (intake.up, skeleton.joints[skeleton.root], len(skeleton.mirror_pairs)) == ("z", "torso", 6)
    bones = {frozenset(skeleton.joints[end] for end in bone) for bone in skeleton.bones}
    assert {"left_elbow", "left_hand"} in bones and {"right_knee", "right_foot"} in bones


def test_a_view_from_above_has_no_vertical():
    turns = np.exp(1j * np.linspace(0, 20, 200))[:, None] * [2, 0, -2] + 50 + 50j
    assert survey([reading(np.stack([turns.real, turns.imag], -1), ["nose", "back", "tail"])], [])[0].up == "none"


def test_unit_origin_vertical_and_column_order_change_nothing():
    [expected] = steps(reading())
    other = reading(1000 * Z_UP[:, ::-1] + 5e6, SKELETON.joints[::-1])
    np.testing.assert_allclose(steps(other)[0], expected, atol=1e-4)
    np.testing.assert_allclose(steps(other, reading(), up="z")[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: reading(POINTS[..., :2]), "is 2D, and the model was trained on 3D"),
        (lambda: reading(POINTS[:, 1:], SKELETON.joints[1:]), "lacks joints that the model has: head"),
        (lambda: reading(Z_UP), "seems to have z up"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_name(other, message):
    with pytest.raises(UserError, match=message):
        steps(other(), reading())


def test_another_rate_and_dropped_frames_give_the_models_rate():
    [expected] = steps(reading())
    doubled = np.repeat(POINTS, 2, axis=0)
    np.testing.assert_allclose(steps(reading(doubled, fps=30), reading())[0], expected, atol=1e-5)
    kept = np.delete(np.arange(len(POINTS)), 5)
    [found] = steps(reading(POINTS[kept], frames=kept), reading())
    np.testing.assert_allclose(found[5], expected[[4, 6]].mean(axis=0), atol=1e-5)


def test_a_long_gap_starts_afresh():
    frames = np.arange(len(POINTS))
    assert list(map(len, steps(reading(frames=frames + 10**9 * (frames >= 20))))) == [20, len(POINTS) - 20]


@pytest.mark.parametrize("stride", [1, 3])
def test_later_frames_never_change_a_step(stride):
    whole = reading()
    [early], [late] = (steps(one, whole, "y", stride) for one in (whole[:50], whole))
    np.testing.assert_array_equal(early, late[: len(early)])
