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
from svrnn_jax.model.parts import Arrays, Model, select
from svrnn_jax.model.step import State, beliefs, initial_state, next_beliefs, step
from svrnn_jax.tasks.detect import next_lead

_SURPRISE_MEMORY = 3
"""In steps."""
_MISFIT_WEIGHT = 0.3
"""Motion fits badly whenever it is fast, so it counts for less than a label that was not expected."""


class StreamSettings(NamedTuple):
    """What is done around the model."""

    mirrored: tuple[bool, ...]
    """For each of the runs that are averaged."""
    stride: int
    patience: float
    temperatures: Mapping[str, float]
    """By level."""


class Belief(NamedTuple):
    """Of one level, with a row for each entity or one for the scene. It holds until that row is next seen."""

    known: Bool[Array, "holders"]
    """False until the holder's first step."""
    probabilities: Float[Array, "holders classes"]
    following: Float[Array, "holders classes"]
    """What is expected of the next step."""
    steady: Int[Array, "holders"]


class Output(NamedTuple):
    beliefs: dict[str, Belief]
    surprise: Float[Array, ""]
    """A running mean of -log p(y | h) under the beliefs, plus the decoder's weighted misfit for each value."""


class StreamState(NamedTuple):
    """All zeros is the start."""

    runs: State
    totals: Arrays
    """By entity type: the sum of each value over the frames of the unfinished step, and then their count."""
    phase: Array
    output: Output
    leads: Arrays
    surprise_steps: Array


def initial_stream_state(model: Model, habits: StreamSettings, entities: int) -> StreamState:
    schema = model.spec.schema
    state = initial_state(model.spec, {kind.name: entities for kind in schema.types})
    blank = {one.name: jnp.zeros((entities if one.entity_type else 1, len(one.classes))) for one in schema.levels}
    unknown = {name: Belief(own[:, 0] > 0, own, own, own[:, 0].astype(int)) for name, own in blank.items()}
    totals = {kind.name: jnp.zeros((entities, 2, kind.size)) for kind in schema.types}
    runs = jax.tree.map(lambda leaf: jnp.stack([leaf] * len(habits.mirrored)), state)
    return StreamState(runs, totals, jnp.zeros((), int), Output(unknown, jnp.zeros(())), blank, jnp.zeros(()))


def stream_step(model: Model, habits: StreamSettings, live: StreamState, values: Arrays) -> StreamState:
    """Take in one frame, with NaN for what is missing. The first frame is a step, and then every `stride` are."""
    totals = {
        name: live.totals[name] + jnp.stack([jnp.where(own == own, own, 0), (own == own) * 1.0], axis=1)
        for name, own in values.items()
    }
    stepped = _model_step(model, habits, live, totals)
    if habits.stride == 1:
        return stepped
    phase = jnp.where(live.phase + 1 < habits.stride, live.phase + 1, 0)
    return select(live.phase == 0, stepped, live._replace(totals=totals))._replace(phase=phase)


def _model_step(model: Model, habits: StreamSettings, live: StreamState, totals: Arrays) -> StreamState:
    spec = model.spec
    means = {name: own[:, 0] / jnp.maximum(own[:, 1], 1) for name, own in totals.items()}
    hidden = {name: jnp.full(len(lead), UNKNOWN) for name, lead in live.leads.items()}
    frame = Frame(means, {name: own[:, 1] > 0 for name, own in totals.items()}, hidden, *jnp.zeros(2, bool))

    def run(state: State, mirrored: Array) -> tuple[State, tuple[Arrays, Arrays, Arrays, Array]]:
        after, evidence = step(model, state, mirror(spec.schema, frame, mirrored), Noise())
        now, expected = (beliefs(spec, logits) for logits in (evidence.posterior_logits, evidence.prior_logits))
        unexpected = {name: -jnp.sum(own * jnp.log(expected[name] + 1e-9), axis=-1) for name, own in now.items()}
        return after, (
            now,
            next_beliefs(model, after),
            unexpected,
            jnp.stack(list(evidence.misfit.values())).sum(axis=0),
        )

    runs, found = jax.vmap(run)(live.runs, jnp.array(habits.mirrored))
    current, following, unexpected, (nats, count) = jax.tree.map(partial(jnp.mean, axis=0), found)
    present = {name: seen[0].any(axis=-1) for name, seen in runs.previous.seen.items()}
    anyone = jnp.hstack(list(present.values())).any()
    held, leads, surprise = {}, {}, _MISFIT_WEIGHT * nats / jnp.maximum(count, 1)
    for level in spec.schema.levels:
        name, last = level.name, live.output.beliefs[level.name]
        there = present[level.entity_type] if level.entity_type else anyone[None]
        surprise += jnp.sum(unexpected[name] * there) / jnp.maximum(there.sum(), 1) / len(spec.schema.levels)
        powers = current[name] ** (1 / habits.temperatures.get(name, 1.0))
        now = powers / powers.sum(axis=-1, keepdims=True)
        steady = jnp.where(last.known, last.steady, now.argmax(axis=-1))
        own = jnp.sum(now * (steady[:, None] == np.arange(len(level.classes))), axis=-1, keepdims=True)
        lead = next_lead(live.leads[name], now, own)
        changes = lead.max(axis=-1) > habits.patience
        updated = Belief(there, now, following[name], jnp.where(changes, lead.argmax(axis=-1), steady))
        held[name], leads[name] = select(there, (updated, lead * ~changes[:, None]), (last, live.leads[name]))
    steps = jnp.minimum(live.surprise_steps + anyone, _SURPRISE_MEMORY)
    gap = jnp.where(anyone, surprise - live.output.surprise, 0)
    output = Output(held, live.output.surprise + gap / jnp.maximum(steps, 1))
    return StreamState(runs, jax.tree.map(jnp.zeros_like, totals), live.phase, output, leads, steps)
