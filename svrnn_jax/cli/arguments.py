"""The arguments that several commands share."""

import argparse
from pathlib import Path
from typing import Any

_SHARED: dict[str, dict[str, Any]] = {
    "model": {"type": Path, "metavar": "MODEL", "help": "a model folder, or a workdir that has model/"},
    "data": {"type": Path, "nargs": "+", "metavar": "DATA", "help": "recordings, or folders of them"},
    "--labels": {
        "action": "append",
        "metavar": "FILE",
        "help": "a labels file, a BORIS or ELAN file, or a folder of them; may be repeated. "
        "`folders` takes each recording's folder as its label",
    },
    "--gaps": {
        "type": lambda text: text.lower().replace("unlabeled", "unlabelled"),
        "choices": ("none", "unlabelled"),
        "help": "whether nothing happens between the labels, or nobody looked",
    },
    "--fps": {"type": float, "help": "frames a second, where neither the recordings nor the labels say"},
    "--up": {
        "type": str.lower,
        "choices": ("x", "y", "z", "-x", "-y", "-z", "none"),
        "metavar": "AXIS",
        "help": "the vertical, such as z or --up=-y, or none for a view from above",
    },
    "--confidence": {"type": float, "help": "a joint with a lower one is missing (default: 0.2)"},
    "--entities": {"type": int, "metavar": "N", "help": "room for this many at once (default: as in training)"},
    "--plugin": {"type": Path, "action": "append", "metavar": "FILE.py", "help": "is run first, to add your own parts"},
    "--out": {"type": Path, "required": True, "metavar": "DIR", "help": "for the tables and report.html"},
}


def add(parser: argparse.ArgumentParser, *names: str, **changes: Any) -> None:
    for name in names:
        parser.add_argument(name, **_SHARED[name] | changes)


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """As keywords for a workflow, without those that are left at their defaults."""
    found = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if "labels" in found:
        found["labels"] = [one if one == "folders" else Path(one) for one in found["labels"]]
    return found
