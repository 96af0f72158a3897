"""The `svrnn` command. Each command imports its work late, so that --help does not wait for JAX."""

import argparse
import atexit
import gc
import runpy
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import NoReturn

from svrnn_jax.cli.commands import COMMANDS
from svrnn_jax.cli.exits import one_line_errors
from svrnn_jax.errors import UserError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{self.prog}: {message}. See --help.")


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command in `argv`, or that of this process."""
    if argv is None:
        # Searching the libraries' many objects for garbage, as they load and again at exit, takes most of a second.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
    parser = _Parser(prog="svrnn", description="Learn human activity from a few labels.")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        command.add_arguments(subparsers.add_parser(name, help=command.summary, description=command.summary))
    words, flags = _split(sys.argv[1:] if argv is None else argv)
    with one_line_errors():
        parsed, unknown = parser.parse_known_args(words)
        arguments = {name: value for name, value in vars(parsed).items() if value is not None}
        command = COMMANDS[arguments.pop("command")]
        if command.takes_settings:
            arguments["flags"] = flags
        else:
            unknown += flags
        if unknown:
            raise UserError(f"{unknown[0]} is not a flag of this command. See --help.")
        for path in arguments.pop("plugin", ()):
            if not path.is_file() or path.suffix != ".py":
                raise UserError(f"--plugin {path} is not a Python file. Give the .py file that adds your parts.")
            runpy.run_path(str(path))
        command.run(**arguments)


def _split(argv: Sequence[str]) -> tuple[list[str], list[str]]:
    """Separate the words for argparse from the `--config.any.field` flags and their values."""
    words: list[str] = []
    flags: list[str] = []
    for before, word in pairwise(["", *argv]):
        is_value = before.startswith("--config.") and "=" not in before and not word.startswith("--")
        (flags if is_value or word.startswith("--config.") else words).append(word)
    return words, flags
