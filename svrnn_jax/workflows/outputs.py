"""A folder of results, in which only what a command wrote, and nobody has changed since, is ever replaced."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from svrnn_jax.data.walk import LEDGER, RESULTS
from svrnn_jax.errors import UserError
from svrnn_jax.storage import write_text


def check_results(folder: Path, flag: str, inputs: Sequence[str] = (), names: Sequence[str] = ()) -> None:
    """Refuse a folder whose results, or files `names`, may not be replaced. `inputs` are the files that were read."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give a folder as {flag}.")
    if flag == "--out" and any((folder / name).exists() for name in ("model", "model.json")):
        raise UserError(f"{folder} holds a model and its results. Give another {flag}.")
    for name in (name for name in names if not (folder / name).resolve().is_relative_to(folder.resolve())):
        raise UserError(f'"{name}" would be outside {folder}. Give the recording a plain name.')
    read, written = {Path(name).resolve() for name in inputs}, _ledger(folder)
    for name in _present(folder, names):
        if (folder / name).resolve() in read or _digest(folder / name) != written.get(name):
            raise UserError(
                f"{folder / name} is an input, or was edited, and would be replaced. Move it, or give another {flag}."
            )


@contextmanager
def writing_results(folder: Path, flag: str, names: Sequence[str] = RESULTS) -> Iterator[None]:
    """Write the files `names` in the block. Other, earlier results are removed, so that none is mistaken for new."""
    check_results(folder, flag, names=names)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
        for name in set(_present(folder, ())) - set(names):
            (folder / name).unlink()
    finally:
        write_text(folder / LEDGER, "".join(f"{_digest(folder / name)} {name}\n" for name in _present(folder, names)))


def _ledger(folder: Path) -> dict[str, str]:
    """The digest of each file that was written."""
    lines = (folder / LEDGER).read_text(encoding="utf-8").splitlines() if (folder / LEDGER).exists() else []
    return {
        name: digest
        for digest, _, name in (line.partition(" ") for line in lines)
        if ".." not in Path(name).parts and not Path(name).is_absolute()
    }


def _present(folder: Path, names: Sequence[str]) -> list[str]:
    return [name for name in dict.fromkeys((*RESULTS, *_ledger(folder), *names)) if (folder / name).is_file()]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
