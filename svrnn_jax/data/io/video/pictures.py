"""Converting frames to small one-channel pictures in which a contrast of 1 is large, whatever the sensor's unit."""

from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float

from svrnn_jax.data.io.video.sources import working_size

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_CUT_OUT = 0.5
"""If more than this share of the first depth frame is empty, its background was removed."""
_BEHIND = 0.12
"""How far behind the subject a removed background is put, in the logarithm of depth."""
_DEPTH_GAIN = 3.0


def grey_pictures(frames: Iterable[np.ndarray]) -> Iterator[Float[np.ndarray, "height width"]]:
    """Convert frames to grey, from 0 for black to 1 for white.

    Unless the pixels are uint8, the first frame that is not black sets the level of white: 1, or a power of 2 less 1.
    """
    white = 0.0
    for pixels in frames:
        grey = resized(np.nan_to_num(_one_channel(pixels), posinf=0, neginf=0))
        if pixels.dtype == np.uint8:
            white = 255.0
        elif not white and (brightest := grey.max()) > 0:
            white = 1.0 if brightest <= 1.5 else max(2.0 ** np.ceil(np.log2(brightest + 1)) - 1, 255)
        yield grey / (white or 1)


def depth_pictures(frames: Iterable[np.ndarray]) -> Iterator[Float[np.ndarray, "height width"]]:
    """Convert frames to the scaled logarithm of depth over the first frame's median, so that the unit cancels.

    A hole takes the nearest depth that was measured, and so makes no edge. Where the background was removed, only
    small holes do, and the rest is a wall behind the subject.
    """
    from scipy import ndimage

    reference = 0.0
    cut_out = False
    for pixels in frames:
        depth = _one_channel(pixels)
        valid = (depth > 0) & (depth < (np.iinfo(np.uint16).max if pixels.dtype == np.uint16 else np.inf))
        coverage = resized(valid.astype(np.float32))
        seen = coverage > 0
        if not seen.any():
            yield np.full_like(coverage, _DEPTH_GAIN * _BEHIND if cut_out else 0)
            continue
        depth = resized(np.where(valid, depth, np.float32(0))) / np.maximum(coverage, 1e-9)
        if not reference:
            reference, cut_out = float(np.median(depth[seen])), bool(coverage.mean() < 1 - _CUT_OUT)
        log_depth = np.log(np.where(seen, depth / reference, 1))
        if cut_out:
            closed = _neighbourhood(np.minimum, _neighbourhood(np.maximum, coverage))
            around = _neighbourhood(np.add, log_depth * coverage) / np.maximum(_neighbourhood(np.add, coverage), 1e-9)
            log_depth = closed * np.where(seen, log_depth, around) + (1 - closed) * _BEHIND
        elif not seen.all():
            nearest = ndimage.distance_transform_edt(~seen, return_distances=False, return_indices=True)
            log_depth = log_depth[tuple(nearest)]
        yield _DEPTH_GAIN * log_depth


def _one_channel(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3:
        return pixels[..., :3] @ _LUMA if pixels.shape[-1] > 1 else pixels[..., 0].astype(np.float32)
    return np.ascontiguousarray(pixels, np.float32)


def resized(picture: np.ndarray, size: tuple[int, int] | None = None) -> np.ndarray:
    """Scale a picture to `size` (height, width), or by default to its `working_size`."""
    from PIL import Image

    size = size or working_size(*picture.shape)
    if size == picture.shape:
        return picture
    image = Image.fromarray(picture.astype(np.float32, copy=False))
    factor = len(picture) // size[0]
    if picture.shape == (factor * size[0], factor * size[1]):
        return np.asarray(image.reduce(factor))
    return np.asarray(image.resize(size[::-1], Image.Resampling.BOX if factor else Image.Resampling.BILINEAR))


def _neighbourhood(combine: np.ufunc, picture: np.ndarray) -> np.ndarray:
    """Reduce each pixel's 3 × 3 neighbourhood with `combine`."""
    padded = np.pad(picture, 1, mode="edge")
    rows = combine(combine(padded[:-2], padded[1:-1]), padded[2:])
    return combine(combine(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])
