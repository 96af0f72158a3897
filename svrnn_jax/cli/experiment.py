"""Running a config from the command line."""

import os
from collections.abc import Sequence
from pathlib import Path

from svrnn_jax.cli.configs import load_config, parse_flags
from svrnn_jax.cli.process import join_hosts, set_up_process
from svrnn_jax.config.schema import Config, with_overrides
from svrnn_jax.evaluation.experiment import run_experiment
from svrnn_jax.report.page import headline, write_report
from svrnn_jax.training.hosts import is_leader


def run_config(
    path: Path,
    variants: str,
    flags: Sequence[str],
    workdir: Path,
    data_dir: Path | None = None,
    validation: bool = False,
) -> None:
    """Run the experiment of a config file, write its report, and print its scores."""
    overrides = load_config(path, variants).to_dict() | parse_flags(flags)
    # A mistyped setting is refused before the other hosts are waited for.
    with_overrides(Config(), overrides)
    set_up_process()
    join_hosts()
    results = run_experiment(overrides, workdir, data_dir or os.environ.get("SVRNN_DATA_DIR"), validation)
    if is_leader():
        write_report(results, workdir / "report.html")
    tables = "\n\n".join(section.table.as_text() for section in headline(results) if section.table)
    print(tables, *results.metrics["notes"], f"Report: {workdir.resolve() / 'report.html'}", sep="\n")
