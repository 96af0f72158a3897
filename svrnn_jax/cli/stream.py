"""Label a live signal: one JSON line in and one out, for each frame."""

import argparse
import os
import sys

from svrnn_jax.cli.arguments import add, given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "model", "--entities", "--fps")
    parser.add_argument("--forecast", type=int, metavar="N", help="also give the mean forecast of this many frames")


def run(arguments: argparse.Namespace) -> None:
    import jax

    from svrnn_jax.api.stream import Stream, answers
    from svrnn_jax.cli.process import set_up_process

    set_up_process()
    # Handing so small a step to another thread takes longer than the step.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    stream = Stream(**given(arguments, "model", "entities", "forecast", "fps"))
    print("Ready.", file=sys.stderr, flush=True)
    try:
        for line in answers(stream, sys.stdin.buffer):
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
    except (BrokenPipeError, KeyboardInterrupt):
        # Whoever reads has stopped. Python would flush again on its way out, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
