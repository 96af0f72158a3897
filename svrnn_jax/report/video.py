"""What a model of video has learned."""

import numpy as np

from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.pipelines.video.predictor import TOGETHER, VideoPredictor
from svrnn_jax.report import plots
from svrnn_jax.report.blocks import Picture, Section

_SHOWN_FILTERS, _MAX_PLOTTED = 10, 60


def model_sections(model: Predictor, which: str = "") -> list[Section]:
    """Draw a bag of words' filters and kernel weights. Other models have none. `which` says what model this is."""
    if not isinstance(model, VideoPredictor):
        return []
    pictures = []
    for name, codebook in model.codebooks.items():
        filters = np.asarray(codebook.stack.filters)
        window = np.einsum("t,y,x->tyx", *(np.hanning(side + 2)[1:-1] for side in filters.shape[1:]))
        centrality = np.sum(window * filters**2, axis=(1, 2, 3)) / np.sum(filters**2, axis=(1, 2, 3))
        central = filters[np.argsort(-centrality)[:_SHOWN_FILTERS]]
        pictures.append(Picture(plots.filters(central, name), f"Filters of {name}"))
    text = f"Those of the first layer that lie most in the middle of their block. A row is one filter's frames. {which}"
    sections = [Section("Learned filters", text, pictures=pictures, min_width=300)]
    for level in model.levels:
        if model.machines and len(level.classes) <= _MAX_PLOTTED:
            plot = plots.kernel_weights(model.machines[TOGETHER][level.name].weights, level.classes, model.kernel_names)
            title = f"Kernel weights: {level.name}" if len(model.levels) > 1 else "Kernel weights"
            text = f"Of each class's SVM. A grid counts its cells in time, height and width. {which}"
            sections.append(Section(title, text, pictures=[Picture(plot, title)], min_width=700))
    return sections
