"""How readings become a model's recordings: which columns, which way up, in what unit and at what rate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svrnn_jax.data import names
from svrnn_jax.data.memmap import spill_to_disk
from svrnn_jax.data.missing import nanmean, nanmedian
from svrnn_jax.data.recording import BODY, MIN_CONFIDENCE, SIGNALS, Gaps, Recording, Schema, Up
from svrnn_jax.errors import UserError
from svrnn_jax.preprocess.resampling import Clock, Piece, pieces
from svrnn_jax.preprocess.skeleton import Poses, find_up, radius, upright
from svrnn_jax.settings import Count, Positive, Settings, Share, Size

BODY_RADIUS = 0.5
"""Bodies are scaled to this `radius`, which is a person's in metres, so that one recipe serves every unit."""
_SAME_SIZE, _SAME_LEVEL = 1.8, 30.0
"""The largest ratios of bodies' sizes, and of plain features' magnitudes, that count as the same unit."""
_FEWEST_TICKS = 0.1


class Intake(Settings, frozen=True):
    """What a model expects of a file."""

    joints: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    up: Up = "y"
    radius: Positive = BODY_RADIUS
    """Of a training body, in the files' unit."""
    scale: Positive = 1.0
    """From the files' unit to the model's."""
    any_size: bool = True
    """Whether the features are the same for a body of any size."""
    always_upright: bool = True
    """Whether every training recording was. If not, one recording cannot show that an axis differs."""
    magnitudes: tuple[float, ...] = ()
    """The mean absolute value of each plain feature."""
    clock: Clock = Clock()
    confidence: Share = MIN_CONFIDENCE
    """A joint with a lower one is missing."""
    gaps: Gaps = "unlabelled"
    """What frames without a label meant in training."""
    entities: Size = 1
    """The most in one training recording."""
    centred_on: str = ""
    """A joint that is always at the origin. Any other is missing there."""
    bout: Count = 0
    """The usual length of a labelled stretch in ticks, or 0 if whole clips were labelled."""

    def turn(self, axes: int) -> np.ndarray:
        """`points @ turn` are upright, and in the model's unit."""
        return self.scale * upright(self.up, axes)

    def takes(self, name: str) -> bool:
        return names.parse(name) in map(names.parse, self.joints + self.columns)


