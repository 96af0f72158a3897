"""`Detections`, which every reader of poses returns, and their conversion to a `Recording`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from svrnn_jax.data import names
from svrnn_jax.data.io.poses.matching import match_individuals
from svrnn_jax.data.limits import check_size
from svrnn_jax.data.recording import BODY, SIGNALS, Annotation, Recording, Up
from svrnn_jax.errors import UserError

LARGEST = 1e15
"""A number of this size or more is a tracker's way to say that the value is missing."""


@dataclass(frozen=True)
class Detections:
    """Holds what a reader found in a file: one row for each individual in each frame, in any order.

    A reader gives `joints` with `points`, or `columns` with `signals`, or both. It keeps the file's units, axes and
    frame numbers, and cleans nothing: `assemble` sorts the rows, follows anonymous individuals, blanks untrusted
    joints and checks the limits. For arrays that are shaped frames × entities, `from_grid` makes the rows.
    """

    format: str
    """The format's name, which `svrnn inspect` shows."""
    frames: Int[np.ndarray, "rows"]
    """The file's frame number of each row. Numbers may be skipped."""
    entities: Int[np.ndarray, "rows"] | None = None
    """Indices into `entity_names`, or -1 to drop a row. With None the individuals are anonymous: the rows of a frame
    are different individuals, who are matched from frame to frame by their `points`."""
    entity_names: Sequence[str] = ("0",)
    joints: Sequence[str] = ()
    """The joints' names. Names such as `left_wrist` and `RWrist` allow mirroring."""
    points: Float[np.ndarray, "rows joints axes"] | None = None
    """x, y and perhaps z, in any unit. A joint is missing if it has a NaN, or is all 0 or all -1."""
    confidence: Float[np.ndarray, "rows joints"] | None = None
    """The tracker's scores, from 0 to 1 or to 100. A joint whose score is NaN is trusted."""
    bones: Sequence[tuple[int, int]] = ()
    """Pairs of indices into `joints`. Without them, the bones are inferred."""
    up: Up | None = None
    """The vertical axis, if the format fixes it. Otherwise it is inferred."""
    columns: Sequence[str] = ()
    """The names of plain features, such as a sensor's channels."""
    signals: Float[np.ndarray, "rows columns"] | None = None
    times: Float[np.ndarray, "rows"] | None = None
    """In seconds. They give the frame rate."""
    subject: str = ""
    """Who was recorded, so that a split keeps their recordings on one side."""
    annotations: Sequence[Annotation] = ()
    """Labels that the file itself holds. Their `recording` is filled in later."""
    notes: Sequence[str] = ()
    """Sentences that tell the user how the file was read."""


def from_grid(
    format: str, frames: Int[np.ndarray, "time"], entities: Sequence[str] | None, **fields: Any
) -> Detections:
    """Make `Detections` from arrays that have a place for every entity in every frame, with NaN where one is absent.

    Args:
        format: The format's name.
        frames: The file's frame numbers.
        entities: A name for each entity, such as `["0"]` for a lone one. None if their order may change between frames.
        **fields: Other fields of `Detections`, such as `joints`. The arrays among them are shaped by frame:
            `points` is time × entities × joints × axes, `confidence` is time × entities × joints,
            `signals` is time × entities × columns, and `times` has one value for each frame.
    """
    grids = {name: fields[name] for name in ("points", "confidence", "signals") if fields.get(name) is not None}
    count = next(iter(grids.values())).shape[1]
    fields |= {name: grid.reshape(len(frames) * count, *grid.shape[2:]) for name, grid in grids.items()}
    if fields.get("times") is not None:
        fields["times"] = np.repeat(fields["times"], count)
    indices = None if entities is None else np.tile(np.arange(count), len(frames))
    return Detections(format, np.repeat(frames, count), indices, entities or (), **fields)


