"""A workdir belongs to one run: the same run resumes in it, and any other is refused."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import jax
import msgspec
from filelock import FileLock, Timeout

from svrnn_jax.data.recording import Recording
from svrnn_jax.errors import UserError
from svrnn_jax.evaluation.settings import flatten
from svrnn_jax.settings import Settings, to_json
from svrnn_jax.storage import write_text
from svrnn_jax.training.hosts import is_leader, on_any_host, same_on_all_hosts

_OUTPUTS = ("metrics.json", "report.html", "fold_*", "model", "checkpoints", "tensorboard")
_REMEDY = "Choose another --workdir, or delete that one."


@contextmanager
def claim(workdir: Path, settings: Settings, facts: dict[str, Any], recordings: Sequence[Recording]) -> Iterator[Path]:
    """Hold `workdir` for this run, and describe the run in its `config.json`.

    It gives the folder to work in. On every host but the first that is a scratch folder, which is thrown away.
    """
    if jax.process_count() > 1 and recordings[0].is_video:
        raise UserError("Video trains on one host. Unset SVRNN_COORDINATOR.")
    if not same_on_all_hosts(to_json([settings, [(one.name, len(one)) for one in recordings]])):
        raise UserError("The hosts have different settings or recordings. Give each the same command and files.")
    with ExitStack() as stack:
        try:
            if is_leader():
                run = to_json(msgspec.to_builtins(settings) | facts | {"data_digest": _digest(recordings)})
                stack.enter_context(_held(workdir, run, type(settings)))
        except (UserError, OSError):
            on_any_host(True)
            raise
        if on_any_host(False):
            raise UserError(f"The first host cannot use {workdir}. See its message.")
        yield workdir if is_leader() else Path(stack.enter_context(tempfile.TemporaryDirectory()))


@contextmanager
def _held(workdir: Path, run: str, kind: type[Settings]) -> Iterator[None]:
    path = workdir / "config.json"
    workdir.mkdir(parents=True, exist_ok=True)
    try:
        # The file also marks the folder as a workdir, and Windows would delete it on release.
        lock = FileLock(workdir / ".lock", preserve_lock_file=True).acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"Another run is using {workdir}. Wait for it, or choose another --workdir.") from error
    with lock:
        if path.exists():
            _check_same_run(path, json.loads(run), kind)
        elif other := [found.name for pattern in _OUTPUTS for found in workdir.glob(pattern)]:
            raise UserError(f"{workdir} holds {other[0]} from something else. {_REMEDY}")
        else:
            write_text(path, run)
        yield


def _check_same_run(path: Path, run: dict[str, Any], kind: type[Settings]) -> None:
    try:
        written = msgspec.json.decode(path.read_bytes(), type=dict)
        settings = msgspec.convert({name: written.get(name) for name in kind.__struct_fields__}, kind)
        # A setting that the file does not name had its default.
        there = flatten(written | json.loads(to_json(settings)))
    except msgspec.DecodeError as error:
        raise UserError(f"{path} does not describe a run. {_REMEDY}") from error
    here = flatten(run)
    for name in here | there:
        if here.get(name) != there.get(name):
            change = f"{name} is {str(there.get(name))[:60]} there and {str(here.get(name))[:60]} here"
            if here["data_digest"] != there.get("data_digest"):
                change = "the recordings or labels differ (data_digest)"
            raise UserError(f"{path.parent} holds a different run: {change}. {_REMEDY}")


def _digest(recordings: Sequence[Recording]) -> str:
    digest = hashlib.sha256()
    for recording in recordings:
        digest.update(recording.name.encode())
        for array in (recording.frames, *recording.values.values(), *recording.labels.values()):
            digest.update(array.tobytes())
        if recording.is_video and recording.skeleton is not None:
            digest.update(_digest([recording.skeleton]).encode())
    return digest.hexdigest()[:16]
