"""Recordings as arrays of a fixed shape: packed end to end for training, or side by side for prediction."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from svrnn_jax.data.memmap import concatenate_blocks
from svrnn_jax.data.recording import UNKNOWN, Recording, Schema, blend
from svrnn_jax.data.segments import runs
from svrnn_jax.settings import Amount, Count, Settings, Share, Size


class Frame(NamedTuple):
    """What is given of one frame. With leading axes, the same tuple holds a sequence or a batch."""

    values: dict[str, Any]
    """By entity type: entities × size. Ignored where not `seen`."""
    seen: dict[str, Any]
    """Shaped like `values`. An entity with nothing seen is absent, and a frame with no entity is padding."""
    labels: dict[str, Any]
    """By level: a class index or `UNKNOWN` for each entity."""
    first: Any
    """Whether a recording starts here, which resets the state."""
    mirrored: Any
    """Whether this is the mirror image of what was recorded."""

    @property
    def labels_alone(self) -> "Frame":
        """For generation that is given no entity, which then skips the work of taking one in."""
        return self._replace(values={}, seen={})


class Packing(Settings, frozen=True):
    """How training batches are cut from the recordings."""

    rows: Size = 8
    frames: Size = 48
    late_start: Share = 0.2
    """A piece starts at random within this first share of its recording, or of the starts that leave a whole window."""
    speed: Amount = 0.45
    """A piece is played at a speed of exp(±speed)."""
    window: Count = 0
    """If not 0, no piece has more frames than this."""
    labelled_frames: Count = 0
    """If not 0, only this many frames at the end of a piece keep their labels."""
    by_length: bool = False
    """Draw a recording as often as it is long, which suits windows of recordings that differ in length."""
    unlabelled: Share = 0.0
    """The chance that a frame loses its labels."""
    stretches: Share = 0.0
    """The chance that a piece is cut from one labelled stretch. Every class gets about as many such frames."""
    lead_in: Count = 0
    """If not 0, those pieces never start late: a third start on time, and the rest up to this many frames early."""
    roam: bool = False
    """A piece of a stretch that is longer than the window may start anywhere in it, in spite of `lead_in`."""
    splice: Share = 0.0
    """The chance that a piece follows the one before with no reset, so that the order of actions tells nothing."""


class Store(NamedTuple):
    """Recordings end to end, padded to the same entities. One frame of padding follows the last."""

    values: dict[str, np.ndarray]
    labels: dict[str, np.ndarray]
    starts: np.ndarray
    lengths: np.ndarray
    stretches: np.ndarray
    """The level, recording, class, start and stop of each run of one label."""


def entity_slots(schema: Schema, recordings: Sequence[Recording]) -> dict[str, int]:
    """The most entities of each type in any one recording."""
    return {kind.name: max(1, *(len(one.entities.get(kind.name, ())) for one in recordings)) for kind in schema.types}


def make_store(schema: Schema, recordings: Sequence[Recording], slots: dict[str, int] | None = None) -> Store:
    slots = slots or entity_slots(schema, recordings)
    lengths = np.array([len(recording) for recording in recordings])
    starts, total = np.cumsum(lengths) - lengths, int(lengths.sum()) + 1
    values = {}
    for kind in schema.types:
        shape = (slots[kind.name], kind.size)
        blocks = (_padded(one.values.get(kind.name), len(one), shape) for one in recordings)
        values[kind.name] = concatenate_blocks(chain(blocks, [_padded(None, 1, shape)]), (total, *shape))
    labels = {
        level.name: np.full((total, slots[level.entity_type] if level.entity_type else 1), UNKNOWN, np.int32)
        for level in schema.levels
    }
    for start, recording in zip(starts, recordings, strict=True):
        for name, own in recording.labels.items():
            labels[name][start : start + len(own), : own.shape[1]] = own
    stretches = [
        (level, index, *run)
        for level, known in enumerate(labels.values())
        for index, (start, length) in enumerate(zip(starts, lengths, strict=True))
        for column in known[start : start + length].T
        for run in runs(column)
    ]
    return Store(values, labels, starts, lengths, np.array(stretches, int).reshape(-1, 5))


def packed_batch(store: Store, packing: Packing, rng: np.random.Generator, rows: range | None = None) -> Frame:
    """Rows of random pieces end to end. A row's last piece is cut where the row ends, so there is no padding.

    With `rows`, only those are read from the store. Any beyond `packing.rows` are padding.
    """
    total = packing.rows * packing.frames
    position, first, labelled = np.empty(total), np.zeros(total, bool), np.zeros(total, bool)
    filled, spans = 0, _spans(store, packing, rng)
    while filled < total:
        origin, last, late_start = next(spans)
        speed = np.exp(rng.uniform(-packing.speed, packing.speed))
        latest_start = max(last - speed * max(packing.window - 1, 0), 0)
        start = np.floor(rng.uniform(0, late_start) * (np.floor(latest_start) + 1))
        length = int((last - start) / speed) + 1
        length = min(length, packing.window or length)
        times = np.arange(min(length, packing.frames - filled % packing.frames))
        position[filled + times] = origin + np.minimum(start + speed * times, last)
        labelled[filled + times] = times >= length - (packing.labelled_frames or length)
        first[filled] = not (filled % packing.frames and packing.splice and rng.random() < packing.splice)
        filled += len(times)
    labelled &= rng.random(total) >= packing.unlabelled
    own = np.minimum(rows or range(packing.rows), packing.rows)
    position, first, kept = (
        np.append(array, np.full(packing.frames, padding)).reshape(-1, packing.frames)[own]
        for array, padding in ((position, store.lengths.sum()), (first, False), (labelled, False))
    )
    batch = _gather(store, position, first)
    return batch._replace(labels={name: np.where(kept[..., None], own, UNKNOWN) for name, own in batch.labels.items()})


def aligned_batch(store: Store, recordings: np.ndarray, times: np.ndarray) -> Frame:
    """One row for each of these recordings, at these frame indices. Frames past a recording's end are padding."""
    inside = times < store.lengths[recordings, None]
    position = np.where(inside, store.starts[recordings, None] + times, store.lengths.sum())
    return _gather(store, position, np.broadcast_to(times == 0, position.shape))


