"""Score a trained model against labels."""

import argparse

from svrnn_jax.cli.arguments import add, given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "model", "data", "--labels", "--out", "--gaps", "--fps", "--up")


def run(arguments: argparse.Namespace) -> None:
    from svrnn_jax.cli.process import set_up_process
    from svrnn_jax.workflows.evaluate import evaluate

    set_up_process()
    print(evaluate(**given(arguments, "model", "data", "labels", "out", "gaps", "fps", "up")).text)
    print(f"\nReport: {arguments.out.resolve() / 'report.html'}")
