"""An experiment's scores as rows of text, for the page and the terminal."""

from typing import NamedTuple

from svrnn_jax.evaluation.experiment import Results
from svrnn_jax.evaluation.metrics import SHARES, Scores, squared_error_name


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]

    def as_text(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in (self.header, *self.rows))
        return "\n".join(lines)


def headline(results: Results) -> Table:
    """The mean and standard deviation over the folds, beside the baselines and the published figures."""
    horizons = results.experiment.evaluation.horizons
    names = {"accuracy": ".3f"} | {f"accuracy_at_{share}": ".3f" for share in SHARES}
    names |= {f"error_mm_at_{frame}": ".0f" for frame in horizons}
    others = {source: scores for source, scores in _others(results).items() if scores.keys() & names.keys()}
    rows = []
    for name, style in names.items():
        spread = f" ± {results.metrics['std'][name]:{style}}" if len(results.folds) > 1 else ""
        cells = [format(scores[name], style) if name in scores else "" for scores in others.values()]
        rows.append([name, f"{results.metrics['mean'][name]:{style}}{spread}", *cells])
    return Table(["score", "SVRNN", *others], rows)


def squared_errors(results: Results) -> Table:
    """The paper's Table 5. A cell lists the error at each horizon."""
    horizons = results.experiment.evaluation.horizons
    sources = {"SVRNN": results.metrics["mean"]} | _others(results)
    sources = {name: scores for name, scores in sources.items() if any(key.startswith("squared") for key in scores)}
    rows = []
    for action in results.dataset.schema.levels[0].classes:
        names = [squared_error_name(action, frame) for frame in horizons]
        cells = [" / ".join(f"{scores[name]:.2f}" for name in names if name in scores) for scores in sources.values()]
        rows.append([action, *cells])
    return Table(["action", *sources], rows)


def _others(results: Results) -> dict[str, Scores]:
    published = results.experiment.evaluation.published
    return results.metrics["baselines"] | {f"{source} (quoted)": scores for source, scores in published.items()}
