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

from svrnn_jax.config.schema import SVRNN_GROUPS, VIDEO_GROUPS, Config, flatten
from svrnn_jax.data.recording import Recording, Schema, Up
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.migrations import FORMAT_VERSION, migrate_run, migrate_workdir
from svrnn_jax.preprocess.preprocessor import Preprocessor
from svrnn_jax.settings import to_json
from svrnn_jax.storage import write_text
from svrnn_jax.training.hosts import is_leader, on_any_host, same_on_all_hosts

_OUTPUTS = ("metrics.json", "report.html", "fold_*", "model", "checkpoints", "tensorboard", "plan.json")
_REMEDY = "Choose another --workdir, or delete that one."


class _Run(Config, frozen=True):
    """`config.json`: the settings, and all else that makes a run what it is. A missing field is at its default."""

    format_version: int = FORMAT_VERSION
    data_digest: str = ""
    validation: bool = False
    folds: int | None = None
    subjects: tuple[tuple[str, ...], ...] = ()
    up: Up | None = None
    preprocessor: Preprocessor | None = None
    schema: Schema | None = None


@contextmanager
def claim(
    workdir: Path, config: Config, recordings: Sequence[Recording], unused: Sequence[str] = (), **facts: Any
) -> Iterator[Path]:
    """Hold `workdir` for this run, and describe the run in its `config.json`.

    Args:
        unused: groups of `config` that have no bearing on the run.
        facts: the other fields of `config.json`.

    Yields:
        The folder to work in. On every host but the first that is a scratch folder, which is thrown away.
    """
    is_video = recordings[0].is_video
    if jax.process_count() > 1 and is_video:
        raise UserError("Video trains on one host. Unset SVRNN_COORDINATOR.")
    if not same_on_all_hosts(to_json([config, [(recording.name, len(recording)) for recording in recordings]])):
        raise UserError("The hosts have different settings or recordings. Give each the same command and files.")
    unused = (*unused, *(SVRNN_GROUPS if is_video else VIDEO_GROUPS))
    settings = {name: group for name, group in msgspec.structs.asdict(config).items() if name not in unused}
    with ExitStack() as stack:
        try:
            if is_leader():
                run = {"format_version": FORMAT_VERSION, **settings, **facts, "data_digest": _digest(recordings)}
                stack.enter_context(_locked(workdir))
                _start_or_resume(workdir, to_json(run))
        except (UserError, OSError):
            on_any_host(True)
            raise
        if on_any_host(False):
            raise UserError(f"The first host cannot use {workdir}. See its message.")
        yield workdir if is_leader() else Path(stack.enter_context(tempfile.TemporaryDirectory()))


def _locked(workdir: Path) -> Any:
    workdir.mkdir(parents=True, exist_ok=True)
    try:
        # The file also marks the folder as a workdir, and Windows would delete it on release.
        return FileLock(workdir / ".lock", preserve_lock_file=True).acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"Another run is using {workdir}. Wait for it, or choose another --workdir.") from error


def _start_or_resume(workdir: Path, run: str) -> None:
    path = workdir / "config.json"
    if path.exists():
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=dict)
            migrated = migrate_run(stored, path)
            there = _fields(migrated)
        except (msgspec.DecodeError, LookupError, TypeError) as error:
            raise UserError(f"{path} does not describe a run. {_REMEDY}") from error
        _check_same(workdir, there, _fields(json.loads(run)))
        if migrated == stored:
            return
        migrate_workdir(workdir, migrated)
    elif others := [found.name for pattern in _OUTPUTS for found in workdir.glob(pattern)]:
        raise UserError(f"{workdir} holds {others[0]} from something else. {_REMEDY}")
    write_text(path, run)


def _fields(run: dict[str, Any]) -> dict[str, Any]:
    return flatten(json.loads(to_json(msgspec.convert(run, _Run))))


def _check_same(workdir: Path, there: dict[str, Any], here: dict[str, Any]) -> None:
    if here["data_digest"] != there["data_digest"]:
        raise UserError(f"{workdir} holds a different run: the recordings or labels differ (data_digest). {_REMEDY}")
    for name in here | there:
        if here.get(name) != there.get(name):
            change = f"{name} is {str(there.get(name))[:60]} there and {str(here.get(name))[:60]} here"
            raise UserError(f"{workdir} holds a different run: {change}. {_REMEDY}")


def _digest(recordings: Sequence[Recording]) -> str:
    digest = hashlib.sha256()
    for recording in recordings:
        digest.update(recording.name.encode())
        for array in (recording.frames, *recording.values.values(), *recording.labels.values()):
            digest.update(array.tobytes())
        if recording.skeleton is not None:
            digest.update(_digest([recording.skeleton]).encode())
    return digest.hexdigest()[:16]
