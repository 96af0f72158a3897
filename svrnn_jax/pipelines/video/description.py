"""Describing a video at a model's rate: as words, as histograms for the SVMs, or as features for an SVRNN."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from svrnn_jax.data.footage import Footage
from svrnn_jax.data.names import join_names
from svrnn_jax.data.recording import BACKGROUND, SIGNALS, Level, Recording
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.video.model import VideoRecipe
from svrnn_jax.preprocess.resampling import EARLY, LONG_GAP, Clock
from svrnn_jax.tasks.recognise import clip_belief
from svrnn_jax.video.blocks import Blocks, Extent, last_frame, moving_blocks, step_count
from svrnn_jax.video.words import Words, histogram, step_histograms

_FEWEST_STEPS = 2
_MOTION_COLUMNS = ("amount", "row", "column", "height", "width")

type PoseBeliefs = dict[str, Float[np.ndarray, "time classes"]]
"""What SVRNNs make of a video's skeleton, by level."""


def check_videos(recipe: VideoRecipe, clock: Clock, videos: Sequence[Recording], levels: Sequence[Level]) -> list[str]:
    """Refuse clips that are too short or motionless. Where stillness can be meant, return a note in its place."""
    fewest = _FEWEST_STEPS * recipe.blocks.stride[0]
    if short := [video for video in videos if len(_used_rows(clock, video)) < fewest]:
        raise UserError(
            f"Too short, at {len(short[0])} frames: {join_names([video.place for video in short], 3)}. "
            f"Give {(fewest - 1) * clock.stride + 1} frames or more, or leave it out."
        )
    has_background = any(BACKGROUND in level.classes for level in levels)
    still: list[str] = []
    refused: list[str] = []
    for video in videos:
        may_be_still = has_background and all(annotation.label == BACKGROUND for annotation in video.annotations)
        for footage in used_footage(clock, video).values():
            if not any(len(moving.corners) for moving in moving_blocks(recipe.blocks, footage)):
                (still if may_be_still or recipe.classifier != "mkl" else refused).append(footage.place)
    if refused:
        raise UserError(
            f"Nothing moves in {join_names(refused, 3)}. Leave it out, or train with such clips labelled none."
        )
    return [f"Nothing moves in {join_names(still, 3)}."] if still else []


def used_footage(clock: Clock, video: Recording) -> dict[str, Footage]:
    """Skip frames of each modality to come to the model's rate."""
    rows = _used_rows(clock, video)
    return {name: footage.take(rows) for name, footage in video.footage.items()}


def step_ends(clock: Clock, blocks: Blocks, video: Recording) -> Int[np.ndarray, "steps"]:
    """Find the video's row by which each step of words is complete."""
    rows = _used_rows(clock, video)
    return rows[last_frame(blocks, np.arange(step_count(blocks, len(rows))))]


def clip_histograms(
    words: Mapping[str, Words], poses: PoseBeliefs, grids: Sequence[Extent], mirrored: bool
) -> list[csr_array]:
    """Make a clip's row for each kernel: each grid of each modality, and then its beliefs from a skeleton, if any.

    Args:
        mirrored: average each histogram with that of the clip's mirror image.
    """
    rows = []
    for modality in words.values():
        for grid in grids:
            row = histogram(modality, grid)
            rows.append((row + histogram(modality.mirrored, grid)) / 2 if mirrored else row)
    if poses:
        beliefs = np.hstack([clip_belief(level) for level in poses.values()])
        rows.append(csr_array(beliefs[None] / len(poses), dtype=np.float32))
    return rows


def word_features(
    video: Recording, words: Mapping[str, Words], components: Mapping[str, np.ndarray], ends: Int[np.ndarray, "steps"]
) -> Recording:
    """Give each frame the features of the latest complete step, as a raw recording, beside any skeleton.

    Args:
        components: by modality, the principal components of a step's histogram.
        ends: from `step_ends`.
    """
    parts, columns = [], []
    for name, modality in words.items():
        histograms, motion = step_histograms(modality, len(ends))
        parts += [histograms @ components[name].T, motion]
        columns += [f"{name} words {index}" for index in range(len(components[name]))]
        columns += [f"{name} motion {column}" for column in _MOTION_COLUMNS]
    # Before the first step nothing has moved, and so the motion has no place.
    steps = np.pad(np.hstack(parts), ((1, 0), (0, 0))).astype(np.float32)
    steps[0, [column.endswith(_MOTION_COLUMNS[1:]) for column in columns]] = np.nan
    signals = steps[np.searchsorted(ends, np.arange(len(video)), "right"), None]
    base = replace(video, values={}, footage={}) if video.skeleton is None else video.poses
    signals = np.concatenate([base.signals, np.repeat(signals, len(base.entity_names), axis=1)], axis=-1)
    values = base.values | {SIGNALS: signals}
    entities = dict.fromkeys(values, base.entity_names)
    return replace(base, values=values, entities=entities, columns=(*base.columns, *columns))


def _used_rows(clock: Clock, video: Recording) -> Int[np.ndarray, "frames"]:
    """Find the first frame at or after each of the model's ticks."""
    ticks = clock.ticks(video) if clock.fps and video.times is not None else np.arange(len(video))
    ticks = np.cumsum(np.diff(ticks, prepend=0).clip(max=LONG_GAP * clock.stride)) + EARLY
    return np.searchsorted(ticks, np.arange(0, ticks[-1], clock.stride))
