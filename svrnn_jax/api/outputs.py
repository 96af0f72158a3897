"""A folder of results, in which only what a command wrote, and nobody has changed since, is ever replaced."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from svrnn_jax.data.io.walk import DIGESTS_FILE, RESULTS
from svrnn_jax.errors import UserError
from svrnn_jax.storage import move, naming_open_file, write_text


def check_results(folder: Path, flag: str, inputs: Sequence[str] = (), names: Sequence[str] = ()) -> None:
    """Refuse a folder whose results, or files `names`, may not be replaced. `inputs` are the files that were read."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give a folder as {flag}.")
    if flag == "--out" and any((folder / name).exists() for name in ("model", "model.json")):
        raise UserError(f"{folder} holds a model and its results. Give another {flag}.")
    if outside := [name for name in names if not (folder / name).resolve().is_relative_to(folder.resolve())]:
        raise UserError(f'"{outside[0]}" would be outside {folder}. Give the recording a plain name.')
    read, written = {Path(name).resolve() for name in inputs}, _digests(folder)
    for name in _present(folder, names):
        if (folder / name).resolve() in read or (_digest(folder / name), name) not in written:
            raise UserError(
                f"{folder / name} is an input, or was edited, and would be replaced. Move it, or give another {flag}."
            )


@contextmanager
def writing_results(folder: Path, flag: str) -> Iterator[Path]:
    """Yield a folder to write into. Once the block has ended, its files take the place of all the earlier results."""
    folder.mkdir(parents=True, exist_ok=True)
    staging = folder / f"{DIGESTS_FILE}.part"
    with FileLock(folder / f"{DIGESTS_FILE}.lock"):
        shutil.rmtree(staging, ignore_errors=True)
        try:
            yield staging
            files = [path for path in staging.rglob("*") if path.is_file()]
            new = {(_digest(path), path.relative_to(staging).as_posix()) for path in files}
            names = sorted(name for _, name in new)
            # Fold tables with no recorded digest are a workdir's own.
            check_results(folder, flag, names=names if flag == "--out" else ())
            # Both are on record while the files move, so that a kill leaves none that looks edited.
            _write_digests(folder, _digests(folder) | new)
            for name in set(_present(folder, ())) - set(names):
                with naming_open_file(folder / name):
                    (folder / name).unlink()
            for name in names:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                move(staging / name, folder / name)
            _write_digests(folder, new)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _digests(folder: Path) -> set[tuple[str, str]]:
    """Read the digest and the name of each file that was written."""
    lines = (folder / DIGESTS_FILE).read_text(encoding="utf-8").splitlines() if (folder / DIGESTS_FILE).exists() else []
    entries = (line.partition(" ") for line in lines)
    return {(digest, name) for digest, _, name in entries if not (".." in Path(name).parts or Path(name).anchor)}


def _write_digests(folder: Path, entries: set[tuple[str, str]]) -> None:
    write_text(folder / DIGESTS_FILE, "".join(f"{digest} {name}\n" for digest, name in sorted(entries)))


def _present(folder: Path, names: Sequence[str]) -> list[str]:
    written = sorted(name for _, name in _digests(folder))
    return [name for name in dict.fromkeys((*RESULTS, *written, *names)) if (folder / name).is_file()]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
