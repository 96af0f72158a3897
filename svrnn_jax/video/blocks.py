"""Find the spatio-temporal blocks of a video that move, reading it a chunk at a time.

The first ISA layer sees an inner block, and the second an outer block that holds several inner ones. Outer blocks lie
on a grid with a spacing of `Blocks.stride`. A step is one stride of that grid in time.
"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple, Protocol

import msgspec
import numpy as np
from jaxtyping import Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from svrnn_jax.settings import Amount, Settings, Size

Extent = tuple[Size, Size, Size]
"""Frames, height and width."""
_CHUNK_STEPS = 32


class Blocks(Settings, frozen=True):
    """The shapes of the two layers' inputs, and which blocks are kept."""

    inner: Extent = (6, 16, 16)
    outer: Extent = (8, 20, 20)
    stride: Extent = (2, 4, 4)
    """The spacing of the outer blocks, and of the inner blocks within one."""
    changes: bool = True
    """Whether a block holds each frame's change from the one before, so that looks and background matter less."""
    least_motion: Amount = 0.015
    """A block moves if its pixels' standard deviation over time is above this. White is 1."""
    most: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 200
    """Of the blocks that end at one frame, only this many that move most are kept."""

    def __post_init__(self) -> None:
        for inner, outer, stride in zip(self.inner, self.outer, self.stride, strict=True):
            if inner > outer or (outer - inner) % stride:
                raise ValueError("An outer block must be an inner one plus a whole number of strides")

    @property
    def offsets(self) -> Int[np.ndarray, "inner_blocks 3"]:
        """The corners of the inner blocks within an outer one, in strides."""
        counts = np.subtract(self.outer, self.inner) // self.stride + 1
        return np.array(list(np.ndindex(*counts)))


class Pictures(Protocol):
    """A grey video, frames × height × width, from 0 to 1. It is indexed by arrays of frames, so it may be on disk."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


class MovingBlocks(NamedTuple):
    """One chunk of a video, and the outer blocks that move in it."""

    pictures: Float[np.ndarray, "time height width"]
    corners: Int[np.ndarray, "blocks 3"]
    """Where each block starts in `pictures`, in strides."""
    first_step: int
    """The step of the whole video at which the chunk starts."""


def step_count(blocks: Blocks, frames: int) -> int:
    """Count the steps in a video of this many frames."""
    return frames // blocks.stride[0]


def last_frame(blocks: Blocks, step: np.ndarray) -> np.ndarray:
    """Give the index of the frame at which each step's blocks end. They use no later frame."""
    return (step + 1) * blocks.stride[0] - 1


def moving_blocks(blocks: Blocks, pictures: Pictures) -> Iterator[MovingBlocks]:
    """Find the outer blocks that move, a chunk at a time.

    The first frame is repeated before the start, so that a short clip has blocks too.
    """
    steps = step_count(blocks, len(pictures))
    for first_step in range(0, steps, _CHUNK_STEPS):
        first_end, last_end = last_frame(blocks, np.array([first_step, min(first_step + _CHUNK_STEPS, steps) - 1]))
        frames = pictures[np.arange(first_end - blocks.outer[0], last_end + 1).clip(0)]
        chunk = np.diff(frames, axis=0) if blocks.changes else frames[1:]
        yield MovingBlocks(chunk, _moving_corners(blocks, _motion(blocks, frames[1:])), first_step)


def cut_out(pictures: np.ndarray, corners: Int[np.ndarray, "blocks 3"], extent: Extent, stride: Extent) -> np.ndarray:
    """Copy out blocks × frames × height × width, from `corners` that are counted in strides."""
    return sliding_window_view(pictures, extent)[tuple((corners * stride).T)]


def _motion(blocks: Blocks, frames: np.ndarray) -> Float[np.ndarray, "steps rows columns"]:
    """Measure each outer block's standard deviation over time."""

    def block_means(values: np.ndarray, axis: int) -> np.ndarray:
        size, stride = blocks.outer[axis], blocks.stride[axis]
        values = np.moveaxis(values, axis, 0)
        total = sum(values[offset : len(values) - size + offset + 1 : stride] for offset in range(size))
        return np.moveaxis(np.divide(total, size), 0, axis)

    variance = block_means(np.square(frames), 0) - np.square(block_means(frames, 0))
    return np.sqrt(block_means(block_means(variance, 1), 2).clip(0))


def _moving_corners(blocks: Blocks, motion: Float[np.ndarray, "steps rows columns"]) -> Int[np.ndarray, "blocks 3"]:
    """Select the blocks that stand out from their step's noise, and are not far weaker than its strongest block."""
    count = motion[0].size
    ranks = [count // 4, max(count - blocks.most, 0), count - 1]
    noise, last_kept, strongest = np.partition(motion.reshape(-1, count), ranks, axis=1)[:, ranks].T
    # If everything moves, as under a hand-held camera, the quietest quarter is not noise.
    above_noise = np.minimum(2.0 * noise, 0.7 * strongest)
    threshold = np.max([above_noise, last_kept, 0.15 * strongest], axis=0).clip(blocks.least_motion)
    return np.argwhere(motion >= threshold[:, None, None])
