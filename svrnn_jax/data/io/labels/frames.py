"""Turning annotations into a label for each frame.

The `counts` that the private functions share tally what was settled without asking. Each key is a note for the user,
with `{}` for its count.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import structs

from svrnn_jax.data.io.walk import natural
from svrnn_jax.data.limits import MAX_CLASSES
from svrnn_jax.data.names import folded, join_names
from svrnn_jax.data.recording import BACKGROUND, DEFAULT_LEVEL, UNKNOWN, Annotation, Gaps, Level, Recording, usual_step
from svrnn_jax.data.segments import Segment, frame_labels, runs
from svrnn_jax.errors import UserError

_GAP = -2
"""The label of a frame that no annotation covers, until `_fill_gaps` decides what it is."""
_OVERRUN_SHARE, _OVERRUN_FRAMES = 0.05, 15
"""An annotation is clipped if it overruns by no more than this share of its recording, or by this many frames."""
_RESPELT = "{} labels differ from others only in letter case or in how a letter is encoded, and count as the same."
_CONFLICTS = (
    "{} frames have conflicting labels, and are left unlabelled. "
    "Behaviours that happen at once need a level each (a category, in BORIS)."
)


class Labelled(NamedTuple):
    """Holds the recordings with their `labels`, the levels that those have, and notes for the user."""

    recordings: list[Recording]
    levels: list[Level]
    notes: list[str]


def apply_labels(recordings: Sequence[Recording], gaps: Gaps | None, known: Sequence[Level] = ()) -> Labelled:
    """Turn the recordings' annotations into a class index for each frame, at each level.

    Args:
        recordings: Recordings with their `annotations`.
        gaps: What the frames between annotations are. With None a gap is refused, unless the level has the class
            `BACKGROUND`, in which case it stays unlabelled.
        known: A model's levels. Their classes keep their indices, and new classes follow.
    """
    counts: Counter[str] = Counter()
    recordings = _unify_spelling(recordings, known, counts)
    levels = _find_levels(recordings, known)
    labelled = [replace(recording, labels=_label_frames(recording, levels, counts)) for recording in recordings]
    levels = [_fill_gaps(labelled, level, gaps) for level in levels]
    return Labelled(labelled, levels, [note.format(count) for note, count in counts.items() if count])


def nest_levels(levels: Sequence[Level], order: Sequence[str]) -> list[Level]:
    """Make each level that `order` names the parent of the next. The other levels follow, unchanged."""
    remaining = {folded(level.name): level for level in levels}
    chain: list[Level] = []
    for name in order:
        if (level := remaining.pop(folded(name.strip()), None)) is None:
            choices = join_names([choice.name for choice in levels])
            raise UserError(f'--levels: "{name}" is no level, or is there twice. Use {choices}.')
        parent = chain[-1].name if chain else None
        if chain and chain[-1].entity_type and not level.entity_type:
            raise UserError(f'--levels: "{level.name}" belongs to the scene, so it must come before "{parent}".')
        chain.append(structs.replace(level, parent=parent))
    return [*chain, *remaining.values()]


def _unify_spelling(recordings: Sequence[Recording], known: Sequence[Level], counts: Counter[str]) -> list[Recording]:
    """Spell each level, class and entity in one way, and drop the annotations that have no label."""
    annotations = [annotation for annotation in _annotations(recordings) if annotation.label]
    counts["{} rows have no label, and are not used."] = len(_annotations(recordings)) - len(annotations)
    known_classes = {level.name: level.classes for level in known}
    level_names = _spellings(known_classes, [annotation.level for annotation in annotations])
    if len(known) == 1 and {annotation.level for annotation in annotations} == {DEFAULT_LEVEL}:
        level_names[DEFAULT_LEVEL] = known[0].name
    typed = defaultdict(list)
    for annotation in annotations:
        typed[level_names[folded(annotation.level)]].append(annotation.label)
    class_names = {level: _spellings((BACKGROUND, *known_classes.get(level, ())), typed[level]) for level in typed}

    def respelt(recording: Recording) -> Iterable[Annotation]:
        kept = [annotation for annotation in recording.annotations if annotation.label]
        # The labels of a lone individual belong to the scene, whatever they call that individual.
        alone = len(recording.entity_names) == 1 and len({annotation.entity for annotation in kept} - {""}) <= 1
        for annotation in kept:
            level = level_names[folded(annotation.level)]
            label = class_names[level][folded(annotation.label)]
            counts[_RESPELT] += label != annotation.label
            yield annotation._replace(level=level, label=label, entity="" if alone else _entity(recording, annotation))

    return [replace(recording, annotations=tuple(respelt(recording))) for recording in recordings]


def _annotations(recordings: Sequence[Recording]) -> list[Annotation]:
    return [annotation for recording in recordings for annotation in recording.annotations]


def _spellings(preferred: Iterable[str], typed: Iterable[str]) -> dict[str, str]:
    """Map each `folded` name to its spelling in `preferred`, else to its commonest in `typed`."""
    rarest_first = [name for name, _ in reversed(Counter(typed).most_common())]
    return {folded(name): name for name in (*rarest_first, *preferred)}


def _entity(recording: Recording, annotation: Annotation) -> str:
    """Find the recording's spelling of the annotation's entity. The scene's name is ""."""
    fitting = [name for name in ("", *recording.entity_names) if folded(name) == folded(annotation.entity)]
    if not fitting:
        raise UserError(
            f'{annotation.place}: "{recording.name}" has no entity "{annotation.entity}". '
            f"Use one of {join_names(recording.entity_names)}, or leave it empty for the whole scene."
        )
    return annotation.entity if annotation.entity in fitting else fitting[0]


