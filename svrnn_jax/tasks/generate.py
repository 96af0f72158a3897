"""The frames that follow a recording: the mean forecast, and synthesised futures."""

import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from svrnn_jax.data.batching import Frame, aligned_batch, make_store
from svrnn_jax.data.recording import UNKNOWN, Recording
from svrnn_jax.model import synthesiser
from svrnn_jax.model.features import Observation
from svrnn_jax.model.geometry import as_values, mirror, mirror_values
from svrnn_jax.model.parts import Arrays, Model
from svrnn_jax.model.scans import imagine
from svrnn_jax.model.step import State
from svrnn_jax.tasks.filtering import Passes, run_filter
from svrnn_jax.threads import parallel_map

_SHARE = 32
Continue = Callable[[State, Frame, np.ndarray], Arrays]
"""From the states of runs × lanes, and each lane's given frames and number, to lanes × futures × frames of values."""


def forecast(
    model: Model,
    passes: Passes,
    recordings: Sequence[Recording],
    frames: int,
    key: PRNGKeyArray,
    given: Sequence[Recording] | None = None,
    revised: bool = False,
) -> list[Recording]:
    """The `frames` frames after each recording, in its own units. A value missing from its last frame stays missing.

    With `revised`, the synthesiser is used even if nothing is given.
    """
    watch_key, imagine_key = jax.random.split(key)

    def mean(states: State, known: Frame, numbers: np.ndarray) -> Arrays:
        needed, partners = (model, known) if given or revised else (model.without_synthesiser, None)
        return mean_future(needed, passes, frames, states, partners, imagine_key)

    return [one for [one] in _futures(model, passes, recordings, frames, given, {}, watch_key, mean)]


def synthesise(
    model: Model,
    passes: Passes,
    recordings: Sequence[Recording],
    frames: int,
    key: PRNGKeyArray,
    given: Sequence[Recording] | None,
    labels: Mapping[str, int],
    samples: int,
    spread: float,
) -> list[list[Recording]]:
    """`samples` futures of each recording, steered to the class in `labels` at each level that is named there."""
    watch_key, imagine_key = jax.random.split(key)
    # A loop of small products keeps one core busy, so on the CPU each core gets a share of the futures.
    shares = min(os.process_cpu_count() or 1, -(-samples // _SHARE)) if jax.default_backend() == "cpu" else 1
    numbered = list(np.arange(-(-samples // shares) * shares).reshape(shares, -1))

    def sample(*inputs: Any) -> Arrays:
        run = partial(_sampled_futures, model, passes, spread, imagine_key, *inputs)
        found = parallel_map(lambda own: jax.device_get(run(own)), numbered, "Generating")
        return jax.tree.map(lambda *parts: np.concatenate(parts, axis=1)[:, :samples], *found)

    return _futures(model, passes, recordings, frames, given, labels, watch_key, sample)


def _futures(
    model: Model,
    passes: Passes,
    recordings: Sequence[Recording],
    frames: int,
    given: Sequence[Recording] | None,
    labels: Mapping[str, int],
    key: PRNGKeyArray,
    run: Continue,
) -> list[list[Recording]]:
    found = {}
    for group in run_filter(model, passes, recordings, key):
        indices = np.resize(group.indices, group.state.mirrored.shape[1])
        sources = [given[index][:frames] if given else Recording("", np.arange(1), {}, {}) for index in indices]
        store = make_store(model.spec.schema, sources, group.state.slots)
        known = aligned_batch(store, np.arange(len(indices)), np.arange(frames))
        asked = {name: np.full_like(own, labels.get(name, UNKNOWN)) for name, own in known.labels.items()}
        # Noise follows a recording's name, so its futures do not depend on which others are in the call.
        numbers = np.array([zlib.crc32(recordings[index].name.encode()) for index in indices], np.uint32)
        states = group.state._replace(previous=group.state.previous.bridged)
        values = jax.device_get(run(states, (known if given else known.labels_alone)._replace(labels=asked), numbers))
        for lane, index in enumerate(group.indices):
            past = recordings[index]
            own = {name: values[name][lane, :, :, : len(entities)] for name, entities in past.entities.items()}
            blank = replace(past, frames=past.frames[-1] + 1 + np.arange(frames), times=None, labels={})
            found[index] = [
                replace(blank, values=dict(zip(own, one, strict=True))) for one in zip(*own.values(), strict=True)
            ]
    return [found[index] for index in range(len(recordings))]


@partial(jax.jit, static_argnums=(1, 2))
def mean_future(
    model: Model, passes: Passes, frames: int, states: State, given: Frame | None, key: PRNGKeyArray
) -> Arrays:
    def lane(key: PRNGKeyArray, state: State, given: Frame | None) -> Arrays:
        noise = passes.noise(model.spec, key, state.slots, frames)
        if given is None:
            return _as_recorded(model, state, imagine(model, state, frames, None, noise)[1].frame)
        typical = synthesiser.typical_manner(model.spec, state.slots, rigid=False)
        future = synthesiser.synthesise(model, state, _as_seen(model, state, given), noise, typical)
        return _as_recorded(model, state, future.frame)

    keys = jax.random.split(key, len(passes.mirrored))
    runs = jax.vmap(jax.vmap(lane, in_axes=(None, 0, 0)), in_axes=(0, 0, None))(keys, states, given)
    return jax.tree.map(lambda values: values.mean(axis=0)[:, None], runs)


@partial(jax.jit, static_argnums=1)
def _sampled_futures(
    model: Model,
    passes: Passes,
    spread: float,
    key: PRNGKeyArray,
    states: State,
    given: Frame,
    numbers: Array,
    samples: Array,
) -> Arrays:
    temperature = passes.temperature if passes.samples else 0.0

    def future(runs: State, given: Frame, number: Array, sample: Array) -> Arrays:
        # The mean of two motions need not be one, so the samples take the passes in turn.
        state = jax.tree.map(lambda leaf: leaf[sample % len(leaf)], runs)
        own = jax.random.fold_in(jax.random.fold_in(key, number), sample)
        noise, style = synthesiser.draw_future(model.spec, own, state.slots, len(given.first), spread, temperature)
        manner = synthesiser.Manner(style, rigid=True)
        found = synthesiser.synthesise(model, state, _as_seen(model, state, given), noise, manner)
        return _as_recorded(model, state, found.frame)

    lane = jax.vmap(future, in_axes=(None, None, None, 0))
    return jax.vmap(lane, in_axes=(1, 0, 0, None))(states, given, numbers, samples)


def _as_seen(model: Model, state: State, given: Frame) -> Frame:
    return mirror(model.spec.schema, given, jnp.full(len(given.first), state.mirrored)) if given.seen else given


def _as_recorded(model: Model, state: State, future: Observation) -> Arrays:
    values = {}
    for kind in model.spec.schema.types:
        own = as_values(jnp.where(future.seen[kind.name][..., None], future.points[kind.name], jnp.nan))
        values[kind.name] = jnp.where(state.mirrored, mirror_values(kind, own), own)
    return values
