"""Generated motion beside what was recorded."""

from collections.abc import Mapping, Sequence

import numpy as np

from svrnn_jax.data.recording import Recording
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.report import plots
from svrnn_jax.report.animation import animate
from svrnn_jax.report.blocks import Picture, Section

_BEFORE, _MOST_FRAMES, _MOST_FUTURES, _MOST_COLUMNS = 20, 150, 3, 2


def future_section(
    predictor: Predictor, found: Sequence[tuple[Recording, Mapping[str, Recording]]], seen: int
) -> Section:
    """Of `fitted` readings and their futures by title, of which the first `seen` frames were observed."""
    skeleton, animations, pictures = predictor.model.spec.schema.types[0].skeleton, [], []
    for reading, futures in found:
        past, shown = reading[max(seen - _BEFORE, 0) : seen], dict(list(futures.items())[:_MOST_FUTURES])
        count = len(shown["mean"])
        shown = ({"truth": reading[seen : seen + count]} if len(reading) >= seen + count else {}) | shown
        if skeleton:
            every, intake = count // _MOST_FRAMES + 1, predictor.expects
            # Pictures have y downwards.
            turn = np.diag([1, -1]) if intake.up == "none" else intake.turn(skeleton.dimensions)
            clips = {title: np.concatenate([past.points, own.points])[::every] @ turn for title, own in shown.items()}
            animations.append(animate(skeleton, clips, reading.name, (reading.fps or 30) / every, len(past) // every))
        for index, column in enumerate(reading.columns[:_MOST_COLUMNS]):
            curves = {title: own.signals[:_MOST_FRAMES, 0, index] for title, own in shown.items()}
            plot = plots.curves(shown["mean"].frames[:_MOST_FRAMES], curves, "frame", column)
            pictures.append(Picture(plot, column, reading.name))
    text = "At half speed. Observed frames are grey, recorded ones green, and generated ones blue." * bool(skeleton)
    return Section("Futures", text, pictures=pictures, animations=animations, least_width=700 if skeleton else 420)
