"""Recordings as arrays of a fixed shape: packed end to end for training, or side by side for prediction."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from svrnn_jax.data.memmap import concatenate_blocks
from svrnn_jax.data.recording import UNKNOWN, Recording, Schema, blend, entity_slots
from svrnn_jax.data.segments import runs
from svrnn_jax.settings import Amount, Count, Settings, Share, Size

_PADDING = Recording("", np.arange(1), {}, {})
"""One frame with no entity."""


class Frame(NamedTuple):
    """The model's input at one frame. With leading axes, the same tuple holds a sequence or a batch."""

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
        """The frame without its values, so that generation which is given no entity skips encoding them."""
        return self._replace(values={}, seen={})


class Packing(Settings, frozen=True):
    """How training batches are cut from the recordings.

    A batch is `rows` × `frames`. Each row is filled with pieces, which are cut from whole recordings or from stretches.
    A stretch is a run of frames with one label.
    """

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
    """Recordings end to end, padded to the same number of entities. One frame of padding follows the last."""

    values: dict[str, np.ndarray]
    """By entity type: frames × entities × size."""
    labels: dict[str, np.ndarray]
    """By level: frames × entities."""
    starts: np.ndarray
    """The index of each recording's first frame."""
    lengths: np.ndarray
    stretches: np.ndarray
    """A row for each run of one label: its level, recording and class, and its start and stop in that recording."""


def make_store(schema: Schema, recordings: Sequence[Recording], slots: dict[str, int] | None = None) -> Store:
    """Lay the recordings end to end, each padded to `slots` entities of each type, or by default to `entity_slots`."""
    slots = slots or entity_slots(schema, recordings)
    lengths = np.array([len(recording) for recording in recordings])
    starts, total = np.cumsum(lengths) - lengths, int(lengths.sum()) + 1
    values = {}
    for entity_type in schema.types:
        shape = (slots[entity_type.name], entity_type.size)
        blocks = (_padded_values(recording, entity_type.name, shape) for recording in (*recordings, _PADDING))
        values[entity_type.name] = concatenate_blocks(blocks, (total, *shape))
    labels = {}
    for level in schema.levels:
        labels[level.name] = np.full((total, slots[level.entity_type] if level.entity_type else 1), UNKNOWN, np.int32)
    for start, recording in zip(starts, recordings, strict=True):
        for name, known in recording.labels.items():
            labels[name][start : start + len(known), : known.shape[1]] = known
    stretches = []
    for level_index, known in enumerate(labels.values()):
        for index, (start, length) in enumerate(zip(starts, lengths, strict=True)):
            for entity_labels in known[start : start + length].T:
                stretches += [(level_index, index, *run) for run in runs(entity_labels)]
    return Store(values, labels, starts, lengths, np.array(stretches, int).reshape(-1, 5))


def packed_batch(store: Store, packing: Packing, rng: np.random.Generator, rows: range | None = None) -> Frame:
    """Draw a training batch, rows × frames, of random pieces end to end.

    A row's last piece is cut where the row ends, so there is no padding.

    Args:
        store: The recordings to draw from.
        packing: The shape of the batch, and how pieces are cut.
        rng: Gives the same draws whichever `rows` are asked for.
        rows: The rows to read, such as one host's share. The default is all. Any beyond `packing.rows` are padding.
    """
    total = packing.rows * packing.frames
    # One more row than is filled stays padding, which is the store's last frame.
    positions = np.full(total + packing.frames, store.lengths.sum(), float)
    first, labelled = np.zeros((2, len(positions)), bool)
    spans = _draw_spans(store, packing, rng)
    filled = 0
    while filled < total:
        origin, last, late_start = next(spans)
        speed = np.exp(rng.uniform(-packing.speed, packing.speed))
        latest_start = max(last - speed * max(packing.window - 1, 0), 0)
        start = np.floor(rng.uniform(0, late_start) * (np.floor(latest_start) + 1))
        length = min(int((last - start) / speed) + 1, packing.window or np.inf)
        times = np.arange(min(length, packing.frames - filled % packing.frames))
        positions[filled + times] = origin + np.minimum(start + speed * times, last)
        labelled[filled + times] = times >= length - (packing.labelled_frames or length)
        spliced = filled % packing.frames and packing.splice and rng.random() < packing.splice
        first[filled] = not spliced
        filled += len(times)
    labelled[:total] &= rng.random(total) >= packing.unlabelled
    wanted = np.minimum(rows or range(packing.rows), packing.rows)[:, None] * packing.frames + np.arange(packing.frames)
    batch = _gather(store, positions[wanted], first[wanted])
    labels = {name: np.where(labelled[wanted, None], known, UNKNOWN) for name, known in batch.labels.items()}
    return batch._replace(labels=labels)


