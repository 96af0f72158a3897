"""A workdir belongs to one run: the same run resumes in it, and any other is refused."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from svrnn_jax.data.recording import Dataset
from svrnn_jax.errors import UserError
from svrnn_jax.evaluation.settings import Experiment
from svrnn_jax.settings import to_json
from svrnn_jax.storage import write_text

_OUTPUTS = ("metrics.json", "report.html", "fold_*")
_REMEDY = "Choose another --workdir, or delete that one."


@contextmanager
def claim(workdir: Path, experiment: Experiment, dataset: Dataset, validation: bool) -> Iterator[None]:
    """Hold `workdir` for this run, and describe the run in its `config.json`."""
    run = to_json(msgspec.to_builtins(experiment) | {"validation": validation, "data_digest": _digest(dataset)})
    path = workdir / "config.json"
    workdir.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(workdir / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"Another run is using {workdir}. Wait for it, or choose another --workdir.") from error
    with lock:
        if path.exists():
            _check_same_run(path, json.loads(run))
        elif other := [found.name for pattern in _OUTPUTS for found in workdir.glob(pattern)]:
            raise UserError(f"{workdir} holds {other[0]} from something else. {_REMEDY}")
        else:
            write_text(path, run)
        yield


def _check_same_run(path: Path, run: dict[str, Any]) -> None:
    try:
        written = msgspec.json.decode(path.read_bytes(), type=dict)
        settings = msgspec.convert({name: written.get(name) for name in Experiment.__struct_fields__}, Experiment)
        # A setting that the file does not name had its default.
        there = _flatten(written | json.loads(to_json(settings)))
    except msgspec.DecodeError as error:
        raise UserError(f"{path} does not describe a run. {_REMEDY}") from error
    here = _flatten(run)
    for name in here | there:
        if here.get(name) != there.get(name):
            change = f"{name} is {there.get(name)} there and {here.get(name)} here"
            raise UserError(f"{path.parent} holds a different run: {change}. {_REMEDY}")


def _flatten(fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        flat |= _flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def _digest(dataset: Dataset) -> str:
    digest = hashlib.sha256()
    for recording in dataset.recordings:
        digest.update(recording.name.encode())
        for array in (recording.frames, *recording.values.values(), *recording.labels.values()):
            digest.update(array.tobytes())
    return digest.hexdigest()[:16]
