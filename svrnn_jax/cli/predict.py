"""Label recordings with a trained model."""

import argparse

from svrnn_jax.cli.arguments import add, given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "model", "data", "--out", "--fps", "--up")
    parser.add_argument("--ahead", type=int, metavar="N", help="next_label looks this many frames on (default: 1)")


def run(arguments: argparse.Namespace) -> None:
    from svrnn_jax.api.predict import predict
    from svrnn_jax.cli.process import set_up_process

    set_up_process()
    print(predict(**given(arguments, "model", "data", "out", "ahead", "fps", "up")).text)
    print(f"\nReport: {arguments.out.resolve() / 'report.html'}")