def assemble(detections: Detections, name: str, place: str, min_confidence: float) -> Recording:
    """Arrange detections as a recording of frames × entities. Of two rows for one entity and frame, the first counts.

    Args:
        detections: What a reader returned.
        name: The recording's name.
        place: Names the file in messages.
        min_confidence: A joint with a lower score, on a scale from 0 to 1, is missing.
    """
    if not len(detections.frames):
        raise UserError(f"{place} has no frames. Leave it out.")
    for given in (detections.joints, detections.columns, detections.entity_names):
        if len(set(given)) < len(given):
            repeated = next(entry for index, entry in enumerate(given) if entry in given[:index])
            raise UserError(f'{place} has the name "{names.join_names([repeated])}" twice. Give each its own.')
    rows = {}
    if detections.joints:
        rows[BODY] = _trusted_points(detections, min_confidence)
    if detections.columns and detections.signals is not None:
        rows[SIGNALS] = np.where(np.abs(detections.signals) < LARGEST, detections.signals, np.nan)
    if not rows:
        raise UserError(f"{place} has no joints or numeric columns. Name them like head_x, head_y, head_z.")

    frames, first_rows, steps = np.unique(detections.frames, return_index=True, return_inverse=True)
    width = sum(array[0].size for array in rows.values())
    entities, entity_names = detections.entities, tuple(detections.entity_names)
    if entities is None:
        seen_per_frame = np.bincount(steps, weights=np.isfinite(rows[BODY][..., 0]).any(axis=1))
        check_size(place, len(frames), int(seen_per_frame.max()), width)
        entities = match_individuals(steps, rows[BODY])
        entity_names = tuple(map(str, range(max(entities.max() + 1, 1))))
    check_size(place, len(frames), len(entity_names), width, len(detections.joints))

    used = np.flatnonzero(entities >= 0)
    kept = used[np.unique(steps[used] * len(entity_names) + entities[used], return_index=True)[1]]
    notes = ["Where a frame is repeated, its first row was used."] if len(kept) < len(used) else []
    values = {}
    for entity_type, array in rows.items():
        grid = np.full((len(frames), len(entity_names), *array.shape[1:]), np.nan)
        grid[steps[kept], entities[kept]] = array[kept]
        values[entity_type] = grid.reshape(*grid.shape[:2], -1)
    return Recording(
        name,
        frames.astype(np.int64),
        values,
        dict.fromkeys(values, entity_names),
        subjects=(detections.subject,) if detections.subject else (),
        place=place,
        format=detections.format,
        joints=tuple(detections.joints),
        bones=tuple(detections.bones),
        up=detections.up,
        columns=tuple(detections.columns),
        times=None if detections.times is None else _rising_times(detections.times[first_rows], frames, place),
        annotations=tuple(annotation._replace(recording=name) for annotation in detections.annotations),
        notes=(*detections.notes, *notes),
    )


def unfilled(points: Float[np.ndarray, "rows joints axes"]) -> tuple[np.ndarray, np.ndarray]:
    """Find trackers' placeholders. Return two masks of rows × joints: all 0; and all -1 or lacking a number."""
    # Axis by axis, which is far faster than reducing over a last axis of two or three.
    axes = np.ascontiguousarray(points.transpose(2, 0, 1))
    return np.asarray(~axes.any(axis=0)), (axes == -1).all(axis=0) | ~(np.abs(axes) < LARGEST).all(axis=0)


def unsure(confidence: Float[np.ndarray, "rows joints"], min_confidence: float) -> Bool[np.ndarray, "rows joints"]:
    """Find the joints that score below `min_confidence` (0 to 1). The scores may be shares or percentages."""
    return confidence < min_confidence * (100 if np.mean(confidence[:1000] > 2) > 0.25 else 1)


def _trusted_points(detections: Detections, min_confidence: float) -> Float[np.ndarray, "rows joints axes"]:
    """Put NaN for the joints that are blank, unsure, or filled with 0 or -1."""
    points = detections.points
    assert points is not None, "Detections that name joints need points"
    zero, blank = unfilled(points)
    missing = zero | blank
    seen = ~missing.all(axis=1)
    at_origin = np.flatnonzero(seen.any() & missing[seen].all(axis=0) & zero.any(axis=0))
    if len(at_origin):
        # A joint that is always at the origin, with the others around it, is the root of centred poses.
        others = points[~missing]
        low, high = np.percentile(others[:: len(others) // 5000 + 1], [10, 90], axis=0)
        if (np.abs(low + high) / 2 <= 0.6 * (high - low).max()).all():
            root = next((joint for joint in names.named_roots(detections.joints) if joint in at_origin), at_origin[0])
            missing[:, root] = ~(seen & zero[:, root])
    if detections.confidence is not None:
        missing |= unsure(detections.confidence, min_confidence)
    return np.where(missing[..., None], np.nan, points)


def _rising_times(times: np.ndarray, frames: np.ndarray, place: str) -> np.ndarray:
    """Interpolate from the frame numbers any times that are blank or that repeat, as a coarse clock's do."""
    if (np.diff(times) > 0).all():
        return times
    known = np.flatnonzero(np.isfinite(times))
    if len(reversals := frames[known[1:]][np.diff(times[known]) < 0]):
        raise UserError(f"{place}: time runs backwards at frame {reversals[0]}. Put each recording in its own file.")
    distinct, first = np.unique(times[known], return_index=True)
    if len(distinct) < 2:
        raise UserError(f"{place}: its time never changes. Remove that column, and give --fps.")
    anchors = frames[known[first]]
    inside = frames.clip(anchors[0], anchors[-1])
    return np.interp(inside, anchors, distinct) + (frames - inside) * np.ptp(distinct) / np.ptp(anchors)