def sample_poses(readings: Sequence[Recording], count: int = 2000) -> Poses:
    """About `count` poses, evenly spread, of entities that are in view."""
    every = max(sum(len(one) * len(one.entity_names) for one in readings) // count, 1) | 1
    parts = []
    for index, reading in enumerate(readings):
        poses = reading.points.reshape(-1, *reading.points.shape[2:])
        seen = np.flatnonzero(np.isfinite(poses[..., 0]).any(axis=-1))
        parts.append(poses[seen[index % max(min(every, len(seen)), 1) :: every]])
    return np.concatenate(parts).astype(float)


def select(reading: Recording, joints: Sequence[str], columns: Sequence[str], wanted_by: str) -> Recording:
    """Only these joints and plain features, in this order, matched by name."""
    values, chosen = {}, {}
    for kind, what, own, wanted in (
        (BODY, "joints", reading.joints, joints),
        (SIGNALS, "columns", reading.columns, columns),
    ):
        found = names.positions(own, wanted)
        if lacking := [name for name, index in zip(wanted, found, strict=True) if index is None]:
            others = [name for index, name in enumerate(own) if index not in found]
            raise UserError(
                f"{reading.place} lacks {what} that {wanted_by} has: {names.listed(lacking)}. "
                + (f"It has {names.listed(others)}. Rename those that are the same, or" if others else "Add them, or")
                + f" train on files with these {what} alone."
            )
        chosen[kind] = found
        if wanted:
            array = reading.points if kind == BODY else reading.signals
            kept = array if found == list(range(len(own))) else array[:, :, np.array(found)]
            values[kind] = kept.reshape(*array.shape[:2], -1)
    order = {old: new for new, old in enumerate(chosen[BODY])}
    bones = tuple((order[start], order[end]) for start, end in reading.bones if {start, end} <= order.keys())
    entities = dict.fromkeys(values, reading.entity_names)
    return replace(reading, values=values, entities=entities, joints=tuple(joints), columns=tuple(columns), bones=bones)


def fitted(intake: Intake, schema: Schema, readings: Sequence[Recording], up: Up | None = None) -> list[Recording]:
    """The readings in the joints, unit and vertical that the model was trained on, or the reason why they cannot be.

    `up` is the readings' vertical. Without it they have to show the same as the training files.
    """
    chosen = spill_to_disk(select(reading, intake.joints, intake.columns, "the model") for reading in readings)
    for reading in chosen:
        _check_rate(intake.clock, reading)
        _check_magnitudes(intake, reading)
    if not intake.joints:
        return chosen
    axes = schema.types[0].point_size
    for reading in chosen:
        if reading.points.shape[-1] != axes:
            raise UserError(
                f"{reading.place} is {reading.points.shape[-1]}D, and the model was trained on {axes}D. "
                "Train a model on recordings of this kind."
            )
    if up is None:
        _check_vertical(intake, chosen)
    elif (up == "none") != (intake.up == "none") or (axes == 2 and "z" in up):
        raise UserError(f"--up {up} does not fit a {axes}D model that was trained with --up {intake.up}. Leave it out.")
    turn = upright(up or intake.up, axes) @ upright(intake.up, axes).T
    return spill_to_disk(_converted(intake, reading, turn) for reading in chosen)


def as_pieces(intake: Intake, schema: Schema, reading: Recording) -> list[Piece]:
    """A `fitted` reading as the model's steps."""
    values = dict(reading.values)
    if intake.joints:
        points, turn = reading.points - origin(intake, reading.points), intake.turn(reading.points.shape[-1])
        values[BODY] = (points.reshape(-1, len(turn)) @ turn).reshape(values[BODY].shape)
    own = zip(schema.types, (values[name] for name in (BODY, SIGNALS) if name in values), strict=True)
    values = {kind.name: array.astype(np.float32) for kind, array in own}
    entities = dict.fromkeys(values, reading.entity_names)
    recording = Recording(reading.name, reading.frames, values, entities, reading.labels, reading.subjects)
    return pieces(intake.clock, recording, intake.clock.ticks(reading))


def origin(intake: Intake, points: np.ndarray) -> np.ndarray:
    """The first point seen. Far from the origin, as in map coordinates, float32 would round the motion away."""
    flat = points.reshape(-1, points.shape[-1])
    return np.nan_to_num(flat[np.isfinite(flat[:, 0]).argmax()]) * intake.any_size


def is_upright(joints: Sequence[str], reading: Recording, up: Up) -> bool:
    poses = sample_poses([reading], 100)
    return not radius(poses) > 0 or (reading.up or find_up(joints, poses)) == up


def unit_power(intake: Intake, poses: Poses, place: str) -> int:
    """The power of ten by which these poses' numbers are larger than the training files'."""
    ratio = np.nan_to_num(radius(poses) / intake.radius, nan=1.0)
    power = round(np.log10(ratio))
    if not intake.any_size and abs(np.log(ratio / 10.0**power)) > np.log(_SAME_SIZE):
        raise UserError(
            f"{place}: bodies are {ratio:.3g} times the size of those that the model was trained on. "
            "Convert the file to the unit of the training files."
        )
    return power


def _converted(intake: Intake, reading: Recording, turn: np.ndarray) -> Recording:
    power = unit_power(intake, sample_poses([reading], 200), reading.place)
    if not power and (turn == np.eye(len(turn))).all():
        return reading
    notes = (f"Coordinates were multiplied by {10.0**-power:g}, to match the model's unit.",) * bool(power)
    body = (reading.points @ turn / 10.0**power).reshape(reading.values[BODY].shape)
    return replace(
        reading, values=reading.values | {BODY: body}, notes=reading.notes + notes, conversion=turn / 10.0**power
    )


def _check_vertical(intake: Intake, readings: Sequence[Recording]) -> None:
    if intake.up == "none" or not (intake.always_upright or len(readings) >= 5):
        return
    odd = [reading for reading in readings if not is_upright(intake.joints, reading, intake.up)]
    if odd and (intake.always_upright or len(odd) == len(readings)):
        found = odd[0].up or find_up(intake.joints, sample_poses(odd[:1], 100))
        if found != "none":
            raise UserError(
                f"{odd[0].place} seems to have {found} up, and the model was trained with {intake.up} up. Pass "
                f"--up={found} to rotate the files, or --up={intake.up} if the body is only lying down."
            )


def _check_magnitudes(intake: Intake, reading: Recording) -> None:
    if intake.magnitudes:
        found, usual = nanmean(np.abs(reading.signals), (0, 1)), np.array(intake.magnitudes)
        both = (found > 0) & (usual > 0)
        ratio = np.exp(nanmedian(np.log(found[both] / usual[both])))
        # A resting sensor may be far quieter than the training mean, but not louder.
        if ratio > _SAME_LEVEL or ratio < 0.1 / _SAME_LEVEL:
            raise UserError(
                f"{reading.place}: its values are about {ratio:.3g} times those that the model was trained on. "
                "Convert the file to the units of the training files."
            )


def _check_rate(clock: Clock, reading: Recording) -> None:
    step = nanmedian(np.diff(clock.ticks(reading)))
    if step * _FEWEST_TICKS > clock.stride:
        raise UserError(
            f"{reading.place}: its frames are {step:.3g} times as far apart as the model's. "
            "Check that `time` is in seconds and `frame` counts frames, or give the right --fps."
        )
