"""Feature sets and encoders from outside the package, with examples/parts.py as the plugin."""

import runpy
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import chex
import flax.linen as nn
import jax
import numpy as np
import pytest
from msgspec import structs

from svrnn_jax.data.recording import UNKNOWN
from svrnn_jax.errors import UserError
from svrnn_jax.model import features
from svrnn_jax.model.features import FEATURES, FeatureSet, Group
from svrnn_jax.model.initialise import initial_model
from svrnn_jax.model.networks import ENCODERS, Encoder, UnknownPart, check_names, networks
from svrnn_jax.model.noise import Noise, draw_noise
from svrnn_jax.model.scans import observe
from svrnn_jax.model.spec import Spec, TypeSpec
from svrnn_jax.model.step import beliefs, initial_state, step
from svrnn_jax.tasks.filtering import Passes
from svrnn_jax.tasks.generate import forecast
from svrnn_jax.tasks.stream import StreamSettings, initial_stream_state, stream_step
from svrnn_jax.training.objective import Objective, batch_loss, frame_losses
from svrnn_jax.training.synthesis import SynthesisObjective, synthesis_loss
from tests.scenes import KITCHEN, PEOPLE, SMALL, assert_close, at, frames_of, imagine, random_model, random_recording

SCHEMA, PERSON, SLOTS, FRAMES = PEOPLE.schema, PEOPLE.schema.types[0], {"person": 2}, 8


def spec_with(encoder="mlp", features="plain", **sizes):
    types = {"person": TypeSpec(("person",), features=features)}
    return Spec(SCHEMA, structs.replace(SMALL, encoder=encoder, types=types, **sizes))


SPEC = spec_with("graph_tcn", "bones", encoder_layers=(8, 6))


@pytest.fixture(scope="module", autouse=True)
def _plugin():
    with patch.dict(ENCODERS), patch.dict(FEATURES):
        runpy.run_path(str(Path(__file__).parents[2] / "examples/parts.py"))
        yield


@pytest.fixture(scope="module")
def model():
    return random_model(SPEC)


def scene(seed=0, missing=0.05):
    return frames_of(SCHEMA, random_recording(SCHEMA, FRAMES, SLOTS, seed, missing))


def shapes_of_a_new_model(spec):
    sample = random_recording(spec.schema, 3, dict.fromkeys(spec.entity_types, 2))
    return initial_model.eval_shape(spec, jax.random.key(0), frames_of(spec.schema, sample))


@jax.jit
def observe_quietly(model, frames):
    return observe(model, initial_state(SPEC, SLOTS), frames, Noise())


def test_a_sequence_equals_repeated_steps_in_states_loss_and_gradients(model):
    frames = scene()
    frames.first[5] = True
    frames.seen["person"][2:4, 1] = False

    def repeated_steps(model, state, frames, noise):
        def body(state, inputs):
            state, output = step(model, state, *inputs)
            return state, (state, output)

        return jax.lax.scan(body, state, (frames, noise))[1]

    def loss(scan, params):
        noise = draw_noise(SPEC, jax.random.key(0), SLOTS, FRAMES, temperature=0, dropout=0.2, input_dropout=0.1)
        states, outputs = scan(replace(model, params=params), initial_state(SPEC, SLOTS), frames, noise)
        return frame_losses(SPEC, Objective(), frames, frames.labels, outputs).total(alpha=2.0).sum(), states

    fast, plain = (
        jax.jit(jax.value_and_grad(partial(loss, scan), has_aux=True))(model.params)
        for scan in (observe, repeated_steps)
    )
    assert_close(fast, plain, 1e-3)
    assert all(np.abs(leaf).max() > 0 for leaf in jax.tree.leaves(fast[1]["encoder"]))
    # The first rows of the convolution's kernel read the oldest frame in its window.
    assert np.abs(fast[1]["encoder"]["person"]["Dense_2"]["kernel"][:8]).max() > 0


def test_nothing_leaks_across_the_start_of_a_recording(model):
    packed = jax.tree.map(lambda before, after: np.concatenate([before[:3], after[:5]]), scene(1), scene(2))
    alone = at(observe_quietly(model, scene(2)), slice(5))
    assert_close(at(observe_quietly(model, packed), slice(3, None)), alone)
    packed.first[3] = False
    leaked = observe_quietly(model, packed)[0].encoders["person"]["past"][3]
    assert np.abs(leaked - alone[0].encoders["person"]["past"][0]).max() > 0.01


def test_the_state_of_an_absent_entity_waits(model):
    frames = scene(missing=0)
    frames.seen["person"][3:5, 1] = False
    past = np.asarray(observe_quietly(model, frames)[0].encoders["person"]["past"])
    chex.assert_shape(past, (FRAMES, 2, 2, 8))
    chex.assert_trees_all_equal(past[2, 1], past[3, 1], past[4, 1])
    chex.assert_trees_all_equal(past[5, 1, 0], past[2, 1, 1])
    assert (past[3, 0] != past[2, 0]).any()


def test_generating_with_everything_given_equals_observing(model):
    frames = scene(missing=0)
    frames = frames._replace(labels={"action": frames.labels["action"].clip(0)})
    states, _ = observe_quietly(model, frames)
    assert_close(imagine(model, at(states, 2), 2, at(frames, slice(3, 5)), Noise())[0], at(states, 4))


