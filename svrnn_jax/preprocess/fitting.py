"""Fitting a preprocessor, and the schema of its output, to the training recordings."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from svrnn_jax.data import names
from svrnn_jax.data.memmap import spill_to_disk
from svrnn_jax.data.missing import nanmean, nanmedian
from svrnn_jax.data.recording import BODY, SIGNALS, Dataset, EntityType, Recording, Schema, usual_step
from svrnn_jax.data.segments import runs
from svrnn_jax.errors import UserError
from svrnn_jax.preprocess.preprocessor import BODY_RADIUS, Preprocessor, apparent_up, sample_poses, select
from svrnn_jax.preprocess.resampling import Clock
from svrnn_jax.preprocess.skeleton import Poses, find_up, fit_skeleton, radius, upright

_STEPS_PER_BOUT, _STEPS_PER_SHORT_BOUT, _LONGEST_STRIDE = 20, 5, 32
_MAX_BLUR = 0.45
"""The most that values may change within one step, as a share of their change over half a bout."""
_MIN_SHARED_JOINTS = 0.6


def fit_preprocessor(dataset: Dataset) -> tuple[Preprocessor, Schema]:
    """Learn the columns, skeleton, unit, vertical and rate of raw poses or sensor values, from these alone."""
    recordings = _without_useless_columns(with_shared_columns(dataset.recordings))
    clock, bout = _fit_clock(recordings)
    preprocessor = Preprocessor(
        recordings[0].joints,
        recordings[0].columns,
        clock=clock,
        confidence=dataset.confidence,
        gaps=dataset.gaps,
        entities=max(len(recording.entity_names) for recording in recordings),
        bout=0 if dataset.are_clips else bout,
    )
    types = []
    if preprocessor.joints:
        preprocessor, body = _fit_body(preprocessor, recordings)
        types.append(body)
    if preprocessor.columns:
        magnitudes = nanmean(np.array([nanmean(np.abs(recording.signals), (0, 1)) for recording in recordings]), 0)
        preprocessor = replace(preprocessor, magnitudes=tuple(np.nan_to_num(magnitudes).tolist()))
        types.append(EntityType(SIGNALS, len(preprocessor.columns)))
    levels = tuple(replace(level, entity_type=level.entity_type and types[0].name) for level in dataset.schema.levels)
    return preprocessor, Schema(tuple(types), levels, clock.fps and clock.fps / clock.stride)


def fit_video_preprocessor(dataset: Dataset, rate: float) -> Preprocessor:
    """Learn the modalities of videos, and how many frames to skip to come near `rate` a second."""
    first = dataset.recordings[0]
    for video in dataset.recordings:
        if video.modalities != first.modalities:
            raise UserError(
                f"{first.place} is {names.join_names(first.modalities)}, and {video.place} is "
                f"{names.join_names(video.modalities)}. "
                "Put each modality in a folder rgb/ or depth/, with the same recordings in both."
            )
    fps = _usual_rate(dataset.recordings)
    clock = Clock(fps, stride=max(round((fps or rate) / rate), 1))
    return Preprocessor(modalities=first.modalities, clock=clock, confidence=dataset.confidence, gaps=dataset.gaps)


def with_shared_columns(recordings: Sequence[Recording]) -> list[Recording]:
    """Keep the joints and plain features that every recording names. It reads no values. Videos stay as they are."""
    if recordings[0].is_video:
        return list(recordings)
    joints = _shared_names([recording.joints for recording in recordings])
    columns = _shared_names([recording.columns for recording in recordings])
    widest = max(recordings, key=lambda recording: len(recording.joints))
    if len(joints) < _MIN_SHARED_JOINTS * len(widest.joints) or not (joints or columns):
        # Too little is shared, so this raises, and names a file and what it lacks.
        for recording in recordings:
            select(recording, widest.joints, () if widest.joints else widest.columns, widest.place)
    return spill_to_disk(select(recording, joints, columns, "the others") for recording in recordings)


def _shared_names(name_lists: Sequence[tuple[str, ...]]) -> list[str]:
    longest = max(name_lists, key=len)
    common = set.intersection(*(set(names.keys(name_list)) for name_list in set(name_lists)))
    shared = [name for name, key in zip(longest, names.keys(longest), strict=True) if key in common]
    # Sorted, so that the order of a file's columns changes nothing.
    return sorted(shared, key=lambda name: names.parse(name)[::-1])


def _without_useless_columns(recordings: Sequence[Recording]) -> list[Recording]:
    """Drop counters, which give away the order of the labels, and unseen joints, whose weights would stay random."""
    first = recordings[0]
    never_falls = np.all([~(np.diff(each.signals[:, 0], axis=0) < 0).any(axis=0) for each in recordings], axis=0)
    counters = [index for index in np.flatnonzero(never_falls).tolist() if _rises_evenly(recordings, index)]
    columns = [name for index, name in enumerate(first.columns) if index not in counters]
    seen = np.any([np.isfinite(recording.points[..., :1]).any(axis=(0, 1, 3)) for recording in recordings], axis=0)
    joints = [name for name, is_seen in zip(first.joints, seen, strict=True) if is_seen or not seen.any()]
    if not joints and not columns:
        raise UserError(f"{first.place} has only counters and timestamps. Add joints or measured columns.")
    return spill_to_disk(select(recording, joints, columns, "the others") for recording in recordings)


def _rises_evenly(recordings: Sequence[Recording], column: int) -> bool:
    steps = np.concatenate([np.diff(recording.signals[:, 0, column]) for recording in recordings])
    steps = steps[np.isfinite(steps)]
    return len(steps) > 8 and np.percentile(steps, 75) < 3 * np.percentile(steps, 25)


def _fit_body(preprocessor: Preprocessor, recordings: Sequence[Recording]) -> tuple[Preprocessor, EntityType]:
    first, joints = recordings[0], preprocessor.joints
    axes = first.points.shape[-1]
    for recording in recordings:
        if recording.points.shape[-1] != axes:
            raise UserError(f"Of {first.place} and {recording.place}, one is 2D and one 3D. Use one kind.")
    poses = _poses_in_usual_unit(recordings)
    up = first.declared_up or first.up or find_up(joints, poses)
    if "z" in up and axes == 2:
        raise UserError(f"--up {up}: the recordings are 2D. Use y or -y from the side, and none from above.")
    # A lone point has no radius, so a tenth of its range stands in.
    size = np.nan_to_num(radius(poses), nan=float(np.nanstd(poses - nanmean(poses, 0))) / 10 or 1.0).item()
    at_origin = np.flatnonzero((poses == 0).all(axis=2).any(axis=0)).tolist()
    preprocessor = replace(
        preprocessor,
        axes=axes,
        up=up,
        radius=size,
        scale=BODY_RADIUS / size,
        always_upright=all(apparent_up(recording) in (None, up) for recording in recordings),
        centred_on=joints[at_origin[0]] if at_origin else "",
    )
    bones = first.bones if len(first.bones) >= len(joints) - 1 else ()
    skeleton = fit_skeleton(joints, poses @ upright(up, axes) * preprocessor.scale, bones)
    return preprocessor, EntityType(BODY, len(joints) * axes, skeleton)


def _poses_in_usual_unit(recordings: Sequence[Recording]) -> Poses:
    """Sample poses, leaving out any files in another unit than most."""
    sizes = np.array([radius(sample_poses([recording], 50)) for recording in recordings])
    known = np.sort(sizes[np.isfinite(sizes)])
    other_unit = np.abs(np.log10(sizes / known[len(known) // 2])) > 0.5 if len(known) else np.zeros(len(sizes), bool)
    poses = sample_poses([recording for recording, skipped in zip(recordings, other_unit, strict=True) if not skipped])
    if not len(poses):
        raise UserError(f"Nobody is seen in {recordings[0].place} or the others. Check them, or lower --confidence.")
    return poses


def _usual_rate(recordings: Sequence[Recording]) -> float | None:
    rates = sorted(recording.fps for recording in recordings if recording.fps)
    return round(rates[len(rates) // 2], 3) if rates else None


def _fit_clock(recordings: Sequence[Recording]) -> tuple[Clock, int]:
    """Choose the usual rate, in steps as long as the labels and the motion allow. Also return a bout's ticks."""
    frame_steps = sorted(usual_step(recording.frames) for recording in recordings)
    clock = Clock(_usual_rate(recordings), frame_steps[len(frame_steps) // 2])
    bouts = []
    for recording in recordings:
        ticks = clock.ticks(recording)
        for labels in recording.labels.values():
            bouts += [ticks[run.stop - 1] - ticks[run.start] + 1 for column in labels.T for run in runs(column)]
    short, usual = np.percentile(bouts or [1], [20, 50])
    stride = max(int(min(usual / _STEPS_PER_BOUT + 0.5, short / _STEPS_PER_SHORT_BOUT, _LONGEST_STRIDE)), 1)
    sample = recordings[:: math.ceil(len(recordings) / 100)]
    allowed_change = _MAX_BLUR * _usual_change(sample, int(usual / 2))
    while stride > 1 and (_usual_change(sample, stride) > allowed_change).any():
        stride = stride * 3 // 4
    return replace(clock, stride=stride), round(usual)


def _usual_change(recordings: Sequence[Recording], lag: int) -> np.ndarray:
    """Measure the median change over `lag` frames, for each entity type. Plain features count in their own spreads."""
    changes: dict[str, list[np.ndarray]] = {name: [] for name in recordings[0].values}
    for recording in recordings:
        starts = np.arange(0, len(recording) - lag, math.ceil(len(recording) / 300))
        for name, values in recording.values.items():
            unit = nanmean(np.abs(values - nanmean(values, (0, 1))), (0, 1)) + 1e-12 if name == SIGNALS else 1
            changes[name].append(nanmean(np.abs(values[starts + lag] - values[starts]) / unit, -1).ravel())
    return np.array([nanmedian(np.concatenate(parts)) for parts in changes.values()])
