"""`report.html`: one self-contained page about an experiment."""

from pathlib import Path

import numpy as np

from svrnn_jax.evaluation.experiment import Results
from svrnn_jax.report import clips, detection, levels, motion, plots, scores
from svrnn_jax.report.blocks import Picture, Section
from svrnn_jax.report.render import write_page
from svrnn_jax.report.video import model_sections

_PARTS = {"clips": clips, "detection": detection, "levels": levels, "motion": motion}
"""The `headline` and `sections` of each protocol. Any other protocol gets one table of all its scores."""
_CURVES = {
    "loss": "Loss",
    "supervised": "Label cross-entropy",
    "reconstruction": "Reconstruction",
    "latent_kl": "Latent KL",
    "label_bound": "Label term of the bound",
    "rollout": "Rollout distance",
}


def headline(results: Results) -> list[Section]:
    """Give the main scores, as sections with a table each."""
    part = _PARTS.get(results.config.evaluation.protocol)
    sections = part.headline(results) if part else [Section("Scores", table=scores.matching(results, ".*"))]
    return [section for section in sections if section.table and section.table.rows]


def write_report(results: Results, path: Path) -> None:
    """Write the page."""
    part, dataset, folds = _PARTS.get(results.config.evaluation.protocol), results.dataset, len(results.folds)
    lead = (
        f"{len(dataset.recordings)} recordings ({dataset.credit}). One model for each fold, seed "
        f"{results.config.seed}, learned from its training side and scored after its last step with every label hidden."
    )
    if folds > 1:
        lead += f" Scores are the mean ± standard deviation over {folds} folds."
    sections = [
        *headline(results),
        *(part.sections(results) if part else ()),
        *model_sections(results.predictor, "This is the first fold's." if folds > 1 else ""),
        _learning_curves(results),
    ]
    write_page(path, f"{results.predictor.name} on {dataset.title}", lead, results.metrics["notes"], sections)


def _learning_curves(results: Results) -> Section:
    several_seeds, pictures = results.config.evaluation.seeds > 1, []
    folds = {f"fold {fold.number}" + (f", seed {fold.seed}" if several_seeds else ""): fold for fold in results.folds}
    for term, title in _CURVES.items():
        curves = {name: fold.curves[term] for name, fold in folds.items() if np.any(fold.curves.get(term, 0))}
        if curves:
            has_legend = term == "loss" and 1 < len(curves) <= 10
            pictures.append(Picture(plots.learning_curve(title, curves, legend=has_legend), title))
    text = "On augmented training batches. The terms of the bound are in nats per frame."
    return Section("Learning curves", text, pictures=pictures, min_width=280)
