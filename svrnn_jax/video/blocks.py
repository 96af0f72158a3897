"""The blocks of a video that move, found a piece at a time."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple, Protocol

import msgspec
import numpy as np
from jaxtyping import Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from svrnn_jax.settings import Amount, Settings, Size

Extent = tuple[Size, Size, Size]
"""Frames, height and width."""
_PIECE = 32
"""In strides of time."""
_ABOVE_NOISE, _OF_STRONGEST = 2.0, 0.15


class Blocks(Settings, frozen=True):
    """The shapes of the two layers' inputs, in frames, height and width."""

    inner: Extent = (6, 16, 16)
    outer: Extent = (8, 20, 20)
    stride: Extent = (2, 4, 4)
    """Of the first layer inside an outer block, and of the outer blocks."""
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
        """Of the inner blocks within an outer one, in strides."""
        counts = (np.subtract(self.outer, self.inner) // self.stride + 1).tolist()
        return np.indices(counts).reshape(3, -1).T


class Pictures(Protocol):
    """Frames × height × width, of which only those asked for are in memory. An array will do."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


class Moving(NamedTuple):
    """The outer blocks that move in one piece of a video."""

    pictures: Float[np.ndarray, "time height width"]
    corners: Int[np.ndarray, "blocks 3"]
    """In `pictures`, in strides."""
    first_step: int
    """Blocks of step s end at frame `last_frame(s)`, and use no later one."""


def step_count(blocks: Blocks, frames: int) -> int:
    return frames // blocks.stride[0]


def last_frame(blocks: Blocks, step: np.ndarray) -> np.ndarray:
    return (step + 1) * blocks.stride[0] - 1


def moving_blocks(blocks: Blocks, pictures: Pictures) -> Iterator[Moving]:
    """The first frame stands in for those before it, so that a short clip has blocks too."""
    steps = step_count(blocks, len(pictures))
    for first in range(0, steps, _PIECE):
        ends = last_frame(blocks, np.array([first, min(first + _PIECE, steps) - 1]))
        frames = pictures[np.arange(ends[0] - blocks.outer[0], ends[1] + 1).clip(0)]
        piece, motion = np.diff(frames, axis=0) if blocks.changes else frames[1:], _motion(blocks, frames[1:])
        flat = motion.reshape(len(motion), -1)
        count = flat.shape[1]
        ranks = [count // 4, max(count - blocks.most, 0), count - 1]
        noise, cut, strongest = np.partition(flat, ranks, axis=1)[:, ranks].T
        # If everything moves, as under a hand-held camera, the quietest quarter is not noise.
        floor = np.minimum(_ABOVE_NOISE * noise, 0.7 * strongest)
        least = np.max([floor, cut, _OF_STRONGEST * strongest], axis=0).clip(blocks.least_motion)
        yield Moving(piece, np.argwhere(motion >= least[:, None, None]), first)


def cut_out(pictures: np.ndarray, corners: np.ndarray, extent: Extent, stride: Extent) -> np.ndarray:
    """Blocks × frames × height × width."""
    return sliding_window_view(pictures, extent)[tuple((corners * stride).T)]


def _motion(blocks: Blocks, piece: np.ndarray) -> Float[np.ndarray, "steps rows columns"]:
    """Each outer block's standard deviation over time."""

    def box_means(values: np.ndarray, axis: int) -> np.ndarray:
        size, stride = blocks.outer[axis], blocks.stride[axis]
        values = np.moveaxis(values, axis, 0)
        total = sum(values[offset : len(values) - size + offset + 1 : stride] for offset in range(size))
        return np.moveaxis(np.divide(total, size), 0, axis)

    variance = box_means(np.square(piece), 0) - np.square(box_means(piece, 0))
    return np.sqrt(box_means(box_means(variance, 1), 2).clip(0))
