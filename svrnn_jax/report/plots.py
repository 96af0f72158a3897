"""The report's plots. Each function returns an SVG image as a data URI."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from svrnn_jax.data.recording import BACKGROUND
from svrnn_jax.data.segments import runs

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
def learning_curve(title: str, folds: Mapping[str, np.ndarray], legend: bool) -> str:
    """Plot one term of the loss, averaged over neighbouring steps. `folds` has its value at each step, by fold."""
    axes = Figure(figsize=(3.4, 2.4)).subplots()
    for name, curve in folds.items():
        bins = np.array_split(np.arange(len(curve)), min(len(curve), _CURVE_POINTS))
        axes.plot([steps[-1] + 1 for steps in bins], [curve[steps].mean() for steps in bins], lw=1, label=name)
    axes.set(title=title, xlabel="step")
    if legend:
        axes.legend(fontsize=8)
    return _data_uri(axes.figure)


@matplotlib.rc_context(_STYLE)
def confusion(counts: np.ndarray, classes: Sequence[str]) -> str:
    """Plot a confusion matrix from `counts` of true × predicted classes, shaded by each row's shares."""
    growth = max(len(classes) / 14, 1)
    axes = Figure(figsize=(5 * growth, 4.4 * growth)).subplots()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.pcolormesh(np.arange(len(classes)), np.arange(len(classes)), shares, cmap="Blues", vmin=0, vmax=1)
    size = 10 if counts.max() < 1000 else 8
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, size=size)
    axes.set_xticks(range(len(classes)), classes, rotation=40, ha="right")
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="predicted", ylabel="true")
    axes.invert_yaxis()
    return _data_uri(axes.figure)


@matplotlib.rc_context(_STYLE)
def early_accuracy(name: str, shares: Sequence[int], folds: np.ndarray, svm: Mapping[int, float], classes: int) -> str:
    """Plot accuracy against how much of each clip has been seen.

    Args:
        name: The model's.
        shares: The percentages of a clip at which the model was scored.
        folds: The model's accuracy, folds × shares.
        svm: The baseline's accuracy, by percentage.
        classes: The number of classes, which gives the level of chance.
    """
    axes = Figure(figsize=(5, 4.4)).subplots()
    axes.plot(shares, folds.mean(axis=0), color=MODEL_COLOUR, label=name)
    if len(folds) > 1:
        worst, best = folds.min(axis=0), folds.max(axis=0)
        axes.fill_between(shares, worst, best, color=MODEL_COLOUR, alpha=0.15, lw=0, label="range of folds")
    if svm:
        axes.plot(list(svm), list(svm.values()), "o", color="#d9730d", label="SVM", clip_on=False)
    axes.axhline(1 / classes, color="grey", linestyle=":", label="chance")
    axes.set(xlabel="share of the clip seen, %", ylabel="accuracy", xlim=(0, 100), ylim=(0, 1.02))
    axes.legend(loc="center right")
    return _data_uri(axes.figure)


@matplotlib.rc_context(_STYLE)
def lines(x: Sequence[int], ys: Mapping[str, Any], x_label: str, y_label: str, top: float | None = None) -> str:
    """Plot named series of scores with a marker at each `x`, on an axis from 0 to `top`."""
    axes = Figure(figsize=(5, 3.6)).subplots()
    for name, y in ys.items():
        axes.plot(x, y, marker="o", markersize=4, label=name)
    axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, top), xticks=x if len(x) < 12 else x[4::5])
    axes.legend()
    return _data_uri(axes.figure)


@matplotlib.rc_context(_STYLE)
def curves(x: np.ndarray, ys: Mapping[str, np.ndarray], x_label: str, y_label: str) -> str:
    """Plot named series, each with a value for every `x`, as plain curves."""
    axes = Figure(figsize=(5, 3)).subplots()
    axes.plot(x, np.transpose(list(ys.values())), label=list(ys) if len(ys) > 1 else next(iter(ys)))
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.legend()
    return _data_uri(axes.figure)


@matplotlib.rc_context(_STYLE)
def timeline(rows: Mapping[str, np.ndarray], classes: Sequence[str], fps: float) -> str:
    """Plot labels over time as bands of colour, as in the paper's Figure 4. Background and unknown frames are blank.

    Args:
        rows: Each frame's class index, by the name of the band.
        classes: The classes' names.
        fps: Frames a second.
    """
    axes = Figure(figsize=(10, 2.4)).subplots()
    for height, labels in enumerate(rows.values()):
        axes.axhspan(height - 0.4, height + 0.4, color="#f0f2f4", lw=0)
        for label, name in enumerate(classes):
            if name != BACKGROUND:
                spans = [(run.start / fps, run.length / fps) for run in runs(labels) if run.label == label]
                axes.broken_barh(spans, (height - 0.4, 0.8), facecolor=f"C{label}", label=None if height else name)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlabel="seconds", xlim=(0, len(labels) / fps), ylim=(len(rows) - 0.5, -0.5))
    axes.figure.legend(loc="outside upper center", ncols=10, fontsize=9, handlelength=1, columnspacing=1.2)
    return _data_uri(axes.figure)


@matplotlib.rc_context(_STYLE)
def filters(blocks: np.ndarray, title: str) -> str:
    """Draw `blocks`, filters × frames × height × width, with a row for each filter and its frames left to right."""
    scaled = blocks / np.abs(blocks).max(axis=(1, 2, 3), keepdims=True)
    tiles = np.pad(scaled, ((0, 0), (0, 0), (1, 1), (1, 1)), constant_values=np.nan)
    picture = np.block([list(row) for row in tiles])
    axes = Figure(figsize=(3.4, 0.4 + 3.4 * min(picture.shape[0] / picture.shape[1], 1.5))).subplots()
    axes.imshow(picture, cmap="gray", vmin=-1, vmax=1, interpolation="none")
    axes.set_title(title)
    axes.set_axis_off()
    return _data_uri(axes.figure)


@matplotlib.rc_context(_STYLE)
def kernel_weights(weights: np.ndarray, classes: Sequence[str], kernels: Sequence[str]) -> str:
    """Plot `weights`, classes × kernels, as a stacked bar for each class."""
    axes = Figure(figsize=(8, 1.2 + 0.22 * len(classes))).subplots()
    for index, name in enumerate(kernels):
        axes.barh(range(len(classes)), weights[:, index], left=weights[:, :index].sum(axis=1), label=name)
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="weight", xlim=(0, 1), ylim=(len(classes) - 0.5, -0.5))
    axes.figure.legend(loc="outside right upper")
    return _data_uri(axes.figure)


def _data_uri(figure: Any) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
