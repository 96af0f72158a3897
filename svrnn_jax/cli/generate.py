"""Continue recordings: the mean forecast, and sampled futures."""

import argparse

from svrnn_jax.cli.arguments import add, given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "model", "data", "--fps", "--up")
    add(parser, "--out", help="for the futures and report.html")
    parser.add_argument("--observe", type=int, required=True, metavar="N", help="how many frames are seen first")
    parser.add_argument("--frames", type=int, required=True, metavar="N", help="how many are generated")
    parser.add_argument("--samples", type=int, metavar="K", help="how many futures (default: 3)")
    parser.add_argument("--label", metavar="NAME", help="steer to this class, or to LEVEL=NAME")
    parser.add_argument("--given", metavar="ENTITY", help="goes on as recorded, and the others answer")
    parser.add_argument("--seed", type=int, help="of the futures (default: 0)")


def run(arguments: argparse.Namespace) -> None:
    from svrnn_jax.api.generate import generate
    from svrnn_jax.cli.process import set_up_process

    set_up_process()
    names = ("model", "data", "observe", "frames", "samples", "label", "given", "seed", "out", "fps", "up")
    print(generate(**given(arguments, *names)).text)
    print(f"\nReport: {arguments.out.resolve() / 'report.html'}")
