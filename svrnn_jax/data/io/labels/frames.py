"""From marks to a label for each frame."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svrnn_jax.data.io.walk import natural
from svrnn_jax.data.limits import MOST_CLASSES
from svrnn_jax.data.names import folded, listed
from svrnn_jax.data.recording import BACKGROUND, DEFAULT_LEVEL, UNKNOWN, Annotation, Gaps, Level, Recording, usual_step
from svrnn_jax.data.segments import Segment, frame_labels, runs
from svrnn_jax.errors import UserError

_GAP = -2
_OVERRUN, _OVERRUN_FRAMES = 0.05, 15
"""A label is clipped if it overruns by no more than this share of its recording, or by this many frames."""


class Labelled(NamedTuple):
    readings: list[Recording]
    levels: list[Level]
    """Those of entities have the reading's first type."""
    notes: list[str]


def apply_labels(readings: Sequence[Recording], gaps: Gaps | None, known: Sequence[Level] = ()) -> Labelled:
    """Turn the readings' marks into labels. The classes of `known` levels keep their numbers, and new ones follow."""
    counts: Counter[str] = Counter()
    readings, levels = _spelled_alike(readings, known, counts)
    laid = [replace(reading, labels=_lay(reading, levels, counts)) for reading in readings]
    for index, level in enumerate(levels):
        # An individual that never has a label at this level was not looked at.
        watched = {
            mark.entity for one in laid for mark in one.annotations if mark.level == level.name and not mark.suggested
        }
        columns = [
            (one, column)
            for one in laid
            for name, column in zip(
                one.entity_names if level.entity_type else ("",), one.labels[level.name].T, strict=True
            )
            if not all(mark.suggested for mark in one.annotations) and ("" in watched or name in watched)
        ]
        if gaps is None and BACKGROUND not in level.classes:
            _refuse_gaps(level, columns)
        if gaps == "none" and any((column == _GAP).any() for _, column in columns):
            classes = tuple(dict.fromkeys((*level.classes, BACKGROUND)))
            levels[index] = Level(level.name, classes, level.entity_type, level.parent)
            for _, column in columns:
                column[column == _GAP] = classes.index(BACKGROUND)
    for labels in (own for one in laid for own in one.labels.values()):
        labels[labels == _GAP] = UNKNOWN
    return Labelled(laid, levels, [text.format(count) for text, count in counts.items() if count])


def nested(levels: Sequence[Level], order: Sequence[str]) -> list[Level]:
    """Each level in `order` becomes the parent of the next."""
    by_name = {folded(level.name): level for level in levels}
    chain: list[Level] = []
    for name in order:
        level = by_name.pop(folded(name.strip()), None)
        if level is None:
            raise UserError(
                f'--levels: "{name}" is no level, or is there twice. Use {listed([one.name for one in levels])}.'
            )
        if chain and chain[-1].entity_type and not level.entity_type:
            raise UserError(
                f'--levels: "{level.name}" belongs to the scene, so it must come before "{chain[-1].name}".'
            )
        chain.append(Level(level.name, level.classes, level.entity_type, chain[-1].name if chain else None))
    return [*chain, *by_name.values()]


def _spelled_alike(
    readings: Sequence[Recording], known: Sequence[Level], counts: Counter[str]
) -> tuple[list[Recording], list[Level]]:
    """Levels, classes and entities that differ only in letter case are one. Rows with no label are left out."""
    marks = [[mark for mark in reading.annotations if mark.label] for reading in readings]
    counts["{} rows have no label, and are not used."] = sum(len(one.annotations) for one in readings) - sum(
        map(len, marks)
    )
    every, given = [mark for own in marks for mark in own], {level.name: level for level in known}
    level_names = _spellings(given, (mark.level for mark in every))
    if len(known) == 1 and {mark.level for mark in every} == {DEFAULT_LEVEL}:
        level_names[DEFAULT_LEVEL] = known[0].name
    typed = defaultdict(list)
    for mark in every:
        typed[level_names[folded(mark.level)]].append(mark.label)
    classes = {
        name: _spellings((BACKGROUND, *(given[name].classes if name in given else ())), labels)
        for name, labels in typed.items()
    }
    tidy = []
    for reading, own in zip(readings, marks, strict=True):
        lone = len(reading.entity_names) == 1 and len({mark.entity for mark in own} - {""}) <= 1
        for index, mark in enumerate(own):
            level = level_names[folded(mark.level)]
            label = classes[level][folded(mark.label)]
            counts[
                "{} labels differ from others only in letter case or in how a letter is encoded, and count as the same."
            ] += label != mark.label
            own[index] = mark._replace(level=level, label=label, entity="" if lone else _entity(reading, mark))
        tidy.append(replace(reading, annotations=tuple(own)))
    levels, kind = [], next(iter(readings[0].values))
    for name, labels in typed.items():
        old = given.get(name, Level(name, ()))
        found = sorted({classes[name][folded(label)] for label in labels} - set(old.classes), key=natural)
        if len(found) > MOST_CLASSES:
            raise UserError(
                f'The level "{name}" has {len(found)} classes, and the limit is {MOST_CLASSES}. Merge some.'
            )
        owned = old.entity_type or any(mark.entity for one in tidy for mark in one.annotations if mark.level == name)
        levels.append(Level(name, (*old.classes, *found), kind if owned else None, old.parent))
    return tidy, levels


