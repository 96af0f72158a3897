"""Finding and reading SBU's skeleton files, in folders or in the published archives."""

import math
import re
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from svrnn_jax.data.datasets import kinect
from svrnn_jax.data.datasets.download import download_zip
from svrnn_jax.errors import UserError
from svrnn_jax.storage import cache_dir

URL = "http://vision.cs.stonybrook.edu/~kiwon/Datasets/SBU_Kinect_Interactions"
_FILE = "skeleton_pos.txt"
_MEMBER = re.compile(rf"(?:^|/)(0[1-8]/\d\d\d)/{re.escape(_FILE)}$")
_COLUMNS = 1 + 2 * kinect.SIZE
_LARGEST_COORDINATE = 100
_REMEDY = "Replace it with the published file."


class Source(NamedTuple):
    """A skeleton file's text, and its place for messages."""

    place: str
    text: str


def find_set(name: str, data_dir: Path | None, url: str) -> dict[str, Source]:
    """The files of one pair of people, by recording name. A set that is not in `data_dir` is downloaded."""
    if data_dir and (data_dir / "sbu" / name).is_dir():
        return _read_folder(name, data_dir / "sbu" / name)
    downloaded = cache_dir() / "downloads" / "sbu" / f"{name}.zip"
    own = [data_dir / "sbu" / downloaded.name, data_dir / downloaded.name] if data_dir else []
    for archive in (*own, downloaded):
        if archive.is_file():
            return _read_archive(name, archive)
    where = data_dir / "sbu" if data_dir else "DIR/sbu, then pass --data_dir=DIR"
    remedy = f"Fetch {name}.zip and any other missing set of the SBU Kinect Interaction data into {where}."
    download_zip(f"{url.rstrip('/')}/{downloaded.name}", downloaded, remedy)
    return _read_archive(name, downloaded)


def parse(source: Source) -> tuple[Int[np.ndarray, "time"], Float[np.ndarray, "time 2 size"]]:
    """Frame numbers, and both people's joints in metres."""
    rows: list[list[float]] = []
    for number, line in enumerate(re.sub("[;\t]", ",", source.text).splitlines(), 1):
        if not line.replace(",", "").strip():
            continue
        try:
            rows.append(_parse_row(line, rows[-1][0] if rows else -1))
        except ValueError as error:
            raise UserError(f"{source.place}, line {number}: {error}. {_REMEDY}") from error
    if not rows:
        raise UserError(f"{source.place} has no frames. {_REMEDY}")
    table = np.array(rows)
    metres = table[:, 1:].reshape(-1, 3) * [-2.56, -1.92, 1.28] + [1.28, 0.96, 0]
    return table[:, 0].astype(np.int32), metres.reshape(len(table), 2, -1).astype(np.float32)


def _parse_row(line: str, last_frame: float) -> list[float]:
    cells = line.strip().rstrip(",").split(",")
    if len(cells) != _COLUMNS:
        raise ValueError(f"expected {_COLUMNS} numbers separated by commas, but found {len(cells)}")
    row: list[float] = []
    for column, cell in enumerate(cells, 1):
        try:
            value = float(cell.strip().strip('"'))
        except ValueError:
            value = math.nan
        if not abs(value) < (_LARGEST_COORDINATE if row else 2**31):
            raise ValueError(
                f"column {column} has {cell[:20]!r}, which is not a {'coordinate' if row else 'frame number'}"
            )
        row.append(value)
    if row[0] <= last_frame or not row[0].is_integer():
        raise ValueError(f"frame numbers must be whole and rising, but this one is {row[0]:g}")
    return row


def _read_folder(name: str, folder: Path) -> dict[str, Source]:
    sources = {}
    for take in sorted(folder.glob("0[1-8]/[0-9][0-9][0-9]")):
        path = take / _FILE
        if not path.is_file():
            raise UserError(f"{path} is missing. Unpack the published {name}.zip again.")
        text = path.read_text("utf-8-sig", errors="replace")
        sources[f"{name}/{take.parent.name}/{take.name}"] = Source(str(path), text)
    return _not_empty(sources, folder)


def _read_archive(name: str, path: Path) -> dict[str, Source]:
    sources = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for member in sorted(archive.namelist()):
                if (match := _MEMBER.search(member)) and "__MACOSX" not in member:
                    text = archive.read(member).decode("utf-8-sig", errors="replace")
                    sources[f"{name}/{match[1]}"] = Source(f"{path}, {member}", text)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(f"{path} is damaged ({error}). {_REMEDY}") from error
    return _not_empty(sources, path)


def _not_empty(sources: dict[str, Source], place: Path) -> dict[str, Source]:
    if not sources:
        raise UserError(f"{place} has no <class>/<take>/{_FILE}, such as 01/001/{_FILE}. Use the published archive.")
    return sources
