"""List the stretches most worth labelling next."""

import argparse

from svrnn_jax.cli.arguments import add, given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "model", "data", "--labels", "--gaps", "--fps", "--up")
    add(parser, "--out", metavar="FILE", help="a new labels file to fill in")
    parser.add_argument("--count", type=int, metavar="N", help="how many (default: 20)")


def run(arguments: argparse.Namespace) -> None:
    from svrnn_jax.api.suggest import suggest
    from svrnn_jax.cli.process import set_up_process

    set_up_process()
    print(suggest(**given(arguments, "model", "data", "labels", "count", "out", "gaps", "fps", "up")).text)
