"""NumPy arrays, in memory and as `.npy` or `.npz` files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from svrnn_jax.data.io import as_user_error
from svrnn_jax.data.io.poses.assemble import Detections, from_grid
from svrnn_jax.data.io.poses.columns import layout
from svrnn_jax.data.limits import check_size, check_unpacked
from svrnn_jax.data.names import join_names
from svrnn_jax.errors import UserError

_ARRAY_NAMES = ("points", "keypoints", "positions", "poses", "values", "data")
_SHAPES = "frames × joints × axes, frames × entities × joints × axes, or frames × features"


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """Load a file's arrays by name, in lower case. A `.npy` file's array is called "points", and is memory-mapped."""
    # A damaged header or archive raises any of a dozen exceptions.
    with as_user_error(f"{path} is damaged or holds Python objects. Save plain arrays with numpy.save.", Exception):
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"points": loaded}
        with loaded:
            check_unpacked(str(path), sum(member.file_size for member in loaded.zip.infolist()))
            return {name.lower(): array for name, array in loaded.items()}


def read_numpy(path: Path) -> Detections:
    """Read a `.npy` file, or a `.npz` file whose other arrays are the metadata of `read_array`."""
    arrays = load_arrays(path)
    named = [name for name in _ARRAY_NAMES if name in arrays]
    candidates = named[:1] or [name for name, array in arrays.items() if array.ndim > 1 and name != "confidence"]
    if len(candidates) != 1:
        raise UserError(f'{path} holds {join_names(list(arrays)) or "nothing"}. Name the recording\'s array "points".')
    joints = next((arrays[name] for name in ("joints", "joint_names", "columns") if name in arrays), None)
    return read_array(arrays[candidates[0]], str(path), {**arrays, "joints": joints})


def read_array(array: Any, place: str, metadata: Mapping[str, Any]) -> Detections:
    """Read an array of poses or plain features.

    Args:
        array: Frames (× entities) × joints × axes, or frames (× entities) × features. A last axis of 2 to 4 holds
            x, y, perhaps z, and perhaps a confidence.
        place: Names the array in messages.
        metadata: Any of `joints` (the names of the joints or features), `entities`, `frames`, `time` in seconds,
            `fps` and `confidence`. None is the same as leaving one out.
    """
    array = np.asarray(array)
    if array.dtype.kind not in "biuf" or not 1 <= array.ndim <= 4 or not array.size:
        raise UserError(f"{place} is {array.dtype} and shaped {array.shape}. Give numbers, as {_SHAPES}.")
    is_points = array.ndim > 2 and 2 <= array.shape[-1] <= 4
    if array.ndim == 4 and not is_points:
        raise UserError(f"{place} is shaped {array.shape}, and its last axis is not x, y(, z). Give {_SHAPES}.")
    has_entities = array.ndim == (4 if is_points else 3)
    shape = array.shape if has_entities else (len(array), 1, *(array.shape[1:] or (1,)))
    check_size(place, shape[0], shape[1], int(np.prod(shape[2:])))
    values = np.array(array, float).reshape(shape)
    given = {name: entry for name, entry in metadata.items() if entry is not None}

    def vector(name: str, size: int, dtype: type) -> np.ndarray:
        entries = np.asarray(given[name])
        if entries.size != size or (entries.dtype.kind in "SU" and dtype is not str):
            raise UserError(f"{place}: `{name}` has {entries.size} entries of {entries.dtype}. Give {size}.")
        return entries.astype(dtype).ravel()

    given.setdefault("frames", np.arange(shape[0]))
    given.setdefault("entities", np.arange(shape[1]))
    given.setdefault("joints", [f"{'joint' if is_points else 'feature'}_{index}" for index in range(shape[2])])
    frames = vector("frames", shape[0], int)
    times = vector("time", shape[0], float) if "time" in given else None
    if times is None and "fps" in given:
        times = frames / check_rate(vector("fps", 1, float)[0], f"{place}: `fps`")
    entities = vector("entities", shape[1], str).tolist()
    names = vector("joints", shape[2], str).tolist()
    if not is_points:
        return from_grid("array", frames, entities, times=times, **_split_features(values, names, place))
    confidence = None
    if "confidence" in given:
        confidence = vector("confidence", values[..., 0].size, float).reshape(shape[:3])
    elif shape[-1] == 4 or (shape[-1] == 3 and _ends_in_confidence(values)):
        values, confidence = values[..., :-1], values[..., -1]
    return from_grid("array", frames, entities, joints=names, points=values, confidence=confidence, times=times)


def check_rate(fps: float, place: str) -> float:
    """Return a frame rate as a float, or refuse an impossible one. `place` names it in the message."""
    if not 0 < fps < 1e6:
        raise UserError(f"{place} is {fps:g}. Give the number of frames a second, such as 30.")
    return float(fps)


def _split_features(values: np.ndarray, names: list[str], place: str) -> dict[str, Any]:
    """Separate the features that are named like coordinates (`head_x`) from the rest, as fields of `Detections`."""
    joints = layout(names, place).joints
    others = sorted(set(range(len(names))).difference(*joints.values()))
    poses = {"joints": list(joints), "points": values[..., list(joints.values())]} if joints else {}
    return poses | {"columns": [names[column] for column in others], "signals": values[..., others]}


def _ends_in_confidence(values: np.ndarray) -> bool:
    """Tell whether the third of three values is a confidence: it is a share, while x and y are pixels."""
    known = values[np.isfinite(values).all(axis=-1)]
    return len(known) > 0 and 0 <= known[:, 2].min() <= known[:, 2].max() <= 1.5 and np.ptp(known[:, :2]) > 30
