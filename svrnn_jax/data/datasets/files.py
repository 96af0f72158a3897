"""Finding a benchmark's text files, in folders or in the published archives, and reading tables of numbers."""

import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from svrnn_jax.data.datasets.download import download
from svrnn_jax.data.limits import check_unpacked
from svrnn_jax.errors import UserError
from svrnn_jax.storage import cache_dir

REMEDY = "Replace it with the published file."
_TARS = (".tar", ".tar.gz")


class Source(NamedTuple):
    """A file's text, and its place for messages."""

    place: str
    text: str

    def lines(self) -> Iterator[tuple[int, list[str]]]:
        """The number and the cells of each line that has any. Commas, semicolons and white space all separate."""
        for number, line in enumerate(re.sub('[,;"]', " ", self.text).splitlines(), 1):
            if cells := line.split():
                yield number, cells

    def fault(self, line: int, problem: str) -> UserError:
        return UserError(f"{self.place}, line {line}: {problem}. {REMEDY}")


class Part(NamedTuple):
    """Files that are published together."""

    archive: str
    """The published file that holds them, or is the only one."""
    pattern: str
    """Matches the end of each one's path. Its first group is the file's key."""
    example: str
    folder: str = ""
    """Where they are unpacked, inside the data set's folder."""


def find_part(name: str, title: str, part: Part, data_dir: Path | None, url: str) -> dict[str, Source]:
    """A part's files by key: unpacked in `data_dir/name`, else from its archive, which is downloaded if need be."""
    if data_dir and (found := read_folder(data_dir / name / part.folder, part.pattern)):
        return found
    downloaded = cache_dir() / "downloads" / name / part.archive
    own = [data_dir / name / part.archive, data_dir / part.archive] if data_dir else []
    archive = next((path for path in (*own, downloaded) if path.is_file()), None)
    if archive is None:
        where = data_dir / name if data_dir else f"DIR/{name}, then pass --data_dir=DIR"
        if not url:
            raise UserError(f"{title} cannot be downloaded. Put your own copy, with {part.example}, into {where}.")
        remedy = f"Fetch {part.archive} and any other missing part of the {title} data into {where}."
        download(f"{url.rstrip('/')}/{part.archive}", archive := downloaded, remedy)
    try:
        with archive.open("rb") as file:
            found = dict(sorted(_members(str(archive), file, part.pattern)))
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError) as error:
        raise UserError(f"{archive} is damaged ({str(error).splitlines()[0]}). {REMEDY}") from error
    if not found:
        raise UserError(f"{archive} has no file such as {part.example}. {REMEDY}")
    return found


def read_folder(folder: Path, pattern: str) -> dict[str, Source]:
    """The files below `folder` that match, by key."""
    # Unlike `rglob`, this enters a subfolder that is a link.
    paths = sorted([*folder.glob("*"), *folder.glob("*/**/*")])
    keys = {path: _key(path.as_posix(), pattern) for path in paths}
    return {key: _source(str(path), path.read_bytes()) for path, key in keys.items() if key}


def number_table(
    source: Source, columns: int, largest: float, numbered: bool = False
) -> tuple[Int[np.ndarray, "rows"], Float[np.ndarray, "rows columns"]]:
    """Line numbers and rows, with no value beyond `largest`. If `numbered`, each row starts with its frame number."""
    limits = np.r_[2**31 if numbered else largest, np.full(columns - 1, largest)]
    lines: list[int] = []
    rows: list[np.ndarray] = []
    for line, cells in source.lines():
        if len(cells) != columns:
            raise source.fault(line, f"expected {columns} numbers, with a point for decimals, but found {len(cells)}")
        row = np.array([as_number(cell) for cell in cells])
        for column in np.flatnonzero(~(np.abs(row) < limits)):
            raise source.fault(
                line, f"column {column + 1} has {cells[column][:20]!r}, not a number under {limits[column]:g}"
            )
        if numbered and (not row[0].is_integer() or row[0] < (rows[-1][0] if rows else 0)):
            raise source.fault(line, f"frame numbers must be whole and rising, but this one is {row[0]:g}")
        lines.append(line)
        rows.append(row)
    if not rows:
        raise UserError(f"{source.place} has no frames. {REMEDY}")
    return np.array(lines), np.array(rows)


def size_caveats(found: int, published: int) -> list[str]:
    return (
        [] if found == published else [f"This copy has {found} recordings, where the published data has {published}."]
    )


def as_number(cell: str) -> float:
    """NaN for anything that is not one."""
    try:
        return float(cell)
    except ValueError:
        return np.nan


def _members(place: str, file: IO[bytes], pattern: str) -> Iterator[tuple[str, Source]]:
    """Matching files, through any archives that hold them. Nothing is unpacked to disk."""
    if place.endswith(".zip"):
        with zipfile.ZipFile(file) as zipped:
            for name in zipped.namelist():
                if key := _key(name, pattern):
                    check_unpacked(f"{place}, {name}", zipped.getinfo(name).file_size)
                    yield key, _source(f"{place}, {name}", zipped.read(name))
    elif place.endswith(_TARS):
        with tarfile.open(fileobj=file) as tar:
            for member in tar:
                wanted = _key(member.name, pattern) or _key(member.name, r"(\w[^/]*\.tar\.gz)")
                if wanted and member.isfile() and (inner := tar.extractfile(member)):
                    check_unpacked(f"{place}, {member.name}", member.size)
                    yield from _members(f"{place}, ./{member.name}", io.BytesIO(inner.read()), pattern)
    elif key := _key(Path(place).as_posix(), pattern):
        yield key, _source(place, file.read())


def _key(path: str, pattern: str) -> str | None:
    match = re.search(f"(?:^|/){pattern}$", path)
    return match[1] if match and "__MACOSX" not in path else None


def _source(place: str, contents: bytes) -> Source:
    return Source(place, contents.decode("utf-8-sig", errors="replace"))
