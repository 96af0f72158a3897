"""`report.html`: one self-contained page about an experiment."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from svrnn_jax.evaluation.clips import CURVE_SHARES
from svrnn_jax.evaluation.experiment import Results
from svrnn_jax.evaluation.metrics import SHARES
from svrnn_jax.report import animation, plots, scores
from svrnn_jax.storage import write_text

_CURVES = {
    "loss": "Loss",
    "supervised": "Label cross-entropy",
    "reconstruction": "Reconstruction",
    "latent_kl": "Latent KL",
    "label_bound": "Label term of the bound",
    "rollout": "Rollout distance",
}
_SLOW_MOTION = 2
_HELD_FRAMES = 5


def write_report(results: Results, path: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("svrnn_jax.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    classes, svm = results.dataset.schema.levels[0].classes, results.metrics["baselines"]["svm"]
    page = environment.get_template("report.html").render(
        results=results,
        headline=scores.headline(results),
        squared_errors=scores.squared_errors(results),
        confusion=plots.confusion(np.sum([fold.scored.confusion for fold in results.folds], axis=0), classes),
        early_accuracy=plots.early_accuracy(
            CURVE_SHARES,
            np.array([fold.scored.early_accuracy for fold in results.folds]),
            {share: svm[f"accuracy_at_{share}"] for share in SHARES} | {100: svm["accuracy"]},
            len(classes),
        ),
        curves=_learning_curves(results),
        examples=_examples(results),
        view=f"0 0 {animation.WIDTH} {animation.HEIGHT}",
    )
    write_text(path, page)


def _learning_curves(results: Results) -> dict[str, str]:
    images = {}
    for term, title in _CURVES.items():
        curves = {fold.number: getattr(fold.curves, term) for fold in results.folds}
        if np.any(list(curves.values())):
            images[title] = plots.learning_curve(title, curves, legend=term == "loss" and len(curves) > 1)
    return images


def _examples(results: Results) -> list[dict[str, Any]]:
    """For each action, the test clip whose forecast has the median error."""
    schema, seen = results.dataset.schema, results.experiment.evaluation.observed_frames
    skeleton, shown = schema.types[0].skeleton, []
    assert skeleton and schema.fps
    for action in schema.levels[0].classes:
        examples = [example for fold in results.folds for example in fold.scored.examples if example.action == action]
        if not examples:
            continue
        errors = [1000 * np.linalg.norm(one.forecast[-1] - one.truth[-1], axis=-1).mean() for one in examples]
        median = np.argsort(errors)[len(errors) // 2]
        example = examples[median]
        frames = np.minimum(np.arange(len(example.truth) + _HELD_FRAMES), len(example.truth) - 1)
        truth, forecast = animation.sticks(skeleton, [example.truth[frames], example.forecast[frames]])
        shown.append(
            {
                "example": example,
                "error": errors[median],
                "truth": truth,
                "forecast": forecast,
                "seconds": _SLOW_MOTION * len(frames) / schema.fps,
                "seen_share": round(seen / len(frames), 4),
            }
        )
    return shown
