"""Running a config from the command line."""

import logging
from collections.abc import Sequence
from pathlib import Path

import jax

from svrnn_jax.cli.configs import load_config
from svrnn_jax.evaluation.experiment import run_experiment
from svrnn_jax.evaluation.settings import read_config
from svrnn_jax.report.page import headline, write_report
from svrnn_jax.storage import cache_dir


def run_config(
    path: Path,
    variants: str,
    flags: Sequence[str],
    workdir: Path,
    data_dir: Path | None = None,
    validation: bool = False,
) -> None:
    """Run the experiment, write its report, and print its scores."""
    experiment = read_config(load_config(path, variants, flags))
    _set_up_process()
    results = run_experiment(experiment, workdir, data_dir, validation)
    report = workdir / "report.html"
    write_report(results, report)
    tables = "\n\n".join(section.table.as_text() for section in headline(results) if section.table)
    print(tables, *results.metrics["notes"], f"Report: {report.resolve()}", sep="\n")


def _set_up_process() -> None:
    logging.getLogger("absl").setLevel(logging.ERROR)
    logging.getLogger("jax").setLevel(logging.WARNING)
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
