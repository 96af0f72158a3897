"""The two scans over one scene: `observe` for recorded frames and `imagine` for generated ones."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.recording import UNKNOWN
from svrnn_jax.model.features import Observation, observation, with_tracks
from svrnn_jax.model.noise import Noise
from svrnn_jax.model.parts import Carries, EncoderStates, Encoding, Model, encode, encoder_inputs, mix
from svrnn_jax.model.recurrence import scan
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.step import Generated, State, StepOutput, generate, recurrent_step, score_frame
from svrnn_jax.model.trees import reset


def observe(model: Model, state: State, frames: Frame, noise: Noise) -> tuple[State, StepOutput]:
    """Take in a sequence, and return the state after each frame and each frame's output.

    `frames`, `noise` and the results have a leading axis of time. It equals a scan of `step`, but only the recurrence
    is in the loop; the rest is done for all frames at once.
    """
    previous, current = frame_pairs(model.spec, state.previous, frames)
    encoders, encodings = _encode_sequence(model, state.encoders, previous, current, frames, noise)

    def body(model: Model, carries: Carries, inputs: Any) -> tuple[Carries, Any]:
        outputs = recurrent_step(model, carries, *inputs)
        return outputs[0], outputs

    inputs = (previous.present, frames.first, encodings, frames.labels, noise)
    _, (carries, histories, posteriors) = scan(body, model, state.carries, inputs)
    last_features = _delay(state.features, encodings.features, frames.first)
    outputs = jax.vmap(partial(score_frame, model))(histories, last_features, previous, current, posteriors, noise)
    return State(carries, current, encodings.features, frames.mirrored, encoders), outputs


def imagine(model: Model, state: State, count: int, given: Frame | None, noise: Noise) -> tuple[State, Generated]:
    """Generate `count` frames, and return them with the state after the last. `given` and `noise` have a time axis."""
    return scan(lambda model, state, inputs: generate(model, state, *inputs), model, state, (given, noise), count)


def hide_labels(frames: Frame) -> Frame:
    """Make every label unknown, so that `observe` infers them all."""
    return frames._replace(labels=jax.tree.map(lambda labels: jnp.full_like(labels, UNKNOWN), frames.labels))


def frame_pairs(spec: Spec, start: Observation, frames: Frame) -> tuple[Observation, Observation]:
    """Give the frame before each of `frames`, beginning with `start`, and each frame itself. Both have their tracks."""

    def body(tracks: Any, inputs: tuple[Observation, jax.Array]) -> tuple[Any, Any]:
        frame, first = inputs
        tracks = with_tracks(spec, reset(first, tracks), frame).tracks
        return tracks, tracks

    current = observation(spec, frames)
    if start.tracks:
        current = current._replace(tracks=jax.lax.scan(body, start.tracks, (current, frames.first))[1])
    return _delay(start, current, frames.first), current


def _encode_sequence(
    model: Model, start: EncoderStates, previous: Observation, current: Observation, frames: Frame, noise: Noise
) -> tuple[EncoderStates, Encoding]:
    """Do `encode` for every frame. Only an encoder with a state has to take them in order."""
    if not jax.tree.leaves(start):
        return jax.vmap(partial(encode, model, start))(previous, current, frames.mirrored, noise)
    inputs = jax.vmap(partial(encoder_inputs, model))(previous, current, frames.mirrored, noise)
    states, embeddings = {}, {}
    for name, present in current.present.items():
        arguments = (start[name], inputs[name], noise.keep(name, "encoder"), present, frames.first)
        states[name], embeddings[name] = model.apply("encoder", name, *arguments, method="sequence")
    return states, jax.vmap(partial(mix, model))(inputs, embeddings, current.present, noise)


def _delay[Tree](start: Tree, sequence: Tree, first: jax.Array) -> Tree:
    """Delay `sequence` by one frame behind `start`, with zeros where a recording begins."""
    return reset(first, jax.tree.map(lambda head, rest: jnp.concatenate([head[None], rest[:-1]]), start, sequence))
