"""Word histograms over time as plain features, for the SVRNN to label every frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.sparse import vstack

from svrnn_jax.data.recording import SIGNALS, Recording
from svrnn_jax.pipelines.video.model import VideoModel
from svrnn_jax.pipelines.video.reading import step_ends
from svrnn_jax.video.words import Words, step_histograms

_EXTENT = ("amount", "row", "column", "height", "width")
_MOST_STEPS = 20_000


def fit_components(words: Sequence[Words], count: int, seed: int) -> Float[np.ndarray, "components words"]:
    # Imported late, because it takes a second and prediction never needs it.
    from sklearn.utils.extmath import randomized_svd

    steps = [int(own.places[:, 0].max(initial=0)) + 1 for own in words]
    every = sum(steps) // _MOST_STEPS + 1
    sample = vstack([step_histograms(*pair)[0][::every] for pair in zip(words, steps, strict=True)])
    return randomized_svd(sample, min(count, *sample.shape), random_state=seed)[2].astype(np.float32)


def word_reading(model: VideoModel, film: Recording, words: dict[str, Words]) -> Recording:
    """Each frame has the features of the latest step that is complete, beside the skeleton if there is one."""
    ends, parts, columns = step_ends(model, film), [], []
    for name, own in words.items():
        histograms, extent = step_histograms(own, len(ends))
        parts += [histograms @ model.components[name].T, extent]
        columns += [f"{name} words {index}" for index in range(len(model.components[name]))]
        columns += [f"{name} motion {part}" for part in _EXTENT]
    steps = np.pad(np.hstack(parts), ((1, 0), (0, 0))).astype(np.float32)
    steps[0, [index for index, name in enumerate(columns) if name.endswith(_EXTENT[1:])]] = np.nan
    signals = steps[np.searchsorted(ends, np.arange(len(film)), "right"), None]
    base = replace(film, values={}) if film.skeleton is None else film.poses
    signals = np.concatenate([base.signals, np.repeat(signals, len(base.entity_names), axis=1)], axis=-1)
    values = base.values | {SIGNALS: signals}
    return replace(
        base, values=values, entities=dict.fromkeys(values, base.entity_names), columns=(*base.columns, *columns)
    )
