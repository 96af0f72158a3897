"""`report.html`: one self-contained page about an experiment."""

import re
from pathlib import Path

import jinja2
import numpy as np
from markupsafe import Markup, escape

from svrnn_jax.evaluation.experiment import Results
from svrnn_jax.report import animation, clips, detection, levels, motion, plots
from svrnn_jax.report.blocks import Picture, Section
from svrnn_jax.storage import write_text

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
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("svrnn_jax.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["with_code"] = lambda text: Markup(re.sub("`(.*?)`", r"<code>\1</code>", str(escape(text))))
    own = _PARTS[results.experiment.evaluation.protocol].sections(results)
    sections = [*headline(results), *own, _learning_curves(results)]
    page = environment.get_template("report.html").render(
        results=results,
        sections=[one for one in sections if one.table or one.pictures or one.animations],
        view=f"0 0 {animation.WIDTH} {animation.HEIGHT}",
        given=animation.GIVEN,
    )
    write_text(path, page)


def _learning_curves(results: Results) -> Section:
    pictures = []
    for term, title in _CURVES.items():
        curves = {fold.number: getattr(fold.curves, term) for fold in results.folds}
        if np.any(list(curves.values())):
            pictures.append(
                Picture(plots.learning_curve(title, curves, legend=term == "loss" and len(curves) > 1), title)
            )
    text = "On augmented training batches. The terms of the bound are in nats per frame."
    return Section("Learning curves", text, pictures=pictures, least_width=280)
