"""The report's plots, each as a data URI of an SVG image."""

import base64
import io
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.figure import Figure

_STYLE: dict = {
    "svg.fonttype": "none",
    "svg.hashsalt": "svrnn",
    "font.size": 10,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}
MODEL_COLOUR = "#1f6fb2"
_CURVE_POINTS = 60


@matplotlib.rc_context(_STYLE)
def learning_curve(title: str, folds: Mapping[int, np.ndarray], legend: bool) -> str:
    """One term of the loss for each fold, averaged over neighbouring steps."""
    figure = Figure(figsize=(3.4, 2.4))
    axes = figure.subplots()
    for number, curve in folds.items():
        bins = np.array_split(np.arange(len(curve)), min(len(curve), _CURVE_POINTS))
        axes.plot(
            [steps[-1] + 1 for steps in bins], [curve[steps].mean() for steps in bins], lw=1, label=f"fold {number}"
        )
    axes.set(title=title, xlabel="step")
    if legend:
        axes.legend(fontsize=8)
    return _uri(figure)


@matplotlib.rc_context(_STYLE)
def confusion(counts: np.ndarray, classes: Sequence[str]) -> str:
    figure = Figure(figsize=(5, 4.4))
    axes = figure.subplots()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.pcolormesh(*2 * [np.arange(len(classes))], shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    axes.set_xticks(range(len(classes)), classes, rotation=40, ha="right")
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="predicted", ylabel="true")
    axes.invert_yaxis()
    return _uri(figure)


@matplotlib.rc_context(_STYLE)
def early_accuracy(shares: Sequence[int], folds: np.ndarray, svm: Mapping[int, float], classes: int) -> str:
    """`folds` is folds × shares."""
    figure = Figure(figsize=(5, 4.4))
    axes = figure.subplots()
    axes.plot(shares, folds.mean(axis=0), color=MODEL_COLOUR, label="SVRNN")
    if len(folds) > 1:
        axes.fill_between(
            shares, folds.min(0), folds.max(0), color=MODEL_COLOUR, alpha=0.15, lw=0, label="range of folds"
        )
    axes.plot(list(svm), list(svm.values()), "o", color="#d9730d", label="SVM", clip_on=False)
    axes.axhline(1 / classes, color="grey", linestyle=":", label="chance")
    axes.set(xlabel="share of the clip seen, %", ylabel="accuracy", xlim=(0, 100), ylim=(0, 1.02))
    axes.legend(loc="center right")
    return _uri(figure)


def _uri(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
