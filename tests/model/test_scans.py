from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest

from svrnn_jax.model.noise import Noise, draw_noise
from svrnn_jax.model.scans import observe
from svrnn_jax.model.step import beliefs, initial_state, next_beliefs, slots_of, step
from svrnn_jax.training.objective import Objective, frame_losses
from tests.scenes import KITCHEN, assert_close, at, frames_of, imagine, random_model, random_recording

SCHEMA, ENTITIES = KITCHEN.schema, {"person": 2, "object": 3}


@pytest.fixture(scope="module")
def model():
    return random_model(KITCHEN)


@pytest.fixture(scope="module")
def noise():
    draw = partial(draw_noise, KITCHEN, slots=ENTITIES, frames=7, temperature=0.5, dropout=0.2)
    return jax.device_get(jax.jit(draw)(jax.random.key(0)))


def scene(seed=1, missing=0.05):
    return frames_of(SCHEMA, random_recording(SCHEMA, 7, ENTITIES, seed, missing))


def plain_scan(model, state, frames, noise):
    return jax.lax.scan(lambda state, inputs: step(model, state, *inputs), state, (frames, noise))


@partial(jax.jit, static_argnums=0)
def loss_and_gradient(scan, model, frames, noise):
    def loss(params):
        _, outputs = scan(replace(model, params=params), initial_state(KITCHEN, slots_of(frames)), frames, noise)
        return frame_losses(KITCHEN, Objective(), frames, frames.labels, outputs).total(alpha=2.0).sum()

    return jax.value_and_grad(loss)(model.params)


@jax.jit
def observe_quietly(model, frames):
    return observe(model, initial_state(KITCHEN, slots_of(frames)), frames, Noise())


def test_fast_scan_equals_the_plain_step_in_loss_and_gradients(model, noise):
    frames = scene()
    frames.first[4] = True
    frames.seen["object"][2:4, 1] = False
    fast = loss_and_gradient(observe, model, frames, noise)
    assert_close(fast, loss_and_gradient(plain_scan, model, frames, noise), 1e-3)
    assert all(np.abs(leaf).max() > 0 for leaf in jax.tree.leaves(fast))


def test_padding_changes_nothing(model, noise):
    recording = random_recording(SCHEMA, 7, ENTITIES, missing=0.05)
    expected = loss_and_gradient(observe, model, frames_of(SCHEMA, recording), noise)
    padded = frames_of(SCHEMA, recording, frames=10, slots={"person": 4, "object": 5})
    assert np.isnan(padded.values["person"][7:]).all()

    def pad(draws):
        """To three more frames, and two more entities unless they are the scene's."""
        widths = [3, 2 if draws.ndim > 1 and draws.shape[1] > 1 else 0, 0][: draws.ndim]
        return np.pad(draws, [(0, width) for width in widths], constant_values=1)

    padded_noise = jax.tree.map(pad, noise)
    for filler in (np.nan, np.inf, 1e6):
        values = {name: np.where(padded.seen[name], array, filler) for name, array in padded.values.items()}
        labels = {name: labels.copy() for name, labels in padded.labels.items()}
        labels["activity"][7:], labels["use"][:, 3:] = 1, 1
        found = loss_and_gradient(observe, model, padded._replace(values=values, labels=labels), padded_noise)
        assert_close(found, expected, 1e-3)


def test_a_packed_clip_knows_nothing_of_the_one_before(model):
    packed = jax.tree.map(lambda before, after: np.concatenate([before[:3], after[:4]]), scene(1), scene(2))
    assert_close(at(observe_quietly(model, packed), slice(3, None)), at(observe_quietly(model, scene(2)), slice(4)))


def test_entities_of_a_type_are_interchangeable(model):
    frames, order = scene(), [2, 0, 1]
    shuffled = scene()
    for arrays, name in ((shuffled.values, "object"), (shuffled.seen, "object"), (shuffled.labels, "use")):
        arrays[name] = arrays[name][:, order]
    expected = observe_quietly(model, frames)[1].posterior_logits
    expected["use"] = expected["use"][:, order]
    assert_close(observe_quietly(model, shuffled)[1].posterior_logits, expected)


def test_the_prior_is_what_was_expected_a_frame_earlier(model):
    states, outputs = observe_quietly(model, scene())
    expected = jax.jit(partial(beliefs, KITCHEN))(at(outputs.prior_logits, 4))
    assert_close(jax.jit(next_beliefs)(model, at(states, 3)), expected)


def test_the_decoder_sees_its_frame_only_through_the_latent_and_the_labels(model):
    # Cut those paths, and the Bernoulli likelihood of all frames that could come next has to sum to one.
    cut = jax.tree.map(np.zeros_like, model.params["posterior_from_frame"])
    blind = replace(model, params=model.params | {"posterior_from_frame": cut})
    total = 0.0
    for bits in np.ndindex(2, 2, 2, 2):
        frames = scene(missing=0)
        frames.values["object"][-1, 0] = bits
        total += np.exp(-observe_quietly(blind, frames)[1].terms["object"].reconstruction[-1, 0])
    assert total == pytest.approx(1, abs=1e-4)


def test_imagining_with_everything_given_equals_observing(model):
    frames = scene(missing=0)
    frames = frames._replace(labels=jax.tree.map(lambda labels: labels.clip(0), frames.labels))
    states, _ = observe_quietly(model, frames)
    final, _ = imagine(model, at(states, 2), 4, at(frames, slice(3, None)), Noise())
    assert_close(final, at(states, 6))


def test_given_entities_and_labels_are_kept_and_the_rest_respond(model):
    frames = scene(missing=0)
    state, given = at(observe_quietly(model, frames)[0], 2), at(frames, slice(3, None))
    given.seen["person"][:, 1] = given.seen["object"][:] = False
    given.labels["activity"][:] = 1
    free, steered = (imagine(model, state, 4, known, Noise())[1] for known in (None, given))
    assert_close(steered.frame.points["person"][:, 0].reshape(4, 9), given.values["person"][:, 0])
    assert_close(steered.labels["activity"][:, 0], np.tile([0, 1], (4, 1)))
    assert np.abs(steered.frame.points["person"][:, 1] - free.frame.points["person"][:, 1]).max() > 1e-3