def aligned_batch(store: Store, recordings: np.ndarray, times: np.ndarray) -> Frame:
    """Read a batch with one recording in each row. Frames past a recording's end are padding.

    Args:
        store: The recordings to read from.
        recordings: The index of each row's recording.
        times: The frame indices within a recording: one vector for all rows, or rows × frames.
    """
    inside = times < store.lengths[recordings, None]
    positions = np.where(inside, store.starts[recordings, None] + times, store.lengths.sum())
    return _gather(store, positions, np.broadcast_to(times == 0, positions.shape))


def blank_frames(schema: Schema) -> Frame:
    """Make one frame of padding with one entity of each type, for working out shapes."""
    return _gather(make_store(schema, [_PADDING]), np.zeros(1), np.ones(1, bool))


def _padded_values(recording: Recording, entity_type: str, shape: tuple[int, int]) -> np.ndarray:
    """Give one type's values, with absent entities added to make each frame this shape."""
    values = recording.values.get(entity_type, np.empty((len(recording), 0, shape[1])))
    absent = np.full((len(recording), shape[0] - values.shape[1], shape[1]), np.nan, np.float32)
    return np.concatenate([values, absent], axis=1) if absent.size else values


def _draw_spans(store: Store, packing: Packing, rng: np.random.Generator) -> Iterator[tuple[int, int, float]]:
    """Draw recordings and stretches to cut pieces from, without end.

    Yields:
        The span's first frame in the store, its last frame counted from there, and the `late_start` for its piece.
    """
    cumulative = np.cumsum(_stretch_weights(store, packing))
    while True:
        if packing.stretches and len(cumulative) and rng.random() < packing.stretches:
            _, index, _, start, stop = store.stretches[np.searchsorted(cumulative, rng.uniform(0, cumulative[-1]))]
            if packing.roam and rng.uniform(0, stop - start) > packing.window:
                yield store.starts[index] + start, stop - start - 1, 1.0
            else:
                start -= np.clip(rng.integers(-packing.lead_in // 2, packing.lead_in + 1), 0, start)
                yield store.starts[index] + start, stop - start - 1, 0 if packing.lead_in else packing.late_start
        else:
            drawn = rng.integers(store.lengths.sum() if packing.by_length else len(store.lengths))
            index = np.searchsorted(store.starts, drawn, "right") - 1 if packing.by_length else drawn
            yield store.starts[index], store.lengths[index] - 1, packing.late_start


def _stretch_weights(store: Store, packing: Packing) -> np.ndarray:
    """Weigh the stretches so that every level gets the same share of frames, and so does every class within it."""
    levels, _, classes, starts, stops = store.stretches.T
    piece_frames = np.minimum(stops - starts, packing.window or np.inf)
    weights = (stops - starts) / piece_frames if packing.roam else np.ones(len(levels))
    for level in np.unique(levels):
        in_level = levels == level
        class_frames = np.bincount(classes[in_level], (weights * piece_frames)[in_level])
        weights[in_level] = weights[in_level] / class_frames[classes[in_level]] / np.count_nonzero(class_frames)
    return weights


def _gather(store: Store, positions: np.ndarray, first: np.ndarray) -> Frame:
    """Read the frames at these positions in the store, interpolated where a position is not whole."""
    before, after, nearest = (rounded(positions).astype(int) for rounded in (np.floor, np.ceil, np.rint))
    share = (positions - before).astype(np.float32)[..., None, None]
    values = {}
    for name, array in store.values.items():
        values[name] = blend(array[before], array[after], share) if share.any() else array[before]
    seen = {name: np.isfinite(array) for name, array in values.items()}
    labels = {name: array[nearest] for name, array in store.labels.items()}
    return Frame(values, seen, labels, first, mirrored=np.zeros_like(first))
