"""The two scans over one scene: `observe` for recorded frames and `imagine` for generated ones."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from svrnn_jax.data.batching import Frame
from svrnn_jax.model.features import Observation, observation
from svrnn_jax.model.noise import Noise
from svrnn_jax.model.parts import Memory, Model, perceive
from svrnn_jax.model.step import Evidence, Imagined, State, explain, forget, generate, recur


def frames_before(state: State, frames: Observation, first: jax.Array) -> Observation:
    """The frame before each of `frames`, with nothing seen where a recording starts."""
    return forget(
        first, jax.tree.map(lambda last, rest: jnp.concatenate([last[None], rest[:-1]]), state.previous, frames)
    )


def observe(model: Model, state: State, frames: Frame, noise: Noise) -> tuple[State, Evidence]:
    """The state after each frame, and each frame's evidence.

    It equals a scan of `step`, but only the recurrence is in the loop; the rest is done for all frames at once.
    """
    current = observation(model.spec, frames)
    previous = frames_before(state, current, frames.first)
    percepts = jax.vmap(partial(perceive, model))(previous, current, frames.mirrored, noise)

    def body(memory: Memory, inputs: Any) -> tuple[Memory, Any]:
        outputs = recur(model, memory, *inputs)
        return outputs[0], outputs

    inputs = (previous.present, frames.first, percepts, frames.labels, noise)
    _, (memories, histories, posteriors) = jax.lax.scan(body, state.memory, inputs)
    evidence = jax.vmap(partial(explain, model))(histories, previous, current, posteriors, noise)
    return State(memories, current, frames.mirrored), evidence


def imagine(model: Model, state: State, count: int, given: Frame | None, noise: Noise) -> tuple[State, Imagined]:
    """Generate `count` frames, and return the state after the last. `given` and `noise` have a time axis."""
    return jax.lax.scan(lambda state, inputs: generate(model, state, *inputs), state, (given, noise), length=count)
