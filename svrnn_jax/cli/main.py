"""The `svrnn` command."""

import argparse
from collections.abc import Sequence

from svrnn_jax.cli import demo
from svrnn_jax.cli.exits import one_line_errors

COMMANDS = {"demo": demo}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="svrnn", description="Learn human activity from a few labels.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    arguments, flags = parser.parse_known_args(argv)
    with one_line_errors():
        COMMANDS[arguments.command].run(arguments, flags)