def _find_levels(recordings: Sequence[Recording], known: Sequence[Level]) -> list[Level]:
    """Collect the annotations' levels and classes. A level that names entities belongs to the first entity type."""
    by_level = defaultdict(list)
    for annotation in _annotations(recordings):
        by_level[annotation.level].append(annotation)
    levels = []
    for name, annotations in by_level.items():
        level = next((level for level in known if level.name == name), Level(name, ()))
        new = sorted({annotation.label for annotation in annotations} - set(level.classes), key=natural)
        if len(new) > MAX_CLASSES:
            raise UserError(f'The level "{name}" has {len(new)} classes, and the limit is {MAX_CLASSES}. Merge some.')
        per_entity = level.entity_type or any(annotation.entity for annotation in annotations)
        entity_type = next(iter(recordings[0].values)) if per_entity else None
        levels.append(Level(name, (*level.classes, *new), entity_type, level.parent))
    return levels


def _label_frames(recording: Recording, levels: Sequence[Level], counts: Counter[str]) -> dict[str, np.ndarray]:
    """Make each level's labels, shaped time × entities, with `_GAP` where there is no annotation."""
    frame_step = usual_step(recording.frames)
    time_step = 0.0 if recording.times is None else usual_step(recording.times)
    spans = [
        _span(recording, annotation, time_step if annotation.seconds else frame_step, counts)
        for annotation in recording.annotations
    ]
    labels = {}
    for level in levels:
        class_index = {name: index for index, name in enumerate(level.classes)}
        columns = []
        for entity in recording.entity_names if level.entity_type else ("",):
            segments = [
                Segment(class_index[annotation.label], start, stop)
                for annotation, (start, stop) in zip(recording.annotations, spans, strict=True)
                if annotation.level == level.name and annotation.entity in ("", entity)
            ]
            columns.append(frame_labels(segments, len(recording), _GAP))
            ending_at = {segment.stop - 1: segment.label for segment in segments if segment.length > 1}
            shared = sum(ending_at.get(segment.start, segment.label) != segment.label for segment in segments)
            counts["{} end points are shared by two labels, and went to the later one."] += shared
            counts[_CONFLICTS] += int((columns[-1] == UNKNOWN).sum())
        labels[level.name] = np.stack(columns, axis=1)
    return labels


