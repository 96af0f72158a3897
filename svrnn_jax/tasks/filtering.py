"""Running a model over recordings with every label hidden. Every task starts here."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from svrnn_jax.data.batching import Frame, aligned_batch, entity_slots, make_store
from svrnn_jax.data.recording import UNKNOWN, Recording, Schema
from svrnn_jax.model.geometry import mirror
from svrnn_jax.model.noise import Noise, draw_noise
from svrnn_jax.model.parts import Arrays, Model, select
from svrnn_jax.model.scans import imagine, observe
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.step import State, beliefs, initial_state, next_beliefs, slots_of
from svrnn_jax.settings import Count, Settings

LANES = 16
_MOST_ENTITIES = 64
"""Over all lanes, so that crowded scenes take no more memory."""
CHUNK, LONG_CHUNK = 16, 256
"""Recordings run side by side in pieces of this many frames, so two compiled programs serve every length."""


class Passes(Settings, frozen=True):
    """The runs of the model whose results are averaged."""

    mirror: bool = False
    """Also run on the mirror image. This needs a model that was trained on mirror images."""
    samples: Count = 0
    """If not 0, make this many runs with sampled labels and latents in place of one without noise."""
    temperature: Annotated[float, msgspec.Meta(gt=0)] = 0.1
    """Of the sampled labels."""

    @property
    def mirrored(self) -> np.ndarray:
        """For each run, whether it sees the mirror image."""
        return np.tile([False, True] if self.mirror else [False], max(self.samples, 1))

    def noise(self, spec: Spec, key: PRNGKeyArray, slots: dict[str, int], frames: int) -> Noise:
        return draw_noise(spec, key, slots, frames, temperature=self.temperature) if self.samples else Noise()


class Lookahead(NamedTuple):
    """How many steps ahead labels are expected, and over how many sampled futures. The first step needs none."""

    steps: int = 1
    futures: int = 1


_NEXT_FRAME = Lookahead()


class Filtered(NamedTuple):
    """The results of up to `LANES` recordings."""

    indices: np.ndarray
    """Which recordings fill the first lanes."""
    state: State
    """Runs × lanes: the state after each recording's last frame."""
    current: dict[str, np.ndarray]
    """By level: lanes × time × entities × classes."""
    following: dict[str, np.ndarray]
    """By level: lanes × time × entities × steps ahead × classes."""


def run_filter(
    model: Model, passes: Passes, recordings: Sequence[Recording], key: PRNGKeyArray, reach: Lookahead = _NEXT_FRAME
) -> Iterator[Filtered]:
    """Run over the recordings in groups of similar length. `key` is used only for sampled passes and futures."""
    # Models that differ only in their synthesiser share one compiled program.
    model = model.without_synthesiser
    schema = model.spec.schema
    slots = entity_slots(schema, recordings)
    order = np.argsort([len(recording) for recording in recordings], kind="stable")
    room = 1 << max((_MOST_ENTITIES // sum(slots.values())).bit_length() - 1, 0)
    lanes = min(LANES, room, 1 << (len(recordings) - 1).bit_length())
    shapes = _state_shapes(model.spec, tuple(slots.items()))
    for indices in np.split(order, range(lanes, len(order), lanes)):
        store = make_store(schema, [recordings[index] for index in indices.tolist()], slots)
        rows = np.arange(lanes) % len(indices)
        blank = jax.tree.map(lambda leaf: np.zeros((len(passes.mirrored), lanes, *leaf.shape), leaf.dtype), shapes)
        state, chunks = blank, []
        # Noise is drawn for each piece, so with noise the length of the pieces must not depend on the recording.
        size = CHUNK if passes.samples or reach.steps > 1 or store.lengths.max() < 8 * LONG_CHUNK else LONG_CHUNK
        for start in range(0, store.lengths.max(), size):
            frames = aligned_batch(store, rows, start + np.arange(size))
            found = _filter_chunk(model, passes, reach, state, frames, store.lengths[rows], start, key)
            state, chunk = jax.device_get(found)
            chunks.append(chunk)
        yield Filtered(indices, state, *jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *chunks))


def unpad(schema: Schema, arrays: dict[str, np.ndarray], lane: int, recording: Recording) -> dict[str, np.ndarray]:
    """One lane of a group's results, without the frames and entities that pad it."""
    return {
        level.name: arrays[level.name][lane, : len(recording), : len(recording.holders(level))]
        for level in schema.levels
    }


@cache
def _state_shapes(spec: Spec, slots: tuple[tuple[str, int], ...]) -> State:
    return jax.eval_shape(lambda: initial_state(spec, dict(slots)))


@partial(jax.jit, static_argnums=(1, 2))
def _filter_chunk(
    model: Model,
    passes: Passes,
    reach: Lookahead,
    states: State,
    frames: Frame,
    lengths: Array,
    start: int,
    key: PRNGKeyArray,
) -> tuple[State, tuple[Arrays, Arrays]]:
    spec, size = model.spec, frames.first.shape[1]
    frames = frames._replace(labels=jax.tree.map(lambda labels: jnp.full_like(labels, UNKNOWN), frames.labels))

    def lane(mirrored: ArrayLike, key: PRNGKeyArray, state: State, frames: Frame, length: Array) -> Any:
        noise = passes.noise(spec, key, slots_of(frames), size)
        after, evidence = observe(model, state, mirror(spec.schema, frames, jnp.full(size, mirrored)), noise)
        last = jax.tree.map(lambda leaf: leaf[jnp.clip(length - start - 1, 0, size - 1)], after)
        current = jax.vmap(partial(beliefs, spec))(evidence.posterior_logits)
        following = jax.vmap(partial(_outlook, model, passes, reach, key))(after)
        return select(length > start, last, state), (current, following)

    # All lanes of a run share their noise, so a recording's result does not depend on which lane it got.
    run = jax.vmap(lane, in_axes=(None, None, 0, 0, 0))
    keys = jax.random.split(jax.random.fold_in(key, start), len(passes.mirrored))
    states, probabilities = jax.vmap(run, in_axes=(0, 0, 0, None, None))(passes.mirrored, keys, states, frames, lengths)
    return states, jax.tree.map(lambda runs: runs.mean(axis=0), probabilities)


def _outlook(model: Model, passes: Passes, reach: Lookahead, key: PRNGKeyArray, state: State) -> Arrays:
    """Entities × steps × classes. Each future draws labels and latents, and gives the prior's probabilities."""
    if reach.steps == 1:
        return jax.tree.map(lambda belief: belief[:, None], next_beliefs(model, state))

    def future(key: PRNGKeyArray) -> Arrays:
        noise = draw_noise(model.spec, key, state.slots, reach.steps - 1, temperature=passes.temperature)
        last, imagined = imagine(model, state, reach.steps - 1, None, noise)
        return jax.tree.map(
            lambda most, end: jnp.stack([*most, end], axis=1), imagined.beliefs, next_beliefs(model, last)
        )

    futures = jax.lax.map(future, jax.random.split(jax.random.fold_in(key, 1), reach.futures))
    return jax.tree.map(lambda beliefs: beliefs.mean(axis=0), futures)
