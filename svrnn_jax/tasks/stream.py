"""One frame in and beliefs out, as a pure function with a state of fixed size."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.recording import UNKNOWN
from svrnn_jax.model.geometry import mirror
from svrnn_jax.model.noise import Noise
from svrnn_jax.model.parts import Arrays, Model
from svrnn_jax.model.step import State, beliefs, initial_state, next_beliefs, step
from svrnn_jax.model.trees import join, select
from svrnn_jax.tasks.detect import next_lead

_SURPRISE_WINDOW = 3
"""The number of steps over which surprise is averaged."""
_MISFIT_WEIGHT = 0.3
"""Motion fits badly whenever it is fast, so it counts for less than a label that was not expected."""


class StreamSettings(NamedTuple):
    """What is done around the model."""

    mirrored: tuple[bool, ...]
    """For each of the runs that are averaged: whether it sees the mirror image."""
    stride: int
    """How many frames are averaged into one step of the model."""
    patience: float
    """As in `steady_labels`."""
    temperatures: Mapping[str, float]
    """By level: the temperature that calibrates its probabilities."""


class Belief(NamedTuple):
    """The beliefs of one level, with a row for each entity or one for the scene. A row holds until it is next seen."""

    known: Bool[Array, "holders"]
    """False until the holder's first step."""
    probabilities: Float[Array, "holders classes"]
    following: Float[Array, "holders classes"]
    """What is expected of the next step."""
    steady: Int[Array, "holders"]


class Output(NamedTuple):
    """What the stream says after a frame."""

    beliefs: dict[str, Belief]
    """By level."""
    surprise: Float[Array, ""]
    """A running mean of -log p(y | h) under the beliefs, plus the decoder's weighted misfit for each value."""


class StreamState(NamedTuple):
    """Everything that the stream keeps between frames. It starts as all zeros."""

    runs: State
    """The model's state, with a leading axis of runs."""
    totals: Arrays
    """By entity type: the sum of each value over the frames of the unfinished step, and then their count."""
    phase: Array
    """How many frames have come since the last step, modulo the stride."""
    output: Output
    leads: Arrays
    """By level: see `next_lead`."""
    surprise_steps: Array
    """How many steps the mean surprise rests on."""


def initial_stream_state(model: Model, settings: StreamSettings, entities: int) -> StreamState:
    """Make the state before the first frame, with room for `entities` of each type."""
    schema = model.spec.schema
    state = initial_state(model.spec, dict.fromkeys(model.spec.entity_types, entities))
    runs = join(jnp.stack, [state for _ in settings.mirrored])
    totals = {entity_type.name: jnp.zeros((entities, 2, entity_type.size)) for entity_type in schema.types}
    leads, unknown = {}, {}
    for level in schema.levels:
        zeros = leads[level.name] = jnp.zeros((entities if level.entity_type else 1, len(level.classes)))
        unknown[level.name] = Belief(jnp.zeros(len(zeros), bool), zeros, zeros, jnp.zeros(len(zeros), int))
    return StreamState(runs, totals, jnp.zeros((), int), Output(unknown, jnp.zeros(())), leads, jnp.zeros(()))


def stream_step(model: Model, settings: StreamSettings, state: StreamState, values: Arrays) -> StreamState:
    """Take in one frame. The first frame is a step of the model, and then every `stride` frames are.

    Args:
        values: By entity type: entities × values, with NaN for what is missing.
    """
    totals = {}
    for name, array in values.items():
        seen = array == array  # False for NaN.
        totals[name] = state.totals[name] + jnp.stack([jnp.where(seen, array, 0), seen.astype(float)], axis=1)
    stepped = _model_step(model, settings, state, totals)
    if settings.stride == 1:
        return stepped
    phase = jnp.where(state.phase + 1 < settings.stride, state.phase + 1, 0)
    return select(state.phase == 0, stepped, state._replace(totals=totals))._replace(phase=phase)


def _model_step(model: Model, settings: StreamSettings, state: StreamState, totals: Arrays) -> StreamState:
    """Step the model on the mean frame of `totals`, and update the beliefs and the surprise."""
    spec, unset = model.spec, jnp.zeros((), bool)
    means = {name: total[:, 0] / jnp.maximum(total[:, 1], 1) for name, total in totals.items()}
    hidden = {name: jnp.full(len(lead), UNKNOWN) for name, lead in state.leads.items()}
    frame = Frame(means, {name: total[:, 1] > 0 for name, total in totals.items()}, hidden, first=unset, mirrored=unset)

    def run(before: State, mirrored: Array) -> tuple[State, tuple[Arrays, Arrays, Arrays, Array]]:
        after, output = step(model, before, mirror(spec.schema, frame, mirrored), Noise())
        posterior, prior = beliefs(spec, output.posterior_logits), beliefs(spec, output.prior_logits)
        cross_entropy = {name: -jnp.sum(posterior[name] * jnp.log(prior[name] + 1e-9), axis=-1) for name in posterior}
        misfit = jnp.stack(list(output.misfit.values())).sum(axis=0)
        return after, (posterior, next_beliefs(model, after), cross_entropy, misfit)

    runs, outputs = jax.vmap(run)(state.runs, jnp.array(settings.mirrored))
    current, following, cross_entropy, (nats, count) = jax.tree.map(partial(jnp.mean, axis=0), outputs)
    present = {name: seen[0].any(axis=-1) for name, seen in runs.previous.seen.items()}
    anyone = jnp.hstack(list(present.values())).any()
    surprise = _MISFIT_WEIGHT * nats / jnp.maximum(count, 1)
    held, leads = {}, {}
    for level in spec.schema.levels:
        name, last = level.name, state.output.beliefs[level.name]
        mask = present[level.entity_type] if level.entity_type else anyone[None]
        surprise += jnp.sum(cross_entropy[name] * mask) / jnp.maximum(mask.sum(), 1) / len(spec.schema.levels)
        powers = current[name] ** (1 / settings.temperatures.get(name, 1.0))
        calibrated = powers / powers.sum(axis=-1, keepdims=True)
        steady, lead = _steady_step(last, state.leads[name], calibrated, settings.patience)
        updated = Belief(mask, calibrated, following[name], steady)
        held[name], leads[name] = select(mask, (updated, lead), (last, state.leads[name]))
    steps = jnp.minimum(state.surprise_steps + anyone, _SURPRISE_WINDOW)
    change = jnp.where(anyone, surprise - state.output.surprise, 0)
    output = Output(held, state.output.surprise + change / jnp.maximum(steps, 1))
    return StreamState(runs, jax.tree.map(jnp.zeros_like, totals), state.phase, output, leads, steps)


def _steady_step(last: Belief, lead: Array, probabilities: Array, patience: float) -> tuple[Array, Array]:
    """Do one frame of `steady_labels` for every holder, and return the held classes and the new leads."""
    held = jnp.where(last.known, last.steady, probabilities.argmax(axis=-1))
    is_held = held[:, None] == np.arange(probabilities.shape[-1])
    lead = next_lead(lead, probabilities, jnp.sum(probabilities * is_held, axis=-1, keepdims=True))
    changes = lead.max(axis=-1) > patience
    return jnp.where(changes, lead.argmax(axis=-1), held), lead * ~changes[:, None]
