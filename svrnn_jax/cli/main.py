"""The `svrnn` command. Each command imports its work late, so that --help does not wait for JAX."""

import argparse
import atexit
import gc
import runpy
import sys
from collections.abc import Sequence
from typing import NoReturn

from svrnn_jax.cli import demo, evaluate, export, generate, inspect, predict, stream, suggest, train
from svrnn_jax.cli.arguments import add
from svrnn_jax.cli.exits import one_line_errors
from svrnn_jax.errors import UserError

COMMANDS = {
    module.__name__.rpartition(".")[2]: module
    for module in (demo, inspect, train, evaluate, predict, generate, stream, suggest, export)
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{self.prog}: {message}. See --help.")


def main(argv: Sequence[str] | None = None) -> None:
    if argv is None:
        # Searching the libraries' many objects for garbage, as they load and again at exit, takes most of a second.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
    parser = _Parser(prog="svrnn", description="Learn human activity from a few labels.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_arguments(own := commands.add_parser(name, help=module.__doc__, description=module.__doc__))
        add(own, "--plugin")
    words, flags = _split(sys.argv[1:] if argv is None else argv)
    with one_line_errors():
        arguments, unknown = parser.parse_known_args(words)
        for flag in unknown + flags * ("flags" not in arguments):
            raise UserError(f"{flag} is not a flag of this command. See --help.")
        arguments.flags = flags
        for path in arguments.plugin or ():
            if not path.is_file() or path.suffix != ".py":
                raise UserError(f"--plugin {path} is not a Python file. Give the .py file that adds your parts.")
            runpy.run_path(str(path))
        COMMANDS[arguments.command].run(arguments)


def _split(argv: Sequence[str]) -> tuple[list[str], list[str]]:
    """The words for argparse, and the `--config.any.field` flags with their values."""
    words: list[str] = []
    flags: list[str] = []
    for before, word in zip(["", *argv], argv, strict=False):
        is_value = before.startswith("--config.") and "=" not in before and not word.startswith("--")
        (flags if is_value or word.startswith("--config.") else words).append(word)
    return words, flags
