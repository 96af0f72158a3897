"""The scores of someone's own labels, for the page and the terminal."""

from collections.abc import Mapping, Sequence

import numpy as np

from svrnn_jax.evaluation import trailing
from svrnn_jax.evaluation.agreement import HEADLINE, Agreement, class_scores
from svrnn_jax.evaluation.metrics import summarise
from svrnn_jax.report import plots
from svrnn_jax.report.blocks import Picture, Section, Table

_MOST_PLOTTED = 30
_MEANING = (
    "`accuracy` and `macro_f1` count {}. A segment is a hit if it shares at least half of its union with a labelled "
    "one of its class, and a false alarm if it touches none. Unlabelled frames are not scored."
)


def score_sections(folds: Mapping[str, Sequence[Agreement]], pictures: bool) -> list[Section]:
    """`folds` has each method's agreements, of every fold and level. The model's come first."""
    own, sections = next(iter(folds.values())), []
    levels = {one.level.name: one.level for one in own}
    for name, level in levels.items():
        found = {method: [one for one in listed if one.level.name == name] for method, listed in folds.items()}
        means = {method: summarise([one.scores for one in listed]) for method, listed in found.items()}
        first, suffix = next(iter(found.values())), f": {name}" * (len(levels) > 1)
        spread = summarise([one.scores for one in first], np.std)
        rows = [
            [score, *(_cell(scores.get(score)) for scores in means.values())] for score in HEADLINE if score in spread
        ]
        for row in rows if len(first) > 1 else ():
            row[1] += f" ± {spread[row[0]]:.3f}"
        sections.append(Section(f"Scores{suffix}", _MEANING.format(first[0].unit), Table(["score", *means], rows)))
        counts = np.sum([one.confusion for one in first], axis=0)
        rows = [
            [label, *map(_cell, scores), str(total)]
            for label, total, *scores in zip(level.classes, counts.sum(axis=1), *class_scores(counts), strict=True)
        ]
        shown = []
        for method, listed in found.items() if pictures and len(level.classes) <= _MOST_PLOTTED else ():
            if method != trailing.NAME:
                plot = plots.confusion(np.sum([one.confusion[:, :-1] for one in listed], axis=0), level.classes)
                shown.append(Picture(plot, "Confusion matrix", method))
        table = Table(["class", "precision", "recall", "F1", first[0].unit], rows)
        sections.append(Section(f"Classes{suffix}", "Over all folds together." * (len(first) > 1), table, shown))
    return sections


def _cell(value: float | None) -> str:
    return "" if value is None or np.isnan(value) else f"{value:.3f}"
