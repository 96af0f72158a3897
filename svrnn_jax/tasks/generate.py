"""The frames that follow a recording: the mean forecast, and synthesised futures."""

import math
import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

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
from svrnn_jax.model.trees import at, join
from svrnn_jax.tasks.filtering import Lookahead, Passes, filter_batches
from svrnn_jax.threads import parallel_map

_SAMPLES_PER_THREAD = 32


def forecast(
    model: Model,
    passes: Passes,
    recordings: Sequence[Recording],
    frames: int,
    key: PRNGKeyArray,
    given: Sequence[Recording] | None = None,
    revised: bool = False,
) -> list[Recording]:
    """Forecast the mean of the `frames` frames after each recording, in its own units.

    A value missing from a recording's last frame stays missing.

    Args:
        given: For each recording, the future of those entities that are not to be generated.
        revised: Whether to use the synthesiser even if nothing is given.
    """
    filter_key, future_key = jax.random.split(key)

    def mean(states: State, known: Frame, seeds: np.ndarray) -> Arrays:
        if given or revised:
            return mean_future(model, passes, frames, states, known, future_key)
        return mean_future(model.without_synthesiser, passes, frames, states, None, future_key)

    return [future for [future] in _continue(model, passes, recordings, frames, given, {}, filter_key, mean)]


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
    """Sample `samples` futures of `frames` frames for each recording, in its own units.

    Args:
        given: For each recording, the future of those entities that are not to be generated.
        labels: The class to steer to, for any of the levels.
        spread: The factor on the noise. 0 gives the typical future every time.
    """
    filter_key, future_key = jax.random.split(key)
    # A loop of small products keeps one core busy, so on the CPU each core gets a share of the futures.
    cores = os.process_cpu_count() if jax.default_backend() == "cpu" else 1
    threads = min(cores or 1, math.ceil(samples / _SAMPLES_PER_THREAD))
    shares = np.split(np.arange(math.ceil(samples / threads) * threads), threads)

    def sample(states: State, known: Frame, seeds: np.ndarray) -> Arrays:
        run = partial(_sampled_futures, model, passes, spread, future_key, states, known, seeds)
        futures = parallel_map(lambda share: jax.device_get(run(share)), shares, "Generating")
        return at(join(np.concatenate, futures, axis=1), np.s_[:, :samples])

    return _continue(model, passes, recordings, frames, given, labels, filter_key, sample)


def _continue(
    model: Model,
    passes: Passes,
    recordings: Sequence[Recording],
    frames: int,
    given: Sequence[Recording] | None,
    labels: Mapping[str, int],
    key: PRNGKeyArray,
    generate: Callable[[State, Frame, np.ndarray], Arrays],
) -> list[list[Recording]]:
    """Filter the recordings, continue each batch with `generate`, and make recordings of the results.

    `generate` takes the states of runs × rows, and each row's given frames and seed. It returns, by entity type,
    rows × futures × frames × entities × values.
    """
    futures = {}
    for batch in filter_batches(model, passes, recordings, key, Lookahead()):
        indices = np.resize(batch.indices, batch.state.mirrored.shape[1])
        sources = [given[index][:frames] if given else Recording("", np.arange(1), {}, {}) for index in indices]
        store = make_store(model.spec.schema, sources, batch.state.slots)
        known = aligned_batch(store, np.arange(len(indices)), np.arange(frames))
        asked = {name: np.full_like(array, labels.get(name, UNKNOWN)) for name, array in known.labels.items()}
        known = (known if given else known.labels_alone)._replace(labels=asked)
        # Noise follows a recording's name, so its futures do not depend on which others are in the call.
        seeds = np.array([zlib.crc32(recordings[index].name.encode()) for index in indices], np.uint32)
        values = jax.device_get(generate(batch.state._replace(previous=batch.state.previous.bridged), known, seeds))
        for row, index in enumerate(batch.indices):
            past = recordings[index]
            blank = replace(past, frames=past.frames[-1] + 1 + np.arange(frames), times=None, labels={})
            unpadded = {name: values[name][row, :, :, : len(entities)] for name, entities in past.entities.items()}
            futures[index] = [
                replace(blank, values=dict(zip(unpadded, arrays, strict=True)))
                for arrays in zip(*unpadded.values(), strict=True)
            ]
    return [futures[index] for index in range(len(recordings))]


@partial(jax.jit, static_argnums=(1, 2))
def mean_future(
    model: Model, passes: Passes, frames: int, states: State, given: Frame | None, key: PRNGKeyArray
) -> Arrays:
    """Forecast `frames` frames from the `states` of runs × rows, and average the runs.

    Args:
        given: Rows × frames of what is given of the future. With None the synthesiser is not used.

    Returns:
        By entity type: rows × 1 × frames × entities × values, with NaN for what is missing.
    """

    def row(key: PRNGKeyArray, state: State, given: Frame | None) -> Arrays:
        noise = passes.noise(model.spec, key, state.slots, frames)
        if given is None:
            return _as_recorded(model, state, imagine(model, state, frames, None, noise)[1].frame)
        style = synthesiser.mean_style(model.spec, state.slots)
        future = synthesiser.synthesise(model, state, _as_seen(model, state, given), noise, style)
        return _as_recorded(model, state, future.frame)

    keys = jax.random.split(key, len(passes.mirrored))
    runs = jax.vmap(jax.vmap(row, in_axes=(None, 0, 0)), in_axes=(0, 0, None))(keys, states, given)
    return jax.tree.map(lambda values: values.mean(axis=0)[:, None], runs)


@partial(jax.jit, static_argnums=1)
def _sampled_futures(
    model: Model, passes: Passes, spread: float, key: Array, states: State, given: Frame, seeds: Array, samples: Array
) -> Arrays:
    """Sample, for each row, the futures whose numbers are in `samples`."""
    temperature = passes.temperature if passes.samples else 0.0

    def future(runs: State, given: Frame, seed: Array, sample: Array) -> Arrays:
        # The mean of two motions need not be one, so the samples take the runs in turn.
        state = at(runs, sample % len(runs.mirrored))
        sample_key = jax.random.fold_in(jax.random.fold_in(key, seed), sample)
        future = synthesiser.sample_future(model, state, _as_seen(model, state, given), sample_key, spread, temperature)
        return _as_recorded(model, state, future.frame)

    row = jax.vmap(future, in_axes=(None, None, None, 0))
    return jax.vmap(row, in_axes=(1, 0, 0, None))(states, given, seeds, samples)


def _as_seen(model: Model, state: State, given: Frame) -> Frame:
    """Mirror the given frames for a run that sees the mirror image."""
    return mirror(model.spec.schema, given, jnp.full(len(given.first), state.mirrored)) if given.seen else given


def _as_recorded(model: Model, state: State, future: Observation) -> Arrays:
    """Turn generated points into values, with NaN for what is missing and any mirroring undone."""
    recorded = {}
    for name, entity_type in model.spec.entity_types.items():
        values = as_values(jnp.where(future.seen[name][..., None], future.points[name], jnp.nan))
        recorded[name] = jnp.where(state.mirrored, mirror_values(entity_type, values), values)
    return recorded
