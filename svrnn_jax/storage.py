"""Where the project keeps its caches, and writing files so that a crash never leaves half of one."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedRandom
from pathlib import Path

import platformdirs

from svrnn_jax.errors import UserError


def cache_dir() -> Path:
    """Give the folder of downloads, prepared data sets and compiled programs. It can be deleted at any time."""
    return Path(os.environ.get("SVRNN_CACHE_DIR") or platformdirs.user_cache_dir("svrnn-jax"))


def nameless_file() -> BufferedRandom:
    """Open a temporary file in the cache folder. It is gone with its last user, even if the process is killed."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryFile(dir=cache_dir())


def unwritable(path: Path, reason: str | None) -> UserError:
    """Make the error to raise when `path` could not be written for lack of space."""
    return UserError(f"{path} could not be written: {reason}. Free some space there, and run the same command again.")


@contextmanager
def naming_full_disk(path: Path) -> Iterator[None]:
    """Turn a full disk, a full quota or a file that is too large into a `UserError` that names `path`."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise unwritable(path, error.strerror) from error
        raise


def move(source: Path, target: Path) -> None:
    """Put `source` in the place of `target`, in one step."""
    with naming_open_file(target):
        source.replace(target)


@contextmanager
def naming_open_file(path: Path) -> Iterator[None]:
    """Explain a failure to replace or delete `path`, which Windows refuses while a program has it open."""
    try:
        yield
    except PermissionError as error:
        raise UserError(f"{path} is open in another program, or is read-only. Close it, and run this again.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with naming_full_disk(path):
            yield partial
        move(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write `text` as UTF-8, so that `path` holds either all of it or what it held before."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")
