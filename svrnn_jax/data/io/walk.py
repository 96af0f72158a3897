"""The files in a user's folder that could be theirs to read."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

RESULTS = ("frames.csv", "segments.csv", "clips.csv", "summary.csv", "metrics.json", "report.html")
LEDGER = ".svrnn"
"""Beside the results, with their digests."""
_OURS = ({"config.json", ".lock"}, {"model.json"})
"""Files that together mark a folder as one of ours."""


def files_below(top: Path) -> Iterator[Path]:
    """In order, through links, and without hidden files, editors' lock files or folders of earlier results."""
    visited = set()
    for folder, inner, files in os.walk(top, followlinks=True):
        real = Path(folder).resolve()
        if real in visited or (Path(folder) != top and any(marks <= set(files) for marks in _OURS)):
            inner.clear()
            continue
        visited.add(real)
        files = [name for name in files if name not in RESULTS] if LEDGER in files else files
        inner[:] = sorted((name for name in inner if not name.startswith((".", "__MACOSX"))), key=natural)
        yield from (Path(folder, name) for name in sorted(files, key=natural) if not name.startswith((".", "~$")))


def natural(name: str) -> list[str]:
    """A sort key that puts `2` before `10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
