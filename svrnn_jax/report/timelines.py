"""The scores of timelines against someone's labels, for the page and the terminal."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from svrnn_jax.data.names import join_names
from svrnn_jax.evaluation.metrics import summarise
from svrnn_jax.evaluation.runner import Fold
from svrnn_jax.evaluation.timelines import HEADLINE, LevelScores, class_scores
from svrnn_jax.report import plots
from svrnn_jax.report.blocks import Picture, Section, Table

_MAX_PLOTTED = 30
_MEANING = (
    "`accuracy` and `macro_f1` count {}. A segment is a hit if it shares at least half of its union with a labelled "
    "one of its class, and a false alarm if it touches none. Unlabelled frames are not scored."
)

type ByMethod = Mapping[str, Sequence[LevelScores]]
"""The model's scores come first."""


def fold_sections(folds: Sequence[Fold]) -> list[Section]:
    """Make the `score_sections` of folds that were scored by the protocol "timelines", beside their baselines."""
    methods, baselines = [], set()
    for fold in folds:
        others = {
            name: next(iter(scored.details.values())) for name, scored in fold.baselines.items() if scored.details
        }
        methods.append(fold.scored.details | others)
        baselines |= set(others)
    return score_sections(methods, pictures=True, baselines=baselines) if folds else []


def score_sections(folds: Sequence[ByMethod], pictures: bool, baselines: Collection[str] = ()) -> list[Section]:
    """For each level, tabulate every method's main scores, and then the model's scores of each class.

    Args:
        pictures: add a confusion matrix for each method but the `baselines`.
    """
    model, sections = next(iter(folds[0])), []
    names = dict.fromkeys(scores.level.name for fold in folds for scores in fold[model])
    for name in names:
        by_method = {
            method: [scores for fold in folds for scores in fold[method] if scores.level.name == name]
            for method in folds[0]
        }
        suffix = f": {name}" if len(names) > 1 else ""
        sections.append(Section(f"Scores{suffix}", _MEANING.format(by_method[model][0].unit), _main_table(by_method)))
        drawn = {method: scores for method, scores in by_method.items() if pictures and method not in baselines}
        text = "Over all folds together." if len(by_method[model]) > 1 else ""
        sections.append(Section(f"Classes{suffix}", text, _class_table(by_method[model]), _confusion_matrices(drawn)))
    return sections


def caveats(all_scores: Sequence[LevelScores]) -> list[str]:
    """Note what the scores of these folds and levels, taken together, leave out."""
    notes = []
    for name in dict.fromkeys(scores.level.name for scores in all_scores):
        folds = [scores for scores in all_scores if scores.level.name == name]
        counts = _total_confusion(folds)
        if absent := [label for label, row in zip(folds[0].level.classes, counts, strict=True) if not row.any()]:
            notes.append(f'No scored frame of "{name}" is labelled {join_names(absent, 20)}, so that is not tested.')
        if unseen := counts[:, -1].sum():
            notes.append(f'{unseen} labelled {folds[0].unit} of "{name}" have nobody in view, and count as missed.')
    if any("false_alarms_per_minute" not in level.scores for level in all_scores):
        notes.append("False alarms a minute need a frame rate. Give --fps.")
    return notes


def _main_table(by_method: ByMethod) -> Table:
    means = {method: summarise([fold.scores for fold in folds]) for method, folds in by_method.items()}
    model_folds = next(iter(by_method.values()))
    spread = summarise([fold.scores for fold in model_folds], np.std)
    rows = [[name, *(_cell(scores.get(name)) for scores in means.values())] for name in HEADLINE if name in spread]
    if len(model_folds) > 1:
        for row in rows:
            row[1] += f" ± {spread[row[0]]:.3f}"
    return Table(["score", *means], rows)


def _class_table(folds: Sequence[LevelScores]) -> Table:
    counts = _total_confusion(folds)
    by_class = zip(folds[0].level.classes, counts.sum(axis=1), *class_scores(counts), strict=True)
    rows = [[label, *map(_cell, scores), str(total)] for label, total, *scores in by_class]
    return Table(["class", "precision", "recall", "F1", folds[0].unit], rows)


def _confusion_matrices(by_method: ByMethod) -> list[Picture]:
    return [
        Picture(plots.confusion(_total_confusion(folds)[:, :-1], folds[0].level.classes), "Confusion matrix", method)
        for method, folds in by_method.items()
        if len(folds[0].level.classes) <= _MAX_PLOTTED
    ]


def _total_confusion(folds: Sequence[LevelScores]) -> np.ndarray:
    return np.sum([fold.confusion for fold in folds], axis=0)


def _cell(value: float | None) -> str:
    return "" if value is None or np.isnan(value) else f"{value:.3f}"