def blank_frames(schema: Schema) -> Frame:
    """One frame of padding with one entity of each type, for working out shapes."""
    store = make_store(schema, [Recording("", np.arange(1), {}, {})])
    return _gather(store, np.zeros(1), np.ones(1, bool))


def _padded(values: np.ndarray | None, frames: int, shape: tuple[int, int]) -> np.ndarray:
    if values is None:
        return np.full((frames, *shape), np.nan)
    absent = shape[0] - values.shape[1]
    return np.concatenate([values, np.full((frames, absent, shape[1]), np.nan, np.float32)], 1) if absent else values


def _spans(store: Store, packing: Packing, rng: np.random.Generator) -> Iterator[tuple[int, int, float]]:
    """Random recordings and stretches without end: each one's place in the store, last frame and late start."""
    odds = np.cumsum(_stretch_odds(store, packing))
    while True:
        if packing.stretches and len(odds) and rng.random() < packing.stretches:
            _, index, _, start, stop = store.stretches[np.searchsorted(odds, rng.uniform(0, odds[-1]))]
            if packing.roam and rng.uniform(0, stop - start) > packing.window:
                yield store.starts[index] + start, stop - start - 1, 1.0
                continue
            start -= np.clip(rng.integers(-packing.lead_in // 2, packing.lead_in + 1), 0, start)
            yield store.starts[index] + start, stop - start - 1, 0 if packing.lead_in else packing.late_start
        else:
            index = rng.integers(store.lengths.sum() if packing.by_length else len(store.lengths))
            index = np.searchsorted(store.starts, index, "right") - 1 if packing.by_length else index
            yield store.starts[index], store.lengths[index] - 1, packing.late_start


def _stretch_odds(store: Store, packing: Packing) -> np.ndarray:
    """Every level gets the same share of frames, and so does every class within it."""
    levels, _, classes, starts, stops = store.stretches.T
    frames, odds = np.minimum(stops - starts, packing.window or np.inf), np.zeros(len(levels))
    for level in np.unique(levels):
        own = levels == level
        turns = (stops - starts)[own] / frames[own] if packing.roam else 1
        totals = np.bincount(classes[own], turns * frames[own])
        odds[own] = turns / totals[classes[own]] / np.count_nonzero(totals)
    return odds


def _gather(store: Store, position: np.ndarray, first: np.ndarray) -> Frame:
    """The frames at these positions, interpolated where a position is not whole."""
    before, after, nearest = (rounded(position).astype(int) for rounded in (np.floor, np.ceil, np.rint))
    share = (position - before).astype(np.float32)[..., None, None]
    values = {
        name: blend(array[before], array[after], share) if share.any() else array[before]
        for name, array in store.values.items()
    }
    seen = {name: np.isfinite(array) for name, array in values.items()}
    labels = {name: array[nearest] for name, array in store.labels.items()}
    return Frame(values, seen, labels, first, np.zeros_like(first))
