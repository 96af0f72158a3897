"""Timelines as bands of colour, drawn without a plotting library so that `predict` starts quickly."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from svrnn_jax.data.recording import BACKGROUND, UNKNOWN, Level, Recording
from svrnn_jax.data.segments import Segment, runs
from svrnn_jax.report.blocks import Band, Chart, Section

if TYPE_CHECKING:  # `inspect` needs no JAX.
    from svrnn_jax.pipelines.timelines import Timeline

MOST_RECORDINGS = 300
_COLUMNS, _ALL_COLUMNS = 1000, 150_000
_PALETTE = (
    "#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #bcbd22 #17becf #393b79 "
    "#aec7e8 #ffbb78 #98df8a #ff9896 #c5b0d5 #c49c94 #f7b6d2 #dbdb8d #9edae5 #637939"
)
_TICKS = 5


def timeline_sections(
    levels: Sequence[Level], recordings: Sequence[Recording], lines: Sequence["Timeline"], title: str, text: str
) -> list[Section]:
    """For each level, each recording's labels if it has any, above the model's steady label."""
    found = defaultdict(list)
    for line in lines:
        found[id(line.recording), line.level.name].append(line)
    shown = recordings[:MOST_RECORDINGS]
    if len(shown) < len(recordings):
        text += f" These are the first {len(shown)} of {len(recordings)} recordings; the tables have all."
    sections = []
    for level in levels:
        legend = {name: _colour(index, name) for index, name in enumerate(level.classes)}
        charts = [_chart(level, one, found[id(one), level.name], legend, len(shown) * len(levels)) for one in shown]
        heading = f"{title}: {level.name}" if len(levels) > 1 else title
        least = 280 if np.median([len(one) for one in shown]) < 150 else 1000
        charts = [chart for chart in charts if chart.bands]
        sections.append(Section(heading, text, least_width=least, charts=charts, legend=legend))
    return sections


def _chart(
    level: Level, recording: Recording, lines: Sequence["Timeline"], legend: dict[str, str], count: int
) -> Chart:
    clock = recording.frames if recording.times is None else recording.times
    step = np.ptp(clock) / max(len(clock) - 1, 1) or 1
    edges = (np.r_[clock, clock[-1] + step] - clock[0]) / (np.ptp(clock) + step)
    columns = min(_COLUMNS, max(_ALL_COLUMNS // count, 100))

    def band(name: str, segments: Sequence[Segment]) -> Band:
        painted = np.full(columns, UNKNOWN)
        # Long segments first, so that a bout too short for a column of its own still shows.
        for label, start, stop in sorted(segments, key=lambda one: -one.length):
            first = min(round(edges[start] * columns), columns - 1)
            painted[first : max(round(edges[stop] * columns), first + 1)] = label
        paths: dict[str, str] = defaultdict(str)
        for run in runs(painted):
            paths[level.classes[run.label]] += f"M{run.start} 0h{run.length}v1h-{run.length}z"
        return Band(name, columns, [(label, legend[label], path) for label, path in paths.items()])

    bands, by_slot = [], {line.slot: line for line in lines}
    for slot, entity in enumerate(next(iter(recording.entities.values())) if level.entity_type else ("",)):
        known = runs(recording.labels[level.name][:, slot]) if level.name in recording.labels else []
        bands += [band(f"{entity} labels".strip(), known)] * bool(known)
        bands += [band(f"{entity} model".strip(), by_slot[slot].segments)] if slot in by_slot else []
    places = np.linspace(clock[0], clock[-1] + step * (recording.times is not None), _TICKS)
    digits = int(recording.times is not None and np.ptp(clock) < 20)
    ticks = [f"{place:.{digits}f}" for place in places]
    ticks[-1] = f"frame {ticks[-1]}" if recording.times is None else f"{ticks[-1]} s"
    return Chart(recording.name, bands, ticks)


def _colour(index: int, name: str) -> str:
    palette = _PALETTE.split()
    return "#d3d8dd" if name == BACKGROUND else palette[index] if index < 20 else f"hsl({index * 137.5 % 360} 55% 50%)"
