"""A folder of results, in which only what a command wrote, and nobody has changed since, is ever replaced."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from svrnn_jax.data.walk import LEDGER, RESULTS
from svrnn_jax.errors import UserError
from svrnn_jax.storage import write_text


def check_results(folder: Path, flag: str, inputs: Sequence[str] = ()) -> None:
    """Refuse a folder whose results may not be replaced. `inputs` are the files that were read."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give a folder as {flag}.")
    if flag == "--out" and any((folder / name).exists() for name in ("model", "model.json")):
        raise UserError(f"{folder} holds a model and its results. Give another {flag}.")
    ledger, read = folder / LEDGER, {Path(name).resolve() for name in inputs}
    written = ledger.read_text(encoding="utf-8").split() if ledger.exists() else []
    for path in _present(folder):
        if path.resolve() in read or _digest(path) not in written:
            raise UserError(
                f"{path} is an input, or was edited, and would be replaced. Move it, or give another {flag}."
            )


@contextmanager
def writing_results(folder: Path, flag: str, names: Sequence[str] = RESULTS) -> Iterator[None]:
    """Write the files `names` in the block. Other, earlier results are removed, so that none is mistaken for new."""
    check_results(folder, flag)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
        for path in _present(folder):
            if path.name not in names:
                path.unlink()
    finally:
        write_text(folder / LEDGER, "".join(f"{_digest(path)}\n" for path in _present(folder)))


def _present(folder: Path) -> list[Path]:
    return [folder / name for name in RESULTS if (folder / name).exists()]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
