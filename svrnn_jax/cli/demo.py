"""Train and score on synthetic two-person scenes, with no data and no network."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workdir", type=Path, default=Path("runs/demo"), help="for the results (default: %(default)s)"
    )
    parser.epilog = "--config.any.field=VALUE changes a setting."
    parser.set_defaults(flags=[])


def run(arguments: argparse.Namespace) -> None:
    from svrnn_jax.cli.configs import bundled_config
    from svrnn_jax.cli.experiment import run_config

    run_config(bundled_config("demo"), "", arguments.flags, arguments.workdir)
