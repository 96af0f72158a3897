"""The report's sections on scenes with several levels of labels."""

import numpy as np

from svrnn_jax.evaluation.experiment import Results
from svrnn_jax.evaluation.levels import score_name
from svrnn_jax.report import plots, scores
from svrnn_jax.report.blocks import Picture, Section


def headline(results: Results) -> list[Section]:
    """Give the tables of the main scores."""
    return [
        Section(
            "Scores",
            "Macro F1, with micro F1 beside it. `next` and `ahead_N` are anticipated one and N steps before. A level "
            "of the whole scene is scored once for each video. `repeat_label` expects the true label to stay as it is.",
            scores.matching(results, ".*_f1"),
        )
    ]


def sections(results: Results) -> list[Section]:
    """Give the pictures and the detailed tables."""
    evaluation, metrics = results.config.evaluation, results.metrics
    steps, confusions, outlooks = range(1, evaluation.steps_ahead + 1), [], []
    for level in results.dataset.schema.levels:
        counts = np.sum([fold.scored.details[level.name] for fold in results.folds], axis=0)
        caption = f"`{level.name}`, by true and predicted label."
        confusions.append(Picture(plots.confusion(counts, level.classes), "Confusion matrix", caption))
        if level.entity_type and results.predictor.can("anticipate"):
            sources = {results.predictor.name: metrics["mean"], "repeat_label": metrics["baselines"]["repeat_label"]}
            lines = {name: [f1[score_name(level.name, ahead)] for ahead in steps] for name, f1 in sources.items()}
            plot = plots.lines(steps, lines, "steps ahead", "macro F1", top=1.02)
            outlooks.append(Picture(plot, "F1 against the steps ahead", f"`{level.name}`"))
    return [
        Section("Detection", pictures=confusions),
        Section("Anticipation", "Beyond one step, probabilities are averaged over sampled futures.", pictures=outlooks),
    ]
