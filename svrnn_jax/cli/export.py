"""Write the streaming step as ONNX."""

import argparse

from svrnn_jax.cli.arguments import add, given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "model", "--entities")
    add(parser, "--out", metavar="FILE.onnx", help="the file to write")


def run(arguments: argparse.Namespace) -> None:
    from svrnn_jax.api.export import export
    from svrnn_jax.cli.process import set_up_process

    set_up_process()
    print(export(**given(arguments, "model", "out", "entities")))
