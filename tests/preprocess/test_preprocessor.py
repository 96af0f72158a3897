"""From untidy recordings to a model's steps."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from experiments.example_files import ACTIONS, routine
from svrnn_jax import from_array
from svrnn_jax.data.datasets.kinect import SKELETON
from svrnn_jax.data.recording import Dataset
from svrnn_jax.errors import UserError
from svrnn_jax.preprocess.fitting import fit_preprocessor
from svrnn_jax.preprocess.resampling import Clock

POINTS = routine(list(ACTIONS), np.random.default_rng(0))[0]
Z_UP = POINTS[..., [0, 2, 1]] * [1, -1, 1]


def take(points=POINTS, joints=SKELETON.joints, fps=15, **options):
    return from_array("take", points, joints=joints, fps=fps, **options)


def fit(recording):
    return fit_preprocessor(Dataset.of([recording], []))


def steps(recording, trained_on=None, up=None, stride=1):
    preprocessor, schema = fit(trained_on or recording)
    preprocessor = structs.replace(preprocessor, clock=Clock(preprocessor.clock.fps, stride=stride))
    [conformed] = preprocessor.conform([replace(recording, declared_up=up)])
    return [piece.recording.values["body"] for piece in preprocessor.to_steps(conformed, schema)]


def test_the_skeleton_is_derived():
    preprocessor, schema = fit(take(Z_UP))
    skeleton = schema.types[0].skeleton
    assert (preprocessor.up, skeleton.joints[skeleton.root], len(skeleton.mirror_pairs)) == ("z", "torso", 6)
    bones = {frozenset(skeleton.joints[end] for end in bone) for bone in skeleton.bones}
    assert {"left_elbow", "left_hand"} in bones and {"right_knee", "right_foot"} in bones


def test_a_view_from_above_has_no_vertical():
    turns = np.exp(1j * np.linspace(0, 20, 200))[:, None] * [2, 0, -2] + 50 + 50j
    assert fit(take(np.stack([turns.real, turns.imag], -1), ["nose", "back", "tail"]))[0].up == "none"


def test_unit_origin_vertical_and_column_order_change_nothing():
    [expected] = steps(take())
    other = take(1000 * Z_UP[:, ::-1] + 5e6, SKELETON.joints[::-1])
    np.testing.assert_allclose(steps(other)[0], expected, atol=1e-4)
    np.testing.assert_allclose(steps(other, take(), up="z")[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: take(POINTS[..., :2]), "is 2D, and the model was trained on 3D"),
        (lambda: take(POINTS[:, 1:], SKELETON.joints[1:]), "lacks joints that the model has: head"),
        (lambda: take(Z_UP), "seems to have z up"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_name(other, message):
    with pytest.raises(UserError, match=message):
        steps(other(), take())


def test_another_rate_and_dropped_frames_give_the_models_rate():
    [expected] = steps(take())
    doubled = np.repeat(POINTS, 2, axis=0)
    np.testing.assert_allclose(steps(take(doubled, fps=30), take())[0], expected, atol=1e-5)
    kept = np.delete(np.arange(len(POINTS)), 5)
    [found] = steps(take(POINTS[kept], frames=kept), take())
    np.testing.assert_allclose(found[5], expected[[4, 6]].mean(axis=0), atol=1e-5)


def test_a_long_gap_starts_afresh():
    frames = np.arange(len(POINTS))
    assert list(map(len, steps(take(frames=frames + 10**9 * (frames >= 20))))) == [20, len(POINTS) - 20]


@pytest.mark.parametrize("stride", [1, 3])
def test_later_frames_never_change_a_step(stride):
    whole = take()
    [early], [late] = (steps(one, whole, "y", stride) for one in (whole[:50], whole))
    np.testing.assert_array_equal(early, late[: len(early)])
