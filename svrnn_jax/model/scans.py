"""The two scans over one scene: `observe` for recorded frames and `imagine` for generated ones."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from svrnn_jax.data.batching import Frame
from svrnn_jax.model.features import Observation, followed, observation
from svrnn_jax.model.noise import Noise
from svrnn_jax.model.parts import Memory, Model, perceive
from svrnn_jax.model.recurrence import scan
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.step import Evidence, Imagined, State, explain, forget, generate, recur


def a_frame_earlier[Tree](start: Tree, sequence: Tree, first: jax.Array) -> Tree:
    """`sequence` delayed by one frame behind `start`, and zero where a recording begins."""
    return forget(first, jax.tree.map(lambda head, rest: jnp.concatenate([head[None], rest[:-1]]), start, sequence))


def frame_pairs(spec: Spec, start: Observation, frames: Frame) -> tuple[Observation, Observation]:
    """Each frame's predecessor, and the frame itself."""

    def body(tracks: Any, inputs: tuple[Observation, jax.Array]) -> tuple[Any, Any]:
        tracks = followed(spec, forget(inputs[1], tracks), inputs[0]).tracks
        return tracks, tracks

    current = observation(spec, frames)
    if start.tracks:
        current = current._replace(tracks=jax.lax.scan(body, start.tracks, (current, frames.first))[1])
    return a_frame_earlier(start, current, frames.first), current


def observe(model: Model, state: State, frames: Frame, noise: Noise) -> tuple[State, Evidence]:
    """The state after each frame, and each frame's evidence.

    It equals a scan of `step`, but only the recurrence is in the loop; the rest is done for all frames at once.
    """
    previous, current = frame_pairs(model.spec, state.previous, frames)
    percepts = jax.vmap(partial(perceive, model))(previous, current, frames.mirrored, noise)

    def body(model: Model, memory: Memory, inputs: Any) -> tuple[Memory, Any]:
        outputs = recur(model, memory, *inputs)
        return outputs[0], outputs

    inputs = (previous.present, frames.first, percepts, frames.labels, noise)
    _, (memories, histories, posteriors) = scan(body, model, state.memory, inputs)
    last_features = a_frame_earlier(state.features, percepts.features, frames.first)
    evidence = jax.vmap(partial(explain, model))(histories, last_features, previous, current, posteriors, noise)
    return State(memories, current, percepts.features, frames.mirrored), evidence


def imagine(model: Model, state: State, count: int, given: Frame | None, noise: Noise) -> tuple[State, Imagined]:
    """Generate `count` frames, and return the state after the last. `given` and `noise` have a time axis."""
    return scan(lambda model, state, inputs: generate(model, state, *inputs), model, state, (given, noise), count)
