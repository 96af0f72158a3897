"""`report.html`: one self-contained page about an experiment."""

from pathlib import Path

import numpy as np

from svrnn_jax.evaluation.experiment import Fold, Results
from svrnn_jax.report import clips, detection, levels, motion, plots
from svrnn_jax.report.blocks import Picture, Section
from svrnn_jax.report.render import write_page

_PARTS = {"clips": clips, "detection": detection, "levels": levels, "motion": motion}
_CURVES = {
    "loss": "Loss",
    "supervised": "Label cross-entropy",
    "reconstruction": "Reconstruction",
    "latent_kl": "Latent KL",
    "label_bound": "Label term of the bound",
    "rollout": "Rollout distance",
}


def headline(results: Results) -> list[Section]:
    """The main scores, each section with a table."""
    return [one for one in _PARTS[results.experiment.evaluation.protocol].headline(results) if one.table.rows]


def write_report(results: Results, path: Path) -> None:
    own = _PARTS[results.experiment.evaluation.protocol].sections(results)
    dataset, folds = results.dataset, len(results.folds)
    lead = (
        f"{len(dataset.recordings)} recordings ({dataset.credit}). One model for each fold, seed "
        f"{results.experiment.seed}, scored after its last step with every label hidden."
    ) + f" Scores are the mean ± standard deviation over {folds} folds." * (folds > 1)
    sections = [*headline(results), *own, _learning_curves(results)]
    write_page(path, f"SVRNN on {dataset.title}", lead, results.metrics["notes"], sections)


def _name(results: Results, fold: Fold) -> str:
    return f"fold {fold.number}" + f", seed {fold.seed}" * (results.experiment.evaluation.seeds > 1)


def _learning_curves(results: Results) -> Section:
    pictures = []
    for term, title in _CURVES.items():
        curves = {_name(results, fold): getattr(fold.curves, term) for fold in results.folds}
        if np.any(list(curves.values())):
            pictures.append(
                Picture(plots.learning_curve(title, curves, legend=term == "loss" and 1 < len(curves) <= 10), title)
            )
    text = "On augmented training batches. The terms of the bound are in nats per frame."
    return Section("Learning curves", text, pictures=pictures, least_width=280)
