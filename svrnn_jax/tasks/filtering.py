"""Running a model over recordings with every label hidden. Every task starts here."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from svrnn_jax.data.batching import Frame, aligned_batch, entity_slots, make_store
from svrnn_jax.data.recording import Recording
from svrnn_jax.model.geometry import mirror
from svrnn_jax.model.noise import Noise, draw_noise
from svrnn_jax.model.parts import Arrays, Model
from svrnn_jax.model.scans import hide_labels, imagine, observe
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.step import State, beliefs, initial_state, next_beliefs, slots_of
from svrnn_jax.model.trees import at, join, select
from svrnn_jax.settings import Count, Positive, Settings

_MAX_ROWS, _MAX_ENTITIES = 16, 64
"""The most recordings in a batch, and the most entities in all of them, so that crowds take no more memory."""
_CHUNK, _LONG_CHUNK = 16, 256
"""Recordings run side by side in chunks of this many frames, so two compiled programs serve every length."""

type ByLevel = dict[str, np.ndarray]


class Passes(Settings, frozen=True):
    """The runs of the model whose results are averaged."""

    mirror: bool = False
    """Also run on the mirror image. This needs a model that was trained on mirror images."""
    samples: Count = 0
    """If not 0, make this many runs with sampled labels and latents in place of one without noise."""
    temperature: Positive = 0.1
    """The Gumbel-softmax temperature of the sampled labels."""

    @property
    def mirrored(self) -> np.ndarray:
        """For each run, whether it sees the mirror image."""
        return np.tile([False, True] if self.mirror else [False], max(self.samples, 1))

    def noise(self, spec: Spec, key: PRNGKeyArray, slots: dict[str, int], frames: int) -> Noise:
        """Draw the noise of `frames` frames of one run, which is none unless runs are sampled."""
        return draw_noise(spec, key, slots, frames, temperature=self.temperature) if self.samples else Noise()


class Lookahead(NamedTuple):
    """How many steps ahead labels are expected, and over how many sampled futures. The first step needs none."""

    steps: int = 1
    futures: int = 1


class FilteredBatch(NamedTuple):
    """The results of several recordings, with one in each row."""

    indices: np.ndarray
    """Which recordings fill the first rows. Any other rows repeat them."""
    state: State
    """Runs × rows: the state after each recording's last frame."""
    current: ByLevel
    """Rows × time × entities × classes."""
    following: ByLevel
    """Rows × time × entities × steps ahead × classes."""


def filter_beliefs(
    model: Model, passes: Passes, recordings: Sequence[Recording], key: PRNGKeyArray, lookahead: Lookahead
) -> list[tuple[ByLevel, ByLevel]]:
    """Give each recording's row of `FilteredBatch.current` and `.following`, without the padding."""
    results = {}
    for batch in filter_batches(model, passes, recordings, key, lookahead):
        for row, index in enumerate(batch.indices):
            recording, current, following = recordings[index], {}, {}
            for level in model.spec.schema.levels:
                unpadded = np.s_[row, : len(recording), : len(recording.holders(level))]
                current[level.name] = batch.current[level.name][unpadded]
                following[level.name] = batch.following[level.name][unpadded]
            results[index] = current, following
    return [results[index] for index in range(len(recordings))]


