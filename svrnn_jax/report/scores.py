"""An experiment's scores as tables, for the page and the terminal."""

import re
from collections.abc import Callable

from svrnn_jax.evaluation.experiment import Results
from svrnn_jax.evaluation.metrics import Scores
from svrnn_jax.report.blocks import Table


def matching(results: Results, pattern: str) -> Table:
    """Tabulate the scores whose names match, over the folds, beside the baselines and the published figures."""
    names = [name for name in results.metrics["mean"] if re.fullmatch(pattern, name)]
    others = {source: scores for source, scores in _others(results).items() if scores.keys() & set(names)}
    rows = []
    for name in names:
        style = ".0f" if "_mm" in name else ".3f"
        spread = f" ± {results.metrics['std'][name]:{style}}" if len(results.folds) > 1 else ""
        cells = [format(scores[name], style) if name in scores else "" for scores in others.values()]
        rows.append([name, f"{results.metrics['mean'][name]:{style}}{spread}", *cells])
    return Table(["score", results.predictor.name, *others], rows)


def by_action(results: Results, name_of: Callable[[str, int], str]) -> Table:
    """Make a row for each action, as in the paper's Tables 5 and 6. A cell lists the error at each horizon."""
    actions, horizons = results.dataset.schema.levels[0].classes, results.config.evaluation.horizons

    def cell(scores: Scores, action: str) -> str:
        names = [name_of(action, frame) for frame in horizons]
        return " / ".join(f"{scores[name]:.2f}" for name in names if name in scores)

    sources = {results.predictor.name: results.metrics["mean"]} | _others(results)
    columns = {source: [cell(scores, action) for action in actions] for source, scores in sources.items()}
    columns = {source: cells for source, cells in columns.items() if any(cells)}
    return Table(["action", *columns], [list(row) for row in zip(actions, *columns.values(), strict=True)])


def _others(results: Results) -> dict[str, Scores]:
    published = results.config.evaluation.published
    return results.metrics["baselines"] | {f"{source} (quoted)": scores for source, scores in published.items()}
