"""What every reader ends with: detections in, a tidy `Recording` out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from svrnn_jax.data import names
from svrnn_jax.data.io.poses.matching import match_individuals
from svrnn_jax.data.limits import check_size
from svrnn_jax.data.recording import BODY, SIGNALS, Annotation, Recording, Up
from svrnn_jax.errors import UserError

LARGEST = 1e15


@dataclass(frozen=True)
class Detections:
    """One row for each individual in each frame, in any order."""

    format: str
    frames: Int[np.ndarray, "rows"]
    entities: Int[np.ndarray, "rows"] | None = None
    """Indices into `names`. None means anonymous: rows of one frame are different individuals, in no fixed order."""
    names: Sequence[str] = ("0",)
    joints: Sequence[str] = ()
    points: Float[np.ndarray, "rows joints axes"] | None = None
    confidence: Float[np.ndarray, "rows joints"] | None = None
    bones: Sequence[tuple[int, int]] = ()
    up: Up | None = None
    columns: Sequence[str] = ()
    signals: Float[np.ndarray, "rows columns"] | None = None
    times: Float[np.ndarray, "rows"] | None = None
    subject: str = ""
    annotations: Sequence[Annotation] = ()
    notes: Sequence[str] = ()


def from_grid(format: str, frames: np.ndarray, entities: Sequence[str] | None, **fields: object) -> Detections:
    """Detections from arrays of frames × entities, such as `points`. With no names the entities are anonymous."""
    grids = {
        name: own for name in ("points", "confidence", "signals") if isinstance(own := fields.get(name), np.ndarray)
    }
    count = next(iter(grids.values())).shape[1]
    fields |= {name: grid.reshape(len(frames) * count, *grid.shape[2:]) for name, grid in grids.items()}
    if isinstance(times := fields.get("times"), np.ndarray):
        fields["times"] = np.repeat(times, count)
    slots = None if entities is None else np.tile(np.arange(count), len(frames))
    return Detections(format, np.repeat(frames, count), slots, entities or (), **fields)  # type: ignore[arg-type]


def assemble(found: Detections, name: str, place: str, least_confidence: float) -> Recording:
    """Of two rows for one individual in one frame, the first counts."""
    if not len(found.frames):
        raise UserError(f"{place} has no frames. Leave it out.")
    for listed in (found.joints, found.columns, found.names):
        if len(set(listed)) < len(listed):
            twice = next(one for index, one in enumerate(listed) if one in listed[:index])
            raise UserError(f'{place} has the name "{names.listed([twice])}" twice. Give each its own.')
    frames, first, time = np.unique(found.frames, return_index=True, return_inverse=True)
    rows, notes = {}, list(found.notes)
    if found.joints:
        rows[BODY] = _trusted(found, least_confidence)
    if found.columns and found.signals is not None:
        rows[SIGNALS] = np.where(np.abs(found.signals) < LARGEST, found.signals, np.nan)
    if not rows:
        raise UserError(f"{place} has no joints or numeric columns. Name them like head_x, head_y, head_z.")
    width = sum(int(np.prod(own.shape[1:])) for own in rows.values())
    slots, entities = found.entities, tuple(found.names)
    if slots is None:
        check_size(place, len(frames), int(np.bincount(time, np.isfinite(rows[BODY][..., 0]).any(axis=1)).max()), width)
        slots = match_individuals(time, rows[BODY])
        entities = tuple(map(str, range(max(slots.max() + 1, 1))))
    check_size(place, len(frames), len(entities), width, len(found.joints))
    used = np.flatnonzero(slots >= 0)
    kept = used[np.unique(time[used] * len(entities) + slots[used], return_index=True)[1]]
    if len(kept) < len(used):
        notes.append("Where a frame is repeated, its first row was used.")
    values = {}
    for kind, own in rows.items():
        grid = np.full((len(frames), len(entities), *own.shape[1:]), np.nan)
        grid[time[kept], slots[kept]] = own[kept]
        values[kind] = grid.reshape(*grid.shape[:2], -1)
    times = None if found.times is None else found.times[first]
    if times is not None and not (np.diff(times) > 0).all():
        times = _rising(times, frames, place)
    return Recording(
        name,
        frames.astype(np.int64),
        values,
        dict.fromkeys(values, entities),
        subjects=(found.subject,) * bool(found.subject),
        place=place,
        format=found.format,
        joints=tuple(found.joints),
        bones=tuple(found.bones),
        up=found.up,
        columns=tuple(found.columns),
        times=times,
        annotations=tuple(mark._replace(recording=name) for mark in found.annotations),
        notes=tuple(notes),
    )


def _trusted(found: Detections, least_confidence: float) -> Float[np.ndarray, "rows joints axes"]:
    """NaN for joints that are blank, unsure, or filled with 0 or -1."""
    assert found.points is not None
    points = found.points
    zero, blank = unfilled(points)
    missing = zero | blank
    anyone = ~missing.all(axis=1)
    fixed = np.flatnonzero(anyone.any() & missing[anyone].all(axis=0) & zero.any(axis=0))
    if len(fixed):
        # A joint that is always at the origin, with the others around it, is the root of centred poses.
        others = points[~missing]
        low, high = np.percentile(others[:: len(others) // 5000 + 1], [10, 90], axis=0)
        if (np.abs(low + high) / 2 <= 0.6 * (high - low).max()).all():
            root = next((joint for joint in names.named_roots(found.joints) if joint in fixed), fixed[0])
            missing[:, root] = ~(anyone & zero[:, root])
    if found.confidence is not None:
        missing |= unsure(found.confidence, least_confidence)
    return np.where(missing[..., None], np.nan, points)


def unfilled(points: Float[np.ndarray, "rows joints axes"]) -> tuple[np.ndarray, np.ndarray]:
    """Which joints are all 0, and which are all -1 or lack a number."""
    # Axis by axis, which is far faster than reducing over a last axis of two or three.
    axes = np.ascontiguousarray(points.transpose(2, 0, 1))
    return np.asarray(~axes.any(axis=0)), (axes == -1).all(axis=0) | ~(np.abs(axes) < LARGEST).all(axis=0)


def unsure(confidence: Float[np.ndarray, "rows joints"], least: float) -> np.ndarray:
    """Confidences may be shares or percentages."""
    return confidence < least * (100 if np.mean(confidence[:1000] > 2) > 0.25 else 1)


def _rising(times: np.ndarray, frames: np.ndarray, place: str) -> np.ndarray:
    """Times that repeat, as a coarse clock's do, or are blank, filled in from the frame numbers."""
    known = np.flatnonzero(np.isfinite(times))
    for back in known[1:][np.diff(times[known]) < 0]:
        raise UserError(f"{place}: time runs backwards at frame {frames[back]}. Put each recording in its own file.")
    distinct, first = np.unique(times[known], return_index=True)
    if len(distinct) < 2:
        raise UserError(f"{place}: its time never changes. Remove that column, and give --fps.")
    anchors = frames[known[first]]
    inside = frames.clip(anchors[0], anchors[-1])
    return np.interp(inside, anchors, distinct) + (frames - inside) * np.ptp(distinct) / np.ptp(anchors)
