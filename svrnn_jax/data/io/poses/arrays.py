"""NumPy arrays, in memory and as `.npy` or `.npz` files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from svrnn_jax.data import names
from svrnn_jax.data.io.poses.assemble import Detections, from_grid
from svrnn_jax.data.io.poses.columns import layout
from svrnn_jax.data.limits import check_size, check_unpacked
from svrnn_jax.errors import UserError

_VALUES = ("points", "keypoints", "positions", "poses", "values", "data")
_SHAPES = "frames × joints × axes, frames × entities × joints × axes, or frames × features"


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    """By name in lower case. The one array of a `.npy` file is "points", and is mapped."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"points": loaded}
        with loaded:
            check_unpacked(str(path), sum(member.file_size for member in loaded.zip.infolist()))
            return {name.lower(): array for name, array in loaded.items()}
    except UserError:
        raise
    except Exception as error:  # A damaged header or archive raises any of a dozen kinds.
        raise UserError(f"{path} is damaged or holds Python objects. Save plain arrays with numpy.save.") from error


def read_numpy(path: Path) -> Detections:
    arrays = load_arrays(path)
    tables = [name for name in _VALUES if name in arrays] or [
        name for name, array in arrays.items() if array.ndim > 1 and name != "confidence"
    ]
    if not tables or (len(tables) > 1 and tables[0] not in _VALUES):
        raise UserError(
            f'{path} holds {names.listed(list(arrays)) or "nothing"}. Name the recording\'s array "points".'
        )
    given = {name: arrays.get(name) for name in ("entities", "frames", "time", "fps", "confidence")}
    labels = next((arrays[name] for name in ("joints", "joint_names", "columns") if name in arrays), None)
    return read_array(arrays[tables[0]], str(path), given | {"joints": labels})


def read_array(array: Any, place: str, given: Mapping[str, Any]) -> Detections:
    """`given` may have `joints` (or the features' names), `entities`, `frames`, `time`, `fps` and `confidence`."""
    array = np.asarray(array)
    if array.dtype.kind not in "biuf" or not 1 <= array.ndim <= 4 or not array.size:
        raise UserError(f"{place} is {array.dtype} and shaped {array.shape}. Give numbers, as {_SHAPES}.")
    is_points = array.ndim > 2 and 2 <= array.shape[-1] <= 4
    if array.ndim == 4 and not is_points:
        raise UserError(f"{place} is shaped {array.shape}, and its last axis is not x, y(, z). Give {_SHAPES}.")
    shape = array.shape if array.ndim == 3 + is_points else (len(array), 1, *(array.shape[1:] or (1,)))
    check_size(place, shape[0], shape[1], int(np.prod(shape[2:])))
    values = np.array(array, float).reshape(shape)

    def listed(name: str, default: Any) -> np.ndarray:
        found = np.asarray(default if given.get(name) is None else given[name])
        if found.size != np.size(default) or (found.dtype.kind in "SU") > (np.asarray(default).dtype.kind == "U"):
            raise UserError(f"{place}: `{name}` has {found.size} entries of {found.dtype}. Give {np.size(default)}.")
        return found.astype(np.asarray(default).dtype if name not in ("joints", "entities") else str).ravel()

    frames = listed("frames", np.arange(len(values)))
    times = None if given.get("time") is None else listed("time", np.zeros(len(values)))
    if times is None and given.get("fps") is not None:
        times = frames / check_rate(listed("fps", 1.0)[0], f"{place}: `fps`")
    entities = listed("entities", [str(slot) for slot in range(shape[1])]).tolist()
    stem = "joint" if is_points else "feature"
    labels = listed("joints", [f"{stem}_{index}" for index in range(shape[2])]).tolist()
    if not is_points:
        joints = layout(labels, place).joints
        columns = [index for index in range(len(labels)) if not any(index in own for own in joints.values())]
        points = values[..., list(joints.values())] if joints else None
        plain = {"columns": [labels[index] for index in columns], "signals": values[..., columns]}
        return from_grid("array", frames, entities, joints=list(joints), points=points, times=times, **plain)
    confidence = None
    if given.get("confidence") is not None:
        confidence = listed("confidence", values[..., 0]).reshape(shape[:3])
    elif shape[-1] == 4 or (shape[-1] == 3 and _ends_in_confidence(values)):
        values, confidence = values[..., :-1], values[..., -1]
    return from_grid("array", frames, entities, joints=labels, points=values, confidence=confidence, times=times)


def check_rate(fps: float, place: str) -> float:
    if not 0 < fps < 1e6:
        raise UserError(f"{place} is {fps:g}. Give the number of frames a second, such as 30.")
    return float(fps)


def _ends_in_confidence(values: np.ndarray) -> bool:
    """Whether x and y are pixels, and the third value is a share."""
    known = values[np.isfinite(values).all(axis=-1)]
    return bool(len(known)) and 0 <= known[:, 2].min() <= known[:, 2].max() <= 1.5 and np.ptp(known[:, :2]) > 30