def _span(recording: Recording, annotation: Annotation, step: float, counts: Counter[str]) -> tuple[int, int]:
    """Find the annotation's rows, as in a slice. `step` is the usual one between rows, in the annotation's unit."""
    place, start, end = annotation.place, annotation.start, annotation.end
    if start is None or end is None:
        return 0, len(recording)
    if end < start:
        raise UserError(f"{place}: it ends at {end:g}, before its start at {start:g}. Swap them.")
    if not annotation.seconds:
        clock, last = recording.frames, float(recording.frames[-1])
        bounds = [start, end + 0.5]
        unit, remedy = "frames", "If these are milliseconds or seconds, use start_time and end_time in seconds"
    elif recording.times is not None:
        clock, last = recording.times, recording.times[-1] + step
        # Times are rounded in files, so a frame that is all but on a boundary counts as on it.
        bounds = [start - 0.05 * step, end - 0.05 * step]
        unit, remedy = "seconds", "Check --fps, and that these are seconds"
    else:
        raise UserError(f"{place} is in seconds, and {recording.place} has no frame rate. Give --fps.")
    first = clock[0]
    overrun = max(first - start, end - last)
    is_outside = start > last + step or end < first - step
    # A tracker that writes no rows until somebody is seen leaves labels before its first frame.
    starts_early = 0 <= start < first <= end <= last
    if is_outside or (overrun > max(_OVERRUN_SHARE * (last - first), _OVERRUN_FRAMES * step) and not starts_early):
        raise UserError(
            f'{place}: "{annotation.label}" covers {unit} {start:.10g} to {end:.10g}, but "{recording.name}" '
            f"has {first:.10g} to {last:.10g}. {remedy}; otherwise correct the row."
        )
    start_row, stop_row = np.searchsorted(clock, bounds).tolist()
    counts["{} labels overrun their recording a little, and were clipped."] += int(overrun > 0.1 * step)
    counts["{} labels fall between frames, and are not used."] += start_row == stop_row
    return start_row, stop_row


def _fill_gaps(recordings: Sequence[Recording], level: Level, gaps: Gaps | None) -> Level:
    """Replace every `_GAP` of this level in place, and return the level, with `BACKGROUND` if it gained that.

    A recording, or an individual, that has only suggestions or no labels was not looked at, and stays unlabelled.
    """
    at_level = [annotation for annotation in _annotations(recordings) if annotation.level == level.name]
    annotated = {annotation.entity for annotation in at_level if not annotation.suggested}
    for recording in recordings:
        looked_at = not all(annotation.suggested for annotation in recording.annotations)
        entities = recording.entity_names if level.entity_type else ("",)
        for entity, labels in zip(entities, recording.labels[level.name].T, strict=True):
            in_gap = labels == _GAP
            labels[in_gap] = UNKNOWN
            if not (looked_at and annotated & {"", entity} and in_gap.any()):
                continue
            if gaps == "none":
                level = structs.replace(level, classes=tuple(dict.fromkeys((*level.classes, BACKGROUND))))
                labels[in_gap] = level.classes.index(BACKGROUND)
            elif gaps is None and BACKGROUND not in level.classes:
                _refuse_gaps(recording, level, in_gap)
    return level


def _refuse_gaps(recording: Recording, level: Level, in_gap: np.ndarray) -> None:
    """Refuse any gap of two frames or more. A gap of one frame is only a slip in counting."""
    if long_gaps := [recording.frames[run.span] for run in runs(np.where(in_gap, 0, UNKNOWN)) if run.length > 1]:
        raise UserError(
            f'"{recording.name}" has no label of "{level.name}" from frame {long_gaps[0][0]} to {long_gaps[0][-1]}. '
            "Pass --gaps none if nothing of interest happens in such gaps, or "
            "--gaps unlabelled if they were not looked at."
        )
