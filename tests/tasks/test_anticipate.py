import jax
import numpy as np

from svrnn_jax.model.noise import Noise
from svrnn_jax.model.scans import observe
from svrnn_jax.model.step import generate, initial_state, next_beliefs, slots_of
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.pipelines.svrnn import SvrnnPredictor
from svrnn_jax.tasks.filtering import Passes
from tests.scenes import KITCHEN, PEOPLE, assert_close, at, frames_of, random_model, random_recording


def test_the_first_step_is_the_next_frames_belief_and_later_frames_change_nothing():
    predictor = SvrnnPredictor.of(random_model(KITCHEN), Pipeline())
    recording = random_recording(KITCHEN.schema, 20, {"person": 1, "object": 3})
    whole, start = (predictor.anticipate([part], steps=3, futures=4)[0] for part in (recording, recording[:18]))
    assert whole["use"].shape == (20, 3, 3, 2)
    assert_close({name: steps[:, :, 0] for name, steps in whole.items()}, predictor.recognise([recording])[0].following)
    assert_close({name: steps[:18] for name, steps in whole.items()}, start, 0)


def test_two_steps_ahead_is_the_sum_over_the_label_between():
    model, recording = random_model(PEOPLE), random_recording(PEOPLE.schema, 3, {"person": 2})
    # The label is made to matter a great deal, and the latent not at all.
    model.params["cell"]["person"]["Dense_0"]["kernel"][:3] *= 30
    model.params["prior_from_history"]["person"]["Dense_0"]["kernel"] *= 8
    model.params["prior_label"]["action"]["Dense_0"]["kernel"] *= 2
    model.params["cell"]["person"]["Dense_0"]["kernel"][3:] = 0
    model.params["decoder"]["person"]["Dense_0"]["kernel"][-3:] = 0
    frames = frames_of(PEOPLE.schema, recording)
    frames.labels["action"][:] = -1
    state = at(jax.jit(lambda: observe(model, initial_state(PEOPLE, slots_of(frames)), frames, Noise())[0])(), -1)

    def after(gumbel):
        noise = Noise({"action": gumbel[None]}, temperature=np.float32(1))
        return next_beliefs(model, generate(model, state, None, noise)[0])["action"][0]

    forced = np.asarray(jax.jit(jax.vmap(after))(1e3 * np.eye(3, dtype=np.float32)))
    expected = np.asarray(jax.jit(next_beliefs)(model, state)["action"])[0] @ forced
    predictor = SvrnnPredictor.of(model, Pipeline(passes=Passes(temperature=0.001)))
    assert np.ptp(forced, axis=0).max() > 0.15
    np.testing.assert_allclose(predictor.anticipate([recording], 2, 3000)[0]["action"][-1, 0, 1], expected, atol=0.02)
