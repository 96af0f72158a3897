import numpy as np
import pytest
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from svrnn_jax.model import features
from svrnn_jax.model.geometry import as_values, mirror, turn
from svrnn_jax.model.spec import Spec, TypeSpec
from tests.scenes import PEOPLE, STICK, assert_close, at, frames_of, random_model, random_recording

SCHEMA, PERSON = PEOPLE.schema, PEOPLE.schema.types[0]


def pair_annotations(change=lambda values: values, missing=0.0):
    frames = frames_of(SCHEMA, random_recording(SCHEMA, 2, {"person": 2}, missing=missing))
    both = features.observation(PEOPLE, frames._replace(values={"person": change(frames.values["person"])}))
    return at(both, 0), at(both, 1)


def test_measures_are_what_they_say():
    previous, current = pair_annotations()
    points = np.asarray(current.points["person"])
    groups = {name: group.points for name, group in features.measure(PEOPLE, PERSON, previous, current).items()}
    assert_close(groups["pose"][0], points[0] - points[0, 0])
    assert_close(groups["place"][0, 0], points[1, 0] - points[0, 0])
    assert_close(groups["reach"][1, :, 0], np.linalg.norm(points[1] - points[0, 0], axis=-1))
    assert_close(groups["change"], points - previous.points["person"])


def test_features_do_not_depend_on_the_origin_even_with_joints_missing():
    scales = random_model(PEOPLE).scales
    here, there = (pair_annotations(lambda values, shift=shift: values + shift, missing=0.15) for shift in (0, 5))
    assert not here[1].seen["person"].all()
    assert_close(*(features.features(PEOPLE, scales, PERSON, *frames, False) for frames in (here, there)), 1e-3)


@pytest.mark.parametrize("predicts", ["change", "value"])
def test_the_target_leads_back_to_the_frame(predicts):
    spec = Spec(SCHEMA, replace(PEOPLE.architecture, types={"person": TypeSpec(features="body", predicts=predicts)}))
    scales, (previous, current) = random_model(spec).scales, pair_annotations()
    target = features.target(spec, scales, PERSON, previous, current).points
    assert_close(features.from_target(spec, scales, PERSON, previous, as_values(target)), current.points["person"])


def test_turning_matches_scipy():
    points = np.random.default_rng(0).normal(size=(3, 3))
    expected = Rotation.from_rotvec([0, 0.7, 0]).apply(points)
    assert_close(turn(STICK, points, np.array([np.cos(0.7), np.sin(0.7)])), expected)


def test_mirroring_swaps_sides_with_their_masks():
    frames = frames_of(SCHEMA, random_recording(SCHEMA, 2, {"person": 1}))
    frames.seen["person"][:, :, 3:6] = False
    image = mirror(SCHEMA, frames, np.array([True, False]))
    assert_close(image.values["person"][0, 0, 3:6], frames.values["person"][0, 0, 6:9] * [-1, 1, 1])
    assert_close(image.values["person"][1], frames.values["person"][1])
    assert image.seen["person"][0, 0].tolist() == [True] * 6 + [False] * 3
    assert image.mirrored.tolist() == [True, False]
