import numpy as np
import pytest
from msgspec.structs import replace

from svrnn_jax import fit, load_model, save_model
from svrnn_jax.data.batching import Packing
from svrnn_jax.data.clips import motion_of
from svrnn_jax.data.recording import Recording
from svrnn_jax.errors import UserError
from svrnn_jax.evaluation.metrics import bone_error
from svrnn_jax.model.spec import Spec
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.pipelines.svrnn import SvrnnPredictor
from svrnn_jax.tasks.filtering import Passes
from svrnn_jax.training.augmentation import Augmentation
from svrnn_jax.training.objective import Objective
from svrnn_jax.training.synthesis import SynthesisObjective
from svrnn_jax.training.update import Optimiser, Synthesis, Training
from tests.scenes import KITCHEN, PEOPLE, STICK, assert_close, random_model, random_recording

SCHEMA = PEOPLE.schema
SPEC = Spec(SCHEMA, replace(PEOPLE.architecture, synthesiser_width=16))
POSE = np.array([[0, 0, 0], [-0.3, 0.5, 0], [0.3, 0.5, 0]]) + np.array([[[-1, 0, 0]], [[1, 0, 0]]])


def lift(number):
    """Two synthetic people wait for three frames, then both rise, stay or sink at a speed of their own."""
    rng, label = np.random.default_rng(number), number % 3
    heights = (1 - label) * rng.uniform(0.03, 0.17) * np.maximum(np.arange(12) - 2, 0)
    points = POSE + heights[:, None, None, None] * [0, 1, 0] + rng.normal(0, 0.002, (12, 2, 3, 3))
    values = {"person": points.reshape(12, 2, 9).astype(np.float32)}
    return Recording(
        str(number), np.arange(12), values, {"person": ("one", "two")}, {"action": np.full((12, 1), label)}
    )


def rise(future):
    """Of each person, by the last frame."""
    return motion_of(SCHEMA, future)[-1, :, 0, 1]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, batch = tmp_path_factory.mktemp("fit"), Packing(rows=12, frames=12, late_start=0.0, speed=0.0)
    objective = SynthesisObjective(rows=6, samples=4, frames=10, answers=1, answer_frames=10, steered_frames=10)
    synthesis = Synthesis(250, batch, objective, Optimiser(learning_rate=0.01))
    training = Training(20, batch, Augmentation(0.5, 0.0, 0.0, 0.0), Objective(rollouts=0), synthesis=synthesis)
    pipeline, clips = Pipeline(passes=Passes(mirror=True)), list(map(lift, range(60)))
    # The second fit finds the first stage's checkpoint in the folder.
    return [fit(spec, pipeline, training, clips, seed=0, folder=folder)[0] for spec in (SPEC, PEOPLE)]


def test_the_synthesiser_changes_no_other_weight(trained):
    assert_close(trained[0].model.without_synthesiser.params, trained[1].model.params, 0)


def test_steering_follows_the_label_and_keeps_the_bones(trained):
    opening = lift(100)[:2]
    up, still, down = (trained[0].synthesise([opening], 10, 6, label=label)[0] for label in "abc")
    assert [np.round(np.mean(list(map(rise, futures))) / 0.9) for futures in (up, still, down)] == [1, 0, -1]
    assert bone_error(STICK, motion_of(SCHEMA, up[0]), motion_of(SCHEMA, opening)[-1]).max() < 1e-4


def test_futures_cover_what_may_happen_and_repeat_with_their_seed(trained, tmp_path):
    opening = lift(100)[:2]
    [futures] = trained[0].synthesise([opening], 10, 6)
    assert np.ptp(list(map(rise, futures)), axis=0).min() > 0.6
    save_model(trained[0], tmp_path / "model")
    assert_close(load_model(tmp_path).synthesise([opening], 10, 6)[0][5].values, futures[5].values, 0)
    assert (rise(trained[0].synthesise([opening], 10, 6, seed=1)[0][5]) != rise(futures[5])).all()
    typical = trained[0].synthesise([opening], 10, 6, spread=0)[0]
    assert_close(typical[0].values, typical[2].values)


def test_the_generated_partner_follows_the_given_one(trained):
    clips = list(map(lift, range(100, 106)))
    answers = trained[0].forecast([clip[:2] for clip in clips], 10, given=[clip[2:].only("two") for clip in clips])
    real, generated = np.array(list(map(rise, clips))), np.array(list(map(rise, answers)))
    assert_close(generated[:, 1], real[:, 1])
    assert np.abs(generated - real)[:, 0].mean() < 0.4 * np.abs(real[:, 0]).mean()


def test_a_model_without_one_samples_its_prior_for_any_mix_of_entities():
    predictor = SvrnnPredictor.of(random_model(KITCHEN), Pipeline())
    small, large = (random_recording(KITCHEN.schema, 4, {"person": 1, "object": n}, n) for n in (1, 3))
    first, second = predictor.synthesise([small, large], 3, 2, label={"step": "b"})[0]
    assert first.values["object"].shape == (3, 1, 4)
    assert np.abs(first.values["person"] - second.values["person"]).max() > 1e-3
    assert_close(predictor.synthesise([large, small], 3, 2, label="b")[1][1].values, second.values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda predictor, clip: predictor.synthesise([clip], 3, label="z"), 'no class "z".*action: a, b, c'),
        (lambda predictor, clip: predictor.synthesise([clip], 3, samples=0), "samples is 0"),
        (lambda predictor, clip: predictor.forecast([clip], 3, given=[]), "one recording for each"),
        (lambda predictor, clip: clip.only("three"), 'no entity "three". Use one of: one, two'),
    ],
)
def test_a_wrong_request_says_what_there_is(call, message):
    with pytest.raises(UserError, match=message):
        call(SvrnnPredictor.of(random_model(PEOPLE), Pipeline()), lift(0))
