"""Running a config from the command line."""

from collections.abc import Sequence
from pathlib import Path

from svrnn_jax.cli.configs import load_config
from svrnn_jax.cli.process import join_hosts, set_up_process
from svrnn_jax.evaluation.experiment import run_experiment
from svrnn_jax.evaluation.settings import VideoExperiment, read_config
from svrnn_jax.evaluation.video import run_video_experiment
from svrnn_jax.report import video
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
    """Run the experiment, write its report, and print its scores."""
    experiment = read_config(load_config(path, variants, flags))
    set_up_process()
    join_hosts()
    report = workdir / "report.html"
    if isinstance(experiment, VideoExperiment):
        found = run_video_experiment(experiment, workdir, data_dir, validation)
        video.write_video_report(found, report)
        sections, metrics = [video.headline(found)], found.metrics
    else:
        results = run_experiment(experiment, workdir, data_dir, validation)
        if is_leader():
            write_report(results, report)
        sections, metrics = headline(results), results.metrics
    tables = "\n\n".join(section.table.as_text() for section in sections if section.table)
    print(tables, *metrics["notes"], f"Report: {report.resolve()}", sep="\n")
