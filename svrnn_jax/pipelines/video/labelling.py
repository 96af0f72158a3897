"""The timelines of films."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from svrnn_jax.data.footage import SKELETON
from svrnn_jax.data.recording import Level, Recording, Up
from svrnn_jax.pipelines.calibration import Calibration, tempered
from svrnn_jax.pipelines.timelines import Timeline, label_readings
from svrnn_jax.pipelines.video.clips import PoseBeliefs, clip_histograms, kernels, pose_beliefs
from svrnn_jax.pipelines.video.model import TOGETHER, VideoModel
from svrnn_jax.pipelines.video.online import word_reading
from svrnn_jax.pipelines.video.reading import film_words, step_ends
from svrnn_jax.preprocess.preprocessor import fitted
from svrnn_jax.tasks.recognise import clip_belief
from svrnn_jax.threads import parallel_map

_GROWTH, _CLIPS_AT_ONCE = 1.5, 128


class _Looks(NamedTuple):
    """A clip as it was at several of its frames, and then as a whole."""

    rows: np.ndarray
    histograms: list[list[csr_array]]


def label_films(
    model: VideoModel, films: Sequence[Recording], ahead: int = 1, up: Up | None = None
) -> dict[str, list[Timeline]]:
    """Under `TOGETHER`, and for the SVMs of several modalities also under each one alone."""
    if model.recipe.classifier == "svrnn":
        return {TOGETHER: _online(model, films, ahead, up)}
    poses = pose_beliefs(model.svrnns, films, up) if model.svrnns else [{} for _ in films]
    found: dict[str, list[Timeline]] = {name: [] for name in (*model.machines, *[SKELETON] * bool(model.svrnns))}
    for start in range(0, len(films), _CLIPS_AT_ONCE):
        batch = list(zip(films, poses, strict=True))[start : start + _CLIPS_AT_ONCE]
        looks = parallel_map(lambda pair: _looks(model, *pair), batch, "Describing")
        similar = kernels(model, [rows for own in looks for rows in own.histograms])
        parts = np.split(similar, np.cumsum([len(own.histograms) for own in looks])[:-1], axis=1)
        for (film, beliefs), own, part in zip(batch, looks, parts, strict=True):
            for name, line in _timelines(model, film, beliefs, own.rows, part):
                found[name].append(line)
    return found


def _online(model: VideoModel, films: Sequence[Recording], ahead: int, up: Up | None) -> list[Timeline]:
    svrnn = replace(model.svrnns[0], calibration=model.calibration)
    readings = parallel_map(lambda film: word_reading(model, film, film_words(model, film)), films, "Describing")
    readings = fitted(svrnn.expects, svrnn.model.spec.schema, readings, up)
    sources = {id(reading): film for reading, film in zip(readings, films, strict=True)}
    return [line._replace(recording=sources[id(line.recording)]) for line in label_readings(svrnn, readings, ahead)]


def _looks(model: VideoModel, film: Recording, poses: PoseBeliefs) -> _Looks:
    """Each look costs a row of every kernel, so they thin out as the clip goes on. None depends on its length."""
    words, ends, counts = film_words(model, film), step_ends(model, film), []
    later = 2
    while later <= len(ends):
        counts.append(later)
        later = round(_GROWTH * later)
    histograms = [
        clip_histograms(
            model,
            {name: own.before(count) for name, own in words.items()},
            {name: own[: ends[count - 1] + 1] for name, own in poses.items()},
        )
        for count in counts
    ]
    return _Looks(ends[np.array(counts, int) - 1], [*histograms, clip_histograms(model, words, poses)])


def _timelines(
    model: VideoModel, film: Recording, poses: PoseBeliefs, rows: np.ndarray, similar: np.ndarray
) -> Iterator[tuple[str, Timeline]]:
    latest = np.searchsorted(rows, np.arange(len(film)), "right")
    for level in model.levels:
        line, calibration = partial(_timeline, film, level), model.calibration.get(level.name, Calibration())
        for name, machines in model.machines.items():
            *looks, whole = machines[level.name].probabilities(similar)
            current = tempered(np.array([np.ones_like(whole), *looks]), calibration.frames)[latest]
            yield name, line(current, tempered(whole, calibration.clips))
        if poses:
            yield SKELETON, line(poses[level.name], clip_belief(poses[level.name]))


def _timeline(film: Recording, level: Level, current: np.ndarray, clip: np.ndarray) -> Timeline:
    """A clip is one segment."""
    rows, settled = np.arange(len(film)), np.full(len(film), clip.argmax())
    return Timeline(film, level, 0, "", clip, rows, current, current, current.argmax(axis=1), settled, rows < 0)
