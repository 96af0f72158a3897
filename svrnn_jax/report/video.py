"""What a model of video has learned, and the page of a video experiment."""

from pathlib import Path

import numpy as np

from svrnn_jax.evaluation.video import VideoResults
from svrnn_jax.pipelines.saved import AnyModel
from svrnn_jax.pipelines.video.model import TOGETHER, VideoModel
from svrnn_jax.report import plots
from svrnn_jax.report.agreement import score_sections
from svrnn_jax.report.blocks import Picture, Section, Table
from svrnn_jax.report.render import write_page

_SHOWN_FILTERS, _MOST_PLOTTED = 10, 60


def model_sections(model: AnyModel, which: str = "") -> list[Section]:
    """Nothing for a model of poses. `which` says what model this is."""
    if not isinstance(model, VideoModel):
        return []
    pictures = []
    for name, codebook in model.codebooks.items():
        blocks = np.asarray(codebook.stack.filters)
        window = np.einsum("t,y,x->tyx", *(np.hanning(side + 2)[1:-1] for side in blocks.shape[1:]))
        chosen = np.argsort(-np.sum(window * blocks**2, axis=(1, 2, 3)) / np.sum(blocks**2, axis=(1, 2, 3)))[
            :_SHOWN_FILTERS
        ]
        pictures.append(Picture(plots.filters(blocks[chosen], name), f"Filters of {name}"))
    text = f"Those of the first layer that lie most in the middle of their block. A row is one filter's frames. {which}"
    sections = [Section("Learned filters", text, pictures=pictures, least_width=300)]
    for level in (level for level in model.levels if model.machines and len(level.classes) <= _MOST_PLOTTED):
        plot = plots.kernel_weights(model.machines[TOGETHER][level.name].weights, level.classes, model.kernel_names)
        title = "Kernel weights" + f": {level.name}" * (len(model.levels) > 1)
        text = f"Of each class's SVM. A grid counts its cells in time, height and width. {which}"
        sections.append(Section(title, text, pictures=[Picture(plot, title)], least_width=700))
    return sections


def headline(results: VideoResults) -> Section:
    """The accuracies, beside the baseline and the published figures."""
    metrics, published = results.metrics, results.experiment.evaluation.published
    others = metrics["baselines"] | {f"{source} (quoted)": scores for source, scores in published.items()}
    rows = [
        [
            name,
            f"{mean:.3f}" + f" ± {metrics['std'][name]:.3f}" * (len(metrics["folds"]) > 1),
            *(f"{scores[name]:.3f}" if name in scores else "" for scores in others.values()),
        ]
        for name, mean in metrics["mean"].items()
    ]
    return Section("Accuracy", table=Table(["score", next(iter(results.agreements)), *others], rows))


def write_video_report(results: VideoResults, path: Path) -> None:
    dataset, folds = results.dataset, len(results.metrics["folds"])
    lead = (
        f"{len(dataset.recordings)} clips ({dataset.credit}). Filters, words and classifiers are learned anew on the "
        f"training clips of each fold, with seed {results.experiment.video.seed}."
    ) + f" Scores are the mean ± standard deviation over {folds} folds." * (folds > 1)
    classes = score_sections(results.agreements, pictures=True)[1:]
    sections = [headline(results), *classes, *model_sections(results.model, "This is the first fold's." * (folds > 1))]
    write_page(path, f"Stacked ISA on {dataset.title}", lead, results.metrics["notes"], sections)
