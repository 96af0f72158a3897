"""Train on your recordings and labels, with a score from those held out."""

import argparse
import os
from functools import partial
from pathlib import Path

from svrnn_jax.cli.arguments import add, given
from svrnn_jax.errors import UserError

_OWN = ("labels", "gaps", "levels", "folds", "fps", "up", "confidence")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add(parser, "data", nargs="*")
    add(parser, "--labels", "--gaps", "--fps", "--up", "--confidence")
    parser.add_argument("--workdir", type=Path, metavar="DIR", help="for the model and results (default: runs/NAME)")
    parser.add_argument("--levels", type=lambda text: text.split(","), metavar="A,B", help="nest levels, coarse first")
    parser.add_argument(
        "--folds", type=int, metavar="N", help="cross-validate; 0 skips scoring (default: hold out 1/5)"
    )
    parser.add_argument("--config", metavar="NAME|FILE", help="its settings; with no DATA, run that experiment")
    parser.add_argument(
        "--data_dir",
        "--data-dir",
        type=Path,
        default=os.environ.get("SVRNN_DATA_DIR") or None,
        metavar="DIR",
        help="for an experiment's data set (default: $SVRNN_DATA_DIR)",
    )
    parser.epilog = "--config.any.field=VALUE changes a setting."
    parser.set_defaults(flags=[])


def run(arguments: argparse.Namespace) -> None:
    from svrnn_jax.cli import configs
    from svrnn_jax.cli.process import join_hosts, set_up_process

    config = configs.find_config(arguments.config) if arguments.config else None
    if not arguments.data:
        from svrnn_jax.cli.experiment import run_config

        if config is None or given(arguments, *_OWN):
            raise UserError("Give DATA, a folder of recordings, or only --config NAME to run an experiment.")
        workdir = arguments.workdir or configs.default_workdir(*config)
        run_config(*config, arguments.flags, workdir, arguments.data_dir)
        return
    from svrnn_jax.api.train import train

    set_up_process()
    join_hosts()
    workdir = arguments.workdir or Path("runs", arguments.data[0].resolve().stem)
    settings = (configs.recipe_changes(configs.load_config(*config)) if config else {}) | configs.flag_changes(
        arguments.flags
    )
    say = partial(print, end="\n\n", flush=True)
    print(train(arguments.data, workdir=workdir, settings=settings, say=say, **given(arguments, *_OWN)).text)
    print(f"\nModel: {workdir.resolve() / 'model'}\nReport: {workdir.resolve() / 'report.html'}")
