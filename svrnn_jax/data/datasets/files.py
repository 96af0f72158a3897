"""Find a benchmark's text files in folders, archives or downloads, and read tables of numbers from them."""

import http.client
import io
import re
import shutil
import tarfile
import urllib.request
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from tqdm import tqdm

from svrnn_jax.data.limits import check_unpacked
from svrnn_jax.errors import UserError
from svrnn_jax.storage import cache_dir, replacing

REMEDY = "Replace it with the published file."


class Source(NamedTuple):
    """A text file's contents, and where it is, for messages."""

    place: str
    text: str

    def lines(self) -> Iterator[tuple[int, list[str]]]:
        """Give the number and the cells of each line that has any. Commas, semicolons and white space all separate."""
        for number, line in enumerate(re.sub('[,;"]', " ", self.text).splitlines(), 1):
            if cells := line.split():
                yield number, cells

    def fault(self, line: int, problem: str) -> UserError:
        """Make the error to raise for a problem on this line."""
        return UserError(f"{self.place}, line {line}: {problem}. {REMEDY}")


class Part(NamedTuple):
    """Files of a data set that are published together."""

    archive: str
    """The name of the published file. It is an archive, or else the part's only file."""
    pattern: str
    """A regular expression for the end of each file's path. Its first group is the file's key."""
    example: str
    """One such path, for messages."""
    folder: str = ""
    """Where the files are unpacked, inside the data set's folder."""


def find_part(name: str, title: str, part: Part, data_dir: Path | None, url: str) -> dict[str, Source]:
    """Read a part's files, by key: unpacked ones if there are any, or else its archive, downloaded if need be.

    Args:
        name: The data set's folder, in `data_dir` and in the download cache.
        title: The data set's name in messages.
        part: The files to read.
        data_dir: The user's folder of data sets, if any.
        url: The folder that the archive is published in, or "" if it may not be downloaded.
    """
    if data_dir and (files := read_folder(data_dir / name / part.folder, part.pattern)):
        return files
    copies = [data_dir / name / part.archive, data_dir / part.archive] if data_dir else []
    archive = next((path for path in copies if path.is_file()), cache_dir() / "downloads" / name / part.archive)
    if not archive.is_file():
        folder = data_dir / name if data_dir else f"DIR/{name}, then pass --data_dir=DIR"
        if not url:
            raise UserError(f"{title} cannot be downloaded. Put your own copy, with {part.example}, into {folder}.")
        remedy = f"Fetch {part.archive} and any other missing part of the {title} data into {folder}."
        _download(f"{url.rstrip('/')}/{part.archive}", archive, remedy)
    try:
        with archive.open("rb") as file:
            files = dict(sorted(_read_archive(str(archive), file, part.pattern)))
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError) as error:
        raise UserError(f"{archive} is damaged ({str(error).splitlines()[0]}). {REMEDY}") from error
    if not files:
        raise UserError(f"{archive} has no file such as {part.example}. {REMEDY}")
    return files


def read_folder(folder: Path, pattern: str) -> dict[str, Source]:
    """Read the files below `folder` that match `pattern`, by key, as in `Part`."""
    # Unlike `rglob`, this enters a subfolder that is a link.
    paths = sorted([*folder.glob("*"), *folder.glob("*/**/*")])
    return {key: _decode(str(path), path.read_bytes()) for path in paths if (key := _key(path.as_posix(), pattern))}


def number_table(
    source: Source, columns: int, largest: float, numbered: bool = False
) -> tuple[Int[np.ndarray, "rows"], Float[np.ndarray, "rows columns"]]:
    """Parse a table of numbers, and give each row's line number and the rows.

    Args:
        source: The file.
        columns: The number of values in each row.
        largest: Every value's magnitude must be under this.
        numbered: Whether the first column is a frame number, which must be whole and never fall.
    """
    limits = np.r_[2**31 if numbered else largest, np.full(columns - 1, largest)]
    lines: list[int] = []
    rows: list[np.ndarray] = []
    for line, cells in source.lines():
        if len(cells) != columns:
            raise source.fault(line, f"expected {columns} numbers, with a point for decimals, but found {len(cells)}")
        row = np.array([as_number(cell) for cell in cells])
        if not (valid := np.abs(row) < limits).all():
            bad = valid.argmin()
            raise source.fault(line, f"column {bad + 1} has {cells[bad][:20]!r}, not a number under {limits[bad]:g}")
        if numbered and (not row[0].is_integer() or row[0] < (rows[-1][0] if rows else 0)):
            raise source.fault(line, f"frame numbers must be whole and rising, but this one is {row[0]:g}")
        lines.append(line)
        rows.append(row)
    if not rows:
        raise UserError(f"{source.place} has no frames. {REMEDY}")
    return np.array(lines), np.array(rows)


def size_caveats(count: int, published: int) -> list[str]:
    """Give a caveat if a copy has another number of recordings than the published data, and otherwise none."""
    caveat = f"This copy has {count} recordings, where the published data has {published}."
    return [] if count == published else [caveat]


def as_number(cell: str) -> float:
    """Parse a number, or give NaN for any other text."""
    try:
        return float(cell)
    except ValueError:
        return np.nan


def _download(url: str, path: Path, remedy: str) -> None:
    """Save `url` as `path`, but only if all of it arrives."""
    try:
        with replacing(path) as partial:
            with urllib.request.urlopen(url, timeout=30) as response, partial.open("wb") as file:
                size = int(response.headers.get("Content-Length", 0)) or None
                with tqdm.wrapattr(file, "write", total=size, desc=path.name, leave=False, disable=None) as counted:
                    shutil.copyfileobj(response, counted)
            if size and partial.stat().st_size != size:
                raise ValueError("it was cut short")
            if response.headers.get_content_type() == "text/html":
                raise ValueError("a web page came in its place")
            if path.suffix == ".zip":
                zipfile.ZipFile(partial).close()
            elif not size and not getattr(response, "chunked", False):
                raise ValueError("the server does not say where it ends")
    except (OSError, ValueError, http.client.HTTPException, zipfile.BadZipFile) as error:
        raise UserError(f"Could not download {url} ({getattr(error, 'reason', error)}). {remedy}") from error


def _read_archive(place: str, file: IO[bytes], pattern: str) -> Iterator[tuple[str, Source]]:
    """Read the matching files of a zip, a tar, tars within it, or a plain file. Nothing is unpacked to disk."""
    if place.endswith(".zip"):
        with zipfile.ZipFile(file) as zipped:
            for name in zipped.namelist():
                if key := _key(name, pattern):
                    check_unpacked(f"{place}, {name}", zipped.getinfo(name).file_size)
                    yield key, _decode(f"{place}, {name}", zipped.read(name))
    elif place.endswith((".tar", ".tar.gz")):
        with tarfile.open(fileobj=file) as tar:
            for member in tar:
                wanted = _key(member.name, pattern) or _key(member.name, r"(\w[^/]*\.tar\.gz)")
                if wanted and member.isfile() and (inner := tar.extractfile(member)):
                    check_unpacked(f"{place}, {member.name}", member.size)
                    yield from _read_archive(f"{place}, ./{member.name}", io.BytesIO(inner.read()), pattern)
    elif key := _key(Path(place).as_posix(), pattern):
        yield key, _decode(place, file.read())


def _key(path: str, pattern: str) -> str | None:
    match = re.search(f"(?:^|/){pattern}$", path)
    return match[1] if match and "__MACOSX" not in path else None


def _decode(place: str, contents: bytes) -> Source:
    return Source(place, contents.decode("utf-8-sig", errors="replace"))
