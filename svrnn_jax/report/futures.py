"""Generated motion beside what was recorded."""

from collections.abc import Mapping, Sequence

import numpy as np

from svrnn_jax.data.recording import Recording
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.report import plots
from svrnn_jax.report.animation import animate
from svrnn_jax.report.blocks import Picture, Section

_PAST_FRAMES, _MAX_RECORDINGS, _MAX_FRAMES, _MAX_FUTURES, _MAX_COLUMNS = 20, 6, 150, 3, 2


def future_section(
    predictor: Predictor, recordings: Sequence[Recording], futures: Sequence[Mapping[str, Recording]], seen: int
) -> Section:
    """Draw the first recordings beside their futures, which are by title and follow the first `seen` frames."""
    preprocessor, skeleton = predictor.file_preprocessor, predictor.schema.types[0].skeleton
    animations, pictures = [], []
    for original, by_title in zip(recordings[:_MAX_RECORDINGS], futures, strict=False):
        recording, *conformed = preprocessor.conform([original, *list(by_title.values())[:_MAX_FUTURES]])
        past, shown = recording[max(seen - _PAST_FRAMES, 0) : seen], dict(zip(by_title, conformed, strict=False))
        count = len(shown["mean"])
        if len(recording) >= seen + count:
            shown = {"truth": recording[seen : seen + count]} | shown
        if skeleton:
            every = count // _MAX_FRAMES + 1
            # Pictures have y downwards.
            view = np.diag([1, -1]) if preprocessor.up == "none" else preprocessor.to_model_axes
            clips = {title: np.concatenate([past.points, part.points])[::every] @ view for title, part in shown.items()}
            fps = (recording.fps or 30) / every
            animations.append(animate(skeleton, clips, recording.name, fps, len(past) // every))
        for index, column in enumerate(recording.columns[:_MAX_COLUMNS]):
            curves = {title: part.signals[:_MAX_FRAMES, 0, index] for title, part in shown.items()}
            plot = plots.curves(shown["mean"].frames[:_MAX_FRAMES], curves, "frame", column)
            pictures.append(Picture(plot, column, recording.name))
    text = "At half speed. Observed frames are grey, recorded ones green, and generated ones blue." if skeleton else ""
    return Section("Futures", text, pictures=pictures, animations=animations, min_width=700 if skeleton else 420)
