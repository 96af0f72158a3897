"""Listing the files in a user's folder, without those that the system or this package put there."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

RESULTS = ("frames.csv", "segments.csv", "clips.csv", "summary.csv", "metrics.json", "report.html")
"""The files that the commands write."""
DIGESTS_FILE = ".svrnn"
"""The file beside the `RESULTS` that holds their digests, and so shows that they are ours."""


def files_below(top: Path) -> Iterator[Path]:
    """Yield the files below `top` in natural order, following links.

    Hidden files, editors' lock files, earlier results, saved models and training folders are skipped.
    """
    visited = set()
    for folder, subfolders, files in os.walk(top, followlinks=True):
        resolved = Path(folder).resolve()
        is_ours = "model.json" in files or ("config.json" in files and ".lock" in files)
        if resolved in visited or (is_ours and Path(folder) != top):
            subfolders.clear()
            continue
        visited.add(resolved)
        files = [name for name in files if name not in RESULTS] if DIGESTS_FILE in files else files
        subfolders[:] = sorted((name for name in subfolders if not name.startswith((".", "__MACOSX"))), key=natural)
        yield from (Path(folder, name) for name in sorted(files, key=natural) if not name.startswith((".", "~$")))


def natural(name: str) -> list[str]:
    """Make a sort key that puts `take_2` before `take_10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
