"""Score a trained model against labels."""

import argparse

from svrnn_jax.cli.arguments import add, given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "model", "data", "--labels", "--out", "--gaps", "--fps", "--up")


def run(arguments: argparse.Namespace) -> None:
    from svrnn_jax.api.evaluate import evaluate
    from svrnn_jax.cli.process import set_up_process

    set_up_process()
    print(evaluate(**given(arguments, "model", "data", "labels", "out", "gaps", "fps", "up")).text)
    print(f"\nReport: {arguments.out.resolve() / 'report.html'}")