def filter_batches(
    model: Model, passes: Passes, recordings: Sequence[Recording], key: PRNGKeyArray, lookahead: Lookahead
) -> Iterator[FilteredBatch]:
    """Run over the recordings in batches of similar length. `key` is used only for sampled passes and futures."""
    # Models that differ only in their synthesiser share one compiled program.
    model = model.without_synthesiser
    slots = entity_slots(model.spec.schema, recordings)
    order = np.argsort([len(recording) for recording in recordings], kind="stable")
    # The batch size is a power of two, so that few are compiled: rounded down for the entities, and up for the rest.
    fitting = 1 << max((_MAX_ENTITIES // sum(slots.values())).bit_length() - 1, 0)
    batch_size = min(_MAX_ROWS, fitting, 1 << (len(recordings) - 1).bit_length())
    shapes = _state_shapes(model.spec, tuple(slots.items()))
    for indices in np.split(order, range(batch_size, len(order), batch_size)):
        store = make_store(model.spec.schema, [recordings[index] for index in indices.tolist()], slots)
        rows = np.arange(batch_size) % len(indices)
        state = jax.tree.map(lambda leaf: np.zeros((len(passes.mirrored), batch_size, *leaf.shape), leaf.dtype), shapes)
        # Noise is drawn for each chunk, so with noise the length of the chunks must not depend on the recording.
        size = _CHUNK if passes.samples or lookahead.steps > 1 or store.lengths.max() < 8 * _LONG_CHUNK else _LONG_CHUNK
        chunks = []
        for start in range(0, store.lengths.max(), size):
            frames = aligned_batch(store, rows, start + np.arange(size))
            outputs = _filter_chunk(model, passes, lookahead, state, frames, store.lengths[rows], start, key)
            state, chunk = jax.device_get(outputs)
            chunks.append(chunk)
        yield FilteredBatch(indices, state, *join(np.concatenate, chunks, axis=1))


@cache
def _state_shapes(spec: Spec, slots: tuple[tuple[str, int], ...]) -> State:
    return jax.eval_shape(lambda: initial_state(spec, dict(slots)))


@partial(jax.jit, static_argnums=(1, 2))
def _filter_chunk(
    model: Model,
    passes: Passes,
    lookahead: Lookahead,
    states: State,
    frames: Frame,
    lengths: Array,
    start: int,
    key: PRNGKeyArray,
) -> tuple[State, tuple[Arrays, Arrays]]:
    """Advance the states of runs × rows over a chunk that begins at frame `start` of recordings of these `lengths`."""
    spec, size = model.spec, frames.first.shape[1]

    def row(mirrored: ArrayLike, key: PRNGKeyArray, state: State, frames: Frame, length: Array) -> Any:
        noise = passes.noise(spec, key, slots_of(frames), size)
        after, outputs = observe(model, state, mirror(spec.schema, frames, jnp.full(size, mirrored)), noise)
        last = at(after, jnp.clip(length - start - 1, 0, size - 1))
        current = jax.vmap(partial(beliefs, spec))(outputs.posterior_logits)
        following = jax.vmap(partial(_look_ahead, model, passes, lookahead, key))(after)
        return select(length > start, last, state), (current, following)

    # All rows of a run share their noise, so a recording's result does not depend on which row it got.
    runs = jax.vmap(jax.vmap(row, in_axes=(None, None, 0, 0, 0)), in_axes=(0, 0, 0, None, None))
    keys = jax.random.split(jax.random.fold_in(key, start), len(passes.mirrored))
    states, probabilities = runs(passes.mirrored, keys, states, hide_labels(frames), lengths)
    return states, jax.tree.map(partial(jnp.mean, axis=0), probabilities)


def _look_ahead(model: Model, passes: Passes, lookahead: Lookahead, key: PRNGKeyArray, state: State) -> Arrays:
    """Average the prior's probabilities, as entities × steps × classes, over futures with drawn labels and latents."""
    if lookahead.steps == 1:
        return at(next_beliefs(model, state), np.s_[:, None])

    def future(key: PRNGKeyArray) -> Arrays:
        noise = draw_noise(model.spec, key, state.slots, lookahead.steps - 1, temperature=passes.temperature)
        last_state, generated = imagine(model, state, lookahead.steps - 1, None, noise)
        last = next_beliefs(model, last_state)
        return {name: jnp.stack([*earlier, last[name]], axis=1) for name, earlier in generated.beliefs.items()}

    futures = jax.lax.map(future, jax.random.split(jax.random.fold_in(key, 1), lookahead.futures))
    return jax.tree.map(partial(jnp.mean, axis=0), futures)
