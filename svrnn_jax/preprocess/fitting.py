"""Working out an intake and a schema from the training files."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from svrnn_jax.data import names
from svrnn_jax.data.memmap import spill_to_disk
from svrnn_jax.data.missing import nanmean, nanmedian
from svrnn_jax.data.recording import BODY, SIGNALS, EntityType, Level, Recording, Schema, Up, usual_step
from svrnn_jax.data.segments import runs
from svrnn_jax.errors import UserError
from svrnn_jax.preprocess.preprocessor import BODY_RADIUS, Intake, is_upright, sample_poses, select
from svrnn_jax.preprocess.resampling import Clock
from svrnn_jax.preprocess.skeleton import find_up, fit_skeleton, radius, upright

_STEPS_PER_BOUT, _STEPS_PER_SHORT_BOUT = 20, 5
_BLUR = 0.45
"""The most that values may change within one step, as a share of their change over a whole bout."""
_SHARED_JOINTS = 0.6


def survey(readings: Sequence[Recording], levels: Sequence[Level], up: Up | None = None) -> tuple[Intake, Schema]:
    """`readings` carry their labels, and `up` overrides the vertical that they show."""
    joints, columns = _shared(readings, "joints"), _shared(readings, "columns")
    if not joints and not columns:
        model = readings[0]
        for reading in readings:
            select(reading, model.joints, model.columns, model.place)
    readings = spill_to_disk(select(reading, joints, columns, "the others") for reading in readings)
    rising = np.all([~(np.diff(reading.signals[:, 0], axis=0) < 0).any(axis=0) for reading in readings], axis=0)
    columns = [name for index, name in enumerate(columns) if not (rising[index] and _counts(readings, index))]
    if joints:
        # The weights of a joint that training never sees would stay random.
        seen = np.any([np.isfinite(reading.points[..., 0]).any(axis=(0, 1)) for reading in readings], axis=0)
        joints = [name for name, there in zip(joints, seen, strict=True) if there or not seen.any()]
    if not joints and not columns:
        raise UserError(f"{readings[0].place} has only counters and timestamps. Add joints or measured columns.")
    readings = spill_to_disk(select(reading, joints, columns, "the others") for reading in readings)
    (clock, bout), entities = _clock(readings), max(len(reading.entity_names) for reading in readings)
    intake, types = Intake(tuple(joints), tuple(columns), clock=clock, entities=entities, bout=bout), []
    if joints:
        for reading in readings:
            if reading.points.shape[-1] != readings[0].points.shape[-1]:
                raise UserError(f"Of {readings[0].place} and {reading.place}, one is 2D and one 3D. Use one kind.")
        poses = _comparable_poses(readings)
        if up and "z" in up and poses.shape[-1] == 2:
            raise UserError(f"--up {up}: the recordings are 2D. Use y or -y from the side, and none from above.")
        up = up or readings[0].up or find_up(joints, poses)
        size = np.nan_to_num(radius(poses), nan=float(np.nanstd(poses - nanmean(poses, 0))) / 10 or 1.0).item()
        always = all(is_upright(joints, reading, up) for reading in readings)
        intake = replace(intake, up=up, radius=size, scale=BODY_RADIUS / size, always_upright=always)
        centre = [name for name, own in zip(joints, poses.swapaxes(0, 1), strict=True) if (own == 0).all(axis=1).any()]
        intake = replace(intake, centred_on=next(iter(centre), ""))
        bones = readings[0].bones if len(readings[0].bones) >= len(joints) - 1 else ()
        skeleton = fit_skeleton(joints, poses @ upright(up, poses.shape[-1]) * intake.scale, bones)
        types.append(EntityType(BODY, len(joints) * skeleton.dimensions, skeleton))
    if columns:
        magnitudes = nanmean(np.array([nanmean(np.abs(reading.signals), (0, 1)) for reading in readings]), 0)
        intake = replace(intake, magnitudes=tuple(np.nan_to_num(magnitudes).tolist()))
        types.append(EntityType(SIGNALS, len(columns)))
    owned = tuple(replace(level, entity_type=level.entity_type and types[0].name) for level in levels)
    return intake, Schema(tuple(types), owned, intake.clock.fps and intake.clock.fps / intake.clock.stride)


def _shared(readings: Sequence[Recording], what: str) -> list[str]:
    """The joints or columns that every file has, if that is most of them."""
    widest = max(readings, key=lambda reading: len(getattr(reading, what)))
    own = getattr(widest, what)
    common = set.intersection(*(set(names.keys(listed)) for listed in {getattr(one, what) for one in readings}))
    shared = [name for name, key in zip(own, names.keys(own), strict=True) if key in common]
    if what == "joints" and len(shared) < _SHARED_JOINTS * len(own):
        for reading in readings:
            select(reading, own, (), widest.place)
    # Sorted, so that the order of a file's columns changes nothing.
    return sorted(shared, key=lambda name: names.parse(name)[::-1])


def _counts(readings: Sequence[Recording], column: int) -> bool:
    """Whether a plain feature that never falls only tells the time, which would give away the order of the labels."""
    steps = np.concatenate([np.diff(reading.signals[:, 0, column]) for reading in readings])
    steps = steps[np.isfinite(steps)]
    return len(steps) > 8 and np.percentile(steps, 75) < 3 * np.percentile(steps, 25)


def _comparable_poses(readings: Sequence[Recording]) -> np.ndarray:
    """A sample of poses, less those of any files in another unit than most."""
    sizes = np.array([radius(sample_poses([reading], 50)) for reading in readings])
    known = np.sort(sizes[np.isfinite(sizes)])
    odd = np.abs(np.log10(sizes / known[len(known) // 2])) > 0.5 if len(known) else np.zeros(len(sizes), bool)
    poses = sample_poses([reading for reading, other in zip(readings, odd, strict=True) if not other])
    if not len(poses):
        raise UserError(f"Nobody is seen in {readings[0].place} or the other files. Check them, or lower --confidence.")
    return poses


def _clock(readings: Sequence[Recording]) -> tuple[Clock, int]:
    """The commonest rate, in steps as long as the labels and the motion allow; and `Intake.bout`."""
    rates = sorted(reading.fps for reading in readings if reading.fps)
    steps = sorted(usual_step(reading.frames) for reading in readings)
    clock = Clock(round(rates[len(rates) // 2], 3) if rates else None, steps[len(steps) // 2])
    bouts = [
        ticks[run.stop - 1] - ticks[run.start] + 1
        for reading in readings
        for ticks in [clock.ticks(reading)]
        for labels in reading.labels.values()
        for column in labels.T
        for run in runs(column)
    ]
    short, usual = np.percentile(bouts or [1], [20, 50])
    stride = max(int(min(usual / _STEPS_PER_BOUT + 0.5, short / _STEPS_PER_SHORT_BOUT, 32)), 1)
    changes = _change_meter(readings)
    far = changes(int(usual / 2))
    while stride > 1 and (changes(stride) > _BLUR * far).any():
        stride = stride * 3 // 4
    return replace(clock, stride=stride), 0 if all(one.is_clip for one in readings) else round(usual)


def _change_meter(readings: Sequence[Recording]) -> Callable[[int], np.ndarray]:
    """From a lag to the usual size of a change over that many frames, for each type."""
    some = readings[:: -(-len(readings) // 100)]
    spreads = [nanmean(np.abs(one.signals - nanmean(one.signals, (0, 1))), (0, 1)) + 1e-12 for one in some]

    def changes(lag: int) -> np.ndarray:
        found: dict[str, list[np.ndarray]] = {name: [] for name in readings[0].values}
        for reading, spread in zip(some, spreads, strict=True):
            starts = np.arange(0, len(reading) - lag, -(-len(reading) // 300))
            for name, values in reading.values.items():
                change = np.abs(values[starts + lag] - values[starts]) / (spread if name == SIGNALS else 1)
                found[name].append(nanmean(change, -1).ravel())
        return np.array([nanmedian(np.concatenate(own)) for own in found.values()])

    return changes
