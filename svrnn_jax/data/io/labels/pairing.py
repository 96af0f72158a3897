"""Which recording each label belongs to."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from svrnn_jax.data.copies import stem
from svrnn_jax.data.names import listed
from svrnn_jax.data.recording import Annotation, Recording
from svrnn_jax.errors import UserError

_NO_CLASS = ("unlabelled", "unlabeled")


def pair(
    readings: Sequence[Recording], marks: Sequence[Annotation], exists: Callable[[str], bool]
) -> tuple[list[Recording], list[str]]:
    """The readings with their marks, and the rate and subjects that those give.

    A name may leave out folders and suffixes if it then fits one recording, or only copies of one. The marks of a
    recording that `exists` but was not given are passed over, and its name is returned.
    """
    exact = {reading.name: index for index, reading in enumerate(readings)}
    stems = [stem(reading.name) for reading in readings]
    whole, by_end = defaultdict(list), defaultdict(list)
    for index, own in enumerate(stems):
        whole[own].append(index)
        for end in _ends(own):
            by_end[end].append(index)

    @cache
    def fitting(name: str) -> list[int]:
        if name in exact:
            return [exact[name]]
        # A name may also have more folders than the recording's.
        longer = (whole[end] for end in _ends(stem(name)) if end in whole)
        return whole.get(stem(name)) or by_end.get(stem(name)) or next(longer, [])

    paired: list[list[Annotation]] = [[] for _ in readings]
    strays = []
    for mark in marks:
        found = next(filter(None, map(fitting, (mark.recording, *mark.aliases))), [])
        if len({stems[index] for index in found}) > 1:
            choices = listed([readings[index].name for index in found])
            raise UserError(
                f'{mark.place}: "{mark.recording}" fits several recordings: {choices}. Give its whole name.'
            )
        strays += [mark] * (not found)
        for index in found:
            paired[index].append(mark)
    left_out = list(dict.fromkeys(mark.recording for mark in strays))
    strays = [mark for mark in strays if not (any(paired) and any(map(exists, (mark.recording, *mark.aliases))))]
    if strays:
        [nearest] = difflib.get_close_matches(stem(strays[0].recording), stems, 1, 0)
        raise UserError(
            f'{strays[0].place}: there is no recording "{listed([strays[0].recording])}". The nearest is '
            f'"{readings[stems.index(nearest)].name}". Correct the name, add the file, or delete the row.'
        )
    return [_with_marks(reading, own) for reading, own in zip(readings, paired, strict=True)], left_out


def folder_annotations(readings: Sequence[Recording]) -> list[Annotation]:
    """Each recording's first folder is its label."""
    folders = [reading.name.rpartition("/")[0] for reading in readings]
    if not any(folders):
        raise UserError("--labels folders needs a folder for each class, such as DATA/wave/take_1.csv. Give DATA.")
    return [
        Annotation(reading.place, reading.name, label)
        for reading, folder in zip(readings, folders, strict=True)
        if (label := folder.partition("/")[0]) and label.casefold() not in _NO_CLASS
    ]


def _with_marks(reading: Recording, marks: list[Annotation]) -> Recording:
    subjects = tuple(dict.fromkeys(mark.subject for mark in marks if mark.subject)) or reading.subjects
    fps = next((mark.fps for mark in marks if mark.fps), None)
    return replace(reading.at_rate(fps), annotations=tuple(marks), subjects=subjects)


def _ends(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
