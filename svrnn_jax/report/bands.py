"""Timelines as bands of colour, drawn without a plotting library so that `predict` starts quickly."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from svrnn_jax.data.recording import BACKGROUND, UNKNOWN, Level, Recording
from svrnn_jax.data.segments import Segment, runs
from svrnn_jax.report.blocks import Band, Chart, Section

if TYPE_CHECKING:  # `inspect` needs no JAX.
    from svrnn_jax.pipelines.timelines import Predictions, Timeline

MAX_RECORDINGS = 300
_COLUMNS, _ALL_COLUMNS = 1000, 150_000
_PALETTE = (
    "#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #bcbd22 #17becf #393b79 "
    "#aec7e8 #ffbb78 #98df8a #ff9896 #c5b0d5 #c49c94 #f7b6d2 #dbdb8d #9edae5 #637939"
)
_TICKS = 5


def prediction_sections(
    levels: Sequence[Level], predictions: Sequence["Predictions"], title: str, text: str = ""
) -> list[Section]:
    """Draw the `timeline_sections` of some predictions. There are none without any."""
    recordings = [pair for part in predictions for pair in zip(part.recordings, part.timelines, strict=True)]
    text += " The model's band is its steady label. White is where there is no label, or nobody in view."
    return timeline_sections(levels, recordings, title, text.strip()) if recordings else []


def timeline_sections(
    levels: Sequence[Level], recordings: Sequence[tuple[Recording, Sequence["Timeline"]]], title: str, text: str
) -> list[Section]:
    """For each level, draw each recording's labels if it has any, above the steady label of its timelines."""
    shown = recordings[:MAX_RECORDINGS]
    if len(shown) < len(recordings):
        text += f" These are the first {len(shown)} of {len(recordings)} recordings; the tables have all."
    sections = []
    for level in levels:
        legend = {name: _colour(index, name) for index, name in enumerate(level.classes)}
        charts = [_chart(level, *pair, legend, len(shown) * len(levels)) for pair in shown]
        heading = f"{title}: {level.name}" if len(levels) > 1 else title
        least = 280 if np.median([len(recording) for recording, _ in shown]) < 150 else 1000
        charts = [chart for chart in charts if chart.bands]
        sections.append(Section(heading, text, min_width=least, charts=charts, legend=legend))
    return sections


def _chart(
    level: Level, recording: Recording, timelines: Sequence["Timeline"], legend: dict[str, str], count: int
) -> Chart:
    clock = recording.frames if recording.times is None else recording.times
    step = np.ptp(clock) / max(len(clock) - 1, 1) or 1
    edges = (np.r_[clock, clock[-1] + step] - clock[0]) / (np.ptp(clock) + step)
    columns = min(_COLUMNS, max(_ALL_COLUMNS // count, 100))

    def band(name: str, segments: Sequence[Segment]) -> Band:
        painted = np.full(columns, UNKNOWN)
        # Long segments first, so that a bout too short for a column of its own still shows.
        for label, start, stop in sorted(segments, key=lambda segment: -segment.length):
            first = min(round(edges[start] * columns), columns - 1)
            painted[first : max(round(edges[stop] * columns), first + 1)] = label
        paths: dict[str, str] = defaultdict(str)
        for run in runs(painted):
            paths[level.classes[run.label]] += f"M{run.start} 0h{run.length}v1h-{run.length}z"
        return Band(name, columns, [(label, legend[label], path) for label, path in paths.items()])

    bands, by_slot = [], {timeline.slot: timeline for timeline in timelines if timeline.level.name == level.name}
    for slot, entity in enumerate(recording.entity_names if level.entity_type else ("",)):
        if level.name in recording.labels and (labelled := runs(recording.labels[level.name][:, slot])):
            bands.append(band(f"{entity} labels".strip(), labelled))
        if slot in by_slot:
            bands.append(band(f"{entity} model".strip(), by_slot[slot].segments))
    if recording.times is None:
        ticks = [f"{frame:.0f}" for frame in np.linspace(clock[0], clock[-1], _TICKS)]
        ticks[-1] = f"frame {ticks[-1]}"
    else:
        digits = 1 if np.ptp(clock) < 20 else 0
        ticks = [f"{time:.{digits}f}" for time in np.linspace(clock[0], clock[-1] + step, _TICKS)]
        ticks[-1] += " s"
    return Chart(recording.name, bands, ticks)


def _colour(index: int, name: str) -> str:
    palette = _PALETTE.split()
    return "#d3d8dd" if name == BACKGROUND else palette[index] if index < 20 else f"hsl({index * 137.5 % 360} 55% 50%)"
