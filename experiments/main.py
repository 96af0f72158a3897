"""Train and score every fold of a config. Running the same command again resumes.

--config.any.field=VALUE changes a setting.
"""

import argparse
from pathlib import Path

from absl import app
from absl.flags import argparse_flags

from svrnn_jax.cli.exits import one_line_errors


def parse(argv: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse_flags.ArgumentParser(prog="python -m experiments.main", description=__doc__)
    parser.add_argument("--config", required=True, metavar="FILE[:VARIANTS]", help="such as configs/sbu.py:paper")
    parser.add_argument("--workdir", type=Path, help="for the results (default: runs/ and the config's name)")
    parser.add_argument("--data_dir", type=Path, help="holds a folder for each data set (default: $SVRNN_DATA_DIR)")
    parser.add_argument("--validation", action="store_true", help="score on people held out of each training set")
    return parser.parse_known_args(argv[1:])


def main(parsed: tuple[argparse.Namespace, list[str]]) -> None:
    # Imported late, so that --help does not wait for JAX.
    from svrnn_jax.cli.configs import default_workdir, find_config
    from svrnn_jax.cli.experiment import run_config

    arguments, flags = parsed
    with one_line_errors():
        config = find_config(arguments.config)
        workdir = arguments.workdir or default_workdir(*config, arguments.validation)
        run_config(*config, flags, workdir, arguments.data_dir, arguments.validation)


if __name__ == "__main__":
    app.run(main, flags_parser=parse)