def _spellings(first: Iterable[str], typed: Iterable[str]) -> dict[str, str]:
    """By `folded` name: the spelling in `first`, else the commonest."""
    common = [name for name, _ in Counter(typed).most_common()]
    return {folded(name): name for name in (*common[::-1], *first)}


def _entity(reading: Recording, mark: Annotation) -> str:
    found = [name for name in ("", *reading.entity_names) if folded(name) == folded(mark.entity)]
    if not found:
        raise UserError(
            f'{mark.place}: "{reading.name}" has no entity "{mark.entity}". Use one of {listed(reading.entity_names)}, or '
            "leave it empty for the whole scene."
        )
    return mark.entity if mark.entity in found else found[0]


def _lay(reading: Recording, levels: Sequence[Level], counts: Counter[str]) -> dict[str, np.ndarray]:
    steps = usual_step(reading.frames), 0.0 if reading.times is None else usual_step(reading.times)
    spans = [_span(reading, mark, steps[mark.seconds], counts) for mark in reading.annotations]
    labels = {}
    for level in levels:
        number, columns = {name: index for index, name in enumerate(level.classes)}, []
        for holder in reading.entity_names if level.entity_type else ("",):
            segments = [
                Segment(number[mark.label], *span)
                for mark, span in zip(reading.annotations, spans, strict=True)
                if mark.level == level.name and mark.entity in ("", holder)
            ]
            columns.append(frame_labels(segments, len(reading), _GAP))
            ends = {segment.stop - 1: segment.label for segment in segments if segment.length > 1}
            shared = sum(ends.get(segment.start, segment.label) != segment.label for segment in segments)
            counts["{} end points are shared by two labels, and went to the later one."] += shared
            counts[_CONFLICTS] += int((columns[-1] == UNKNOWN).sum())
        labels[level.name] = np.stack(columns, axis=1)
    return labels


_CONFLICTS = (
    "{} frames have conflicting labels, and are left unlabelled. "
    "Behaviours that happen at once need a level each (a category, in BORIS)."
)


def _span(reading: Recording, mark: Annotation, step: float, counts: Counter[str]) -> tuple[int, int]:
    """The mark's rows, as in a slice. `step` is the usual one between rows, in the mark's unit."""
    if mark.start is None or mark.end is None:
        return 0, len(reading)
    if mark.end < mark.start:
        raise UserError(f"{mark.place}: it ends at {mark.end:g}, before its start at {mark.start:g}. Swap them.")
    clock = reading.times if mark.seconds else reading.frames
    if clock is None:
        raise UserError(f"{mark.place} is in seconds, and {reading.place} has no frame rate. Give --fps.")
    first, last = clock[0], clock[-1] + step * mark.seconds
    over = max(first - mark.start, mark.end - last)
    outside = mark.start > last + step or mark.end < first - step
    # A tracker that writes no rows until somebody is seen leaves labels before its first frame.
    late = 0 <= mark.start < first <= mark.end <= last
    if outside or (over > max(_OVERRUN * (last - first), _OVERRUN_FRAMES * step) and not late):
        unit, remedy = "frames", "If these are milliseconds or seconds, use start_time and end_time in seconds"
        if mark.seconds:
            unit, remedy = "seconds", "Check --fps, and that these are seconds"
        raise UserError(
            f'{mark.place}: "{mark.label}" covers {unit} {mark.start:.10g} to {mark.end:.10g}, but "{reading.name}" '
            f"has {first:.10g} to {last:.10g}. {remedy}; otherwise correct the row."
        )
    counts["{} labels overrun their recording a little, and were clipped."] += int(over > 0.1 * step)
    # Times are rounded in files, so a frame that is all but on a boundary counts as on it.
    ends = np.array([mark.start, mark.end]) + (-0.05 * step if mark.seconds else np.array([0, 0.5]))
    start, stop = np.searchsorted(clock, ends).tolist()
    counts["{} labels fall between frames, and are not used."] += start == stop
    return start, stop


def _refuse_gaps(level: Level, columns: Sequence[tuple[Recording, np.ndarray]]) -> None:
    """A gap of one frame is only a slip in counting."""
    for reading, column in columns:
        for gap in (run for run in runs(np.where(column == _GAP, 0, UNKNOWN)) if run.length > 1):
            raise UserError(
                f'"{reading.name}" has no label of "{level.name}" from frame {reading.frames[gap.start]} to '
                f"{reading.frames[gap.stop - 1]}. Pass --gaps none if nothing of interest happens in such gaps, or "
                "--gaps unlabelled if they were not looked at."
            )