def test_the_stream_starts_from_zeros_and_equals_observing(model):
    recording, settings = random_recording(SCHEMA, FRAMES, SLOTS), StreamSettings((False,), 1, 0.0, {})
    frames = frames_of(SCHEMA, recording)
    frames.labels["action"][:] = UNKNOWN

    @jax.jit
    def stream(values):
        start = initial_stream_state(model, settings, 2)
        return start, jax.lax.scan(lambda state, now: (stream_step(model, settings, state, now), None), start, values)[
            0
        ]

    start, end = stream(recording.values)
    assert not any(np.any(leaf) for leaf in jax.tree.leaves(jax.device_get(start)))
    state, output = at(observe_quietly(model, frames), -1)
    assert_close(at(end.runs, 0), state)
    assert_close(end.output.beliefs["action"].probabilities, beliefs(SPEC, output.posterior_logits)["action"])


def test_the_state_is_carried_over_chunks_and_into_a_forecast(model):
    recording = replace(random_recording(SCHEMA, 17, SLOTS), labels={})
    [future] = forecast(model, Passes(), [recording], 2, jax.random.key(0))

    @jax.jit
    def expected(frames):
        state = jax.tree.map(lambda leaf: leaf[-1], observe_quietly(model, frames)[0])
        return imagine(model, state, 2, None, Noise())[1].frame.points["person"].reshape(2, 2, 9)

    assert_close(future.values["person"], expected(frames_of(SCHEMA, recording)))


@pytest.mark.parametrize(
    ("loss", "settings"),
    [(batch_loss, Objective(rollout_frames=2)), (synthesis_loss, SynthesisObjective(samples=2, steered_frames=2))],
)
def test_rollouts_and_synthesis_can_be_differentiated(loss, settings):
    model = shapes_of_a_new_model(spec_with("graph_tcn", "bones", synthesiser_width=4))
    batch, trained = at(scene(), None), "encoder" if loss is batch_loss else "synthesiser"

    def gradient(model, batch):
        def of(weights):
            return loss(replace(model, params=model.params | {trained: weights}), settings, jax.random.key(0), batch)[0]

        return jax.grad(of)(model.params[trained])

    chex.assert_trees_all_equal_shapes(jax.eval_shape(gradient, model, batch), model.params[trained])


def test_a_plugged_in_feature_set_is_scaled_and_split_by_group(model):
    previous, current = (at(features.observation(SPEC, scene(missing=0)), time) for time in (0, 1))
    joined = jax.jit(partial(features.features, SPEC, model.scales, PERSON))(previous, current, True)
    encoder = networks(SPEC)["encoder", "person"]
    groups, points = encoder.split(joined), current.points["person"]
    assert encoder.skeleton == PERSON.skeleton
    assert encoder.layout == (("bones", 2, 3), ("change", 3, 3), ("missing", 3, 1), ("mirrored", 1, 1))
    for name, measured in {
        "bones": points[:, 1:] - points[:, :1],
        "change": points - previous.points["person"],
    }.items():
        mean, deviation = model.scales["person"][name]
        assert_close(groups[name], np.clip((measured - mean) / deviation, -5, 5))
    assert (groups["missing"] == 0).all() and (groups["mirrored"] == 1).all()


def test_a_plain_module_is_still_an_encoder():
    class Linear(nn.Module):
        layers: tuple
        activation: object

        @nn.compact
        def __call__(self, features, keep):
            return nn.Dense(5, name="only")(features)

    ENCODERS["linear"] = Linear
    weights = shapes_of_a_new_model(spec_with("linear")).params["encoder"]["person"]
    assert jax.tree.map(np.shape, weights) == {"only": {"kernel": (22, 5), "bias": (5,)}}


def test_an_encoder_needs_no_state_and_no_skeleton():
    class Stateless(Encoder):
        @nn.compact
        def step(self, state, features, keep):
            return state, nn.Dense(len(self.skeleton.bones) if self.skeleton else 5)(features)

    ENCODERS["stateless"] = Stateless
    spec = Spec(KITCHEN.schema, structs.replace(KITCHEN.architecture, encoder="stateless"))
    model, slots = shapes_of_a_new_model(spec), {"person": 1, "object": 3}
    widths = {name: weights["Dense_0"]["bias"].shape for name, weights in model.params["encoder"].items()}
    assert widths == {"person": (2,), "object": (5,)}
    frames = frames_of(spec.schema, random_recording(spec.schema, 3, slots))
    states, _ = jax.eval_shape(lambda model: observe(model, initial_state(spec, slots), frames, Noise()), model)
    assert states.encoders == {"person": {}, "object": {}}


def test_parts_that_return_the_wrong_shapes_are_named():
    class Growing(Encoder):
        def state_shapes(self):
            return {"past": (2,)}

        def step(self, state, features, keep):
            return {"past": features}, features

    ENCODERS["growing"] = Growing
    FEATURES["flat"] = FeatureSet(
        lambda spec, entity_type, last, now: {"x": Group(now.points["person"][..., 0], now.seen["person"])}
    )
    with pytest.raises(UserError, match=r"Growing.step returned a state of {'past': \(2, 22\)}.*{'past': \(2, 2\)}"):
        shapes_of_a_new_model(spec_with("growing"))
    with pytest.raises(UserError, match='"flat" give "x" the shapes .* entities × points × axes'):
        shapes_of_a_new_model(spec_with(features="flat"))


@pytest.mark.parametrize(
    ("types", "error", "message"),
    [
        ({"person": TypeSpec(features="mystery")}, UnknownPart, 'no feature set "mystery".*posture, bones.*--plugin'),
        ({"object": TypeSpec(features="bones")}, ValueError, '"object" has no skeleton.*must be "plain" or "centred"'),
        ({"person": TypeSpec(features="posture")}, ValueError, '"person" has no rest pose'),
    ],
)
def test_features_that_cannot_be_used_are_refused(types, error, message):
    with pytest.raises(error, match=message):
        check_names(Spec(KITCHEN.schema, structs.replace(SMALL, types=types)))
