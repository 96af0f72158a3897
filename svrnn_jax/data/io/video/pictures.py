"""Frames as small grey pictures in which a contrast of 1 is large, whatever the sensor's unit."""

from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float

from svrnn_jax.data.io.video.sources import working_size

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_CUT_OUT = 0.5
"""If more than this share of the first depth frame is empty, its background was removed."""
_BEHIND, _DEPTH_GAIN = 0.12, 3.0
"""How far behind the subject a removed background is put, in the logarithm of depth; and that logarithm's scale."""


def grey_pictures(frames: Iterable[np.ndarray]) -> Iterator[Float[np.ndarray, "height width"]]:
    """Black is 0 and white is 1."""
    white = 0.0
    for pixels in frames:
        grey = resized(np.nan_to_num(_one_channel(pixels), posinf=0, neginf=0))
        if pixels.dtype == np.uint8:
            white = 255.0
        elif not white and (top := grey.max()) > 0:
            white = 1.0 if top <= 1.5 else max(2.0 ** np.ceil(np.log2(top + 1)) - 1, 255)
        yield grey / (white or 1)


def depth_pictures(frames: Iterable[np.ndarray]) -> Iterator[Float[np.ndarray, "height width"]]:
    """The logarithm of depth, relative to the first frame's, so that the unit does not matter.

    A hole takes the nearest depth that was measured, and so makes no edge. Where the background was removed, only
    small holes do, and the rest is a wall behind the subject.
    """
    from scipy import ndimage

    reference, cut_out = 0.0, False
    for pixels in frames:
        depth = _one_channel(pixels)
        valid = (depth > 0) & (depth < (np.iinfo(np.uint16).max if pixels.dtype == np.uint16 else np.inf))
        share, total = resized(valid.astype(np.float32)), resized(np.where(valid, depth, np.float32(0)))
        seen = share > 0
        if not seen.any():
            yield np.full_like(share, _DEPTH_GAIN * _BEHIND * cut_out)
            continue
        depth = total / np.maximum(share, 1e-9)
        if not reference:
            reference, cut_out = float(np.median(depth[seen])), bool(share.mean() < 1 - _CUT_OUT)
        level = np.log(np.where(seen, depth / reference, 1))
        if cut_out:
            closed = _neighbourhood(np.minimum, _neighbourhood(np.maximum, share))
            around = _neighbourhood(np.add, level * share) / np.maximum(_neighbourhood(np.add, share), 1e-9)
            level = closed * np.where(seen, level, around) + (1 - closed) * _BEHIND
        elif not seen.all():
            level = level[tuple(ndimage.distance_transform_edt(~seen, return_distances=False, return_indices=True))]
        yield _DEPTH_GAIN * level


def _one_channel(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3:
        return pixels[..., :3] @ _LUMA if pixels.shape[-1] > 1 else pixels[..., 0].astype(np.float32)
    return np.ascontiguousarray(pixels, np.float32)


def resized(picture: np.ndarray, size: tuple[int, int] | None = None) -> np.ndarray:
    """To the working size, unless another is given."""
    from PIL import Image

    size = size or working_size(*picture.shape)
    if size == picture.shape:
        return picture
    image, factor = Image.fromarray(picture.astype(np.float32, copy=False)), len(picture) // size[0]
    if picture.shape == (factor * size[0], factor * size[1]):
        return np.asarray(image.reduce(factor))
    return np.asarray(image.resize(size[::-1], Image.Resampling.BOX if factor else Image.Resampling.BILINEAR))


def _neighbourhood(combine: np.ufunc, picture: np.ndarray) -> np.ndarray:
    """Over each pixel's 3 × 3."""
    padded = np.pad(picture, 1, mode="edge")
    rows = combine(combine(padded[:-2], padded[1:-1]), padded[2:])
    return combine(combine(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])
