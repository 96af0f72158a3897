"""Show what is read from recordings and labels."""

import argparse

from svrnn_jax.cli.arguments import add, given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "data", "--labels", "--gaps", "--fps", "--confidence")
    add(parser, "--out", required=False, help="for report.html, with animations")


def run(arguments: argparse.Namespace) -> None:
    from svrnn_jax.api.inspect import inspect

    print(inspect(**given(arguments, "data", "labels", "out", "gaps", "fps", "confidence")).text)
    if arguments.out:
        print(f"\nReport: {arguments.out.resolve() / 'report.html'}")
