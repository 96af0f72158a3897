"""Forecasting the frames that follow a recording."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from svrnn_jax.data.recording import Recording
from svrnn_jax.model.geometry import as_values, mirror_values
from svrnn_jax.model.parts import Arrays, Model
from svrnn_jax.model.scans import imagine
from svrnn_jax.model.step import State
from svrnn_jax.tasks.watch import Passes, watch


def forecast(
    model: Model, passes: Passes, recordings: Sequence[Recording], frames: int, key: PRNGKeyArray
) -> list[Recording]:
    """The `frames` frames after each recording, in its own units. A value missing from its last frame stays missing."""
    watch_key, imagine_key = jax.random.split(key)
    found = {}
    for group in watch(model, passes, recordings, watch_key):
        values = jax.device_get(_mean_future(model, passes, frames, group.state, imagine_key))
        for lane, index in enumerate(group.indices):
            past = recordings[index]
            own = {name: values[name][lane, :, : len(entities)] for name, entities in past.entities.items()}
            found[index] = replace(past, frames=past.frames[-1] + 1 + np.arange(frames), values=own, labels={})
    return [found[index] for index in range(len(recordings))]


@partial(jax.jit, static_argnums=(1, 2))
def _mean_future(model: Model, passes: Passes, frames: int, states: State, key: PRNGKeyArray) -> Arrays:
    def lane(key: PRNGKeyArray, state: State) -> Arrays:
        future = imagine(model, state, frames, None, passes.noise(model.spec, key, state.slots, frames))[1].frame
        values = {}
        for kind in model.spec.schema.types:
            own = as_values(jnp.where(future.seen[kind.name][..., None], future.points[kind.name], jnp.nan))
            values[kind.name] = jnp.where(state.mirrored, mirror_values(kind, own), own)
        return values

    runs = jax.vmap(jax.vmap(lane, in_axes=(None, 0)))(jax.random.split(key, len(passes.mirrored)), states)
    return jax.tree.map(lambda values: values.mean(axis=0), runs)
