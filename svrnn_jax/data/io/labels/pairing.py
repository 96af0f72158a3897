"""Finding the recording that each annotation belongs to."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from svrnn_jax.data.copies import stem
from svrnn_jax.data.names import join_names
from svrnn_jax.data.recording import Annotation, Recording
from svrnn_jax.errors import UserError


def pair_annotations(
    recordings: Sequence[Recording], annotations: Sequence[Annotation], exists: Callable[[str], bool]
) -> tuple[list[Recording], list[str]]:
    """Give each recording its annotations, and any frame rate and subjects that those state.

    Args:
        recordings: The recordings to label.
        annotations: Each names its recording. A name may leave out folders and suffixes, if it then fits one
            recording or only copies of one.
        exists: Tells whether a name is that of a recording on disk. Annotations of such a recording are skipped if
            it was not given. Any other unknown name is refused as a typing error.

    Returns:
        The recordings, and the names whose annotations were skipped.
    """
    by_name = {recording.name: [index] for index, recording in enumerate(recordings)}
    stems = [stem(recording.name) for recording in recordings]
    by_stem, by_tail = defaultdict(list), defaultdict(list)
    for index, name in enumerate(stems):
        by_stem[name].append(index)
        for tail in _tails(name):
            by_tail[tail].append(index)

    @cache
    def candidates(name: str) -> list[int]:
        # A name may also have more folders than the recording's.
        shortened = (by_stem[tail] for tail in _tails(stem(name)) if tail in by_stem)
        return by_name.get(name) or by_stem.get(stem(name)) or by_tail.get(stem(name)) or next(shortened, [])

    paired: list[list[Annotation]] = [[] for _ in recordings]
    unpaired = []
    for annotation in annotations:
        place, name = annotation.place, annotation.recording
        indices = next(filter(None, map(candidates, (name, *annotation.aliases))), [])
        if len({stems[index] for index in indices}) > 1:
            choices = join_names([recordings[index].name for index in indices])
            raise UserError(f'{place}: "{name}" fits several recordings: {choices}. Give its whole name.')
        if not indices:
            unpaired.append(annotation)
        for index in indices:
            paired[index].append(annotation)
    any_paired = any(paired)
    for annotation in unpaired:
        if not any_paired or not any(map(exists, (annotation.recording, *annotation.aliases))):
            [nearest] = difflib.get_close_matches(stem(annotation.recording), stems, n=1, cutoff=0)
            raise UserError(
                f'{annotation.place}: there is no recording "{join_names([annotation.recording])}". The nearest is '
                f'"{recordings[stems.index(nearest)].name}". Correct the name, add the file, or delete the row.'
            )
    skipped = list(dict.fromkeys(annotation.recording for annotation in unpaired))
    return list(map(_with_annotations, recordings, paired)), skipped


def folder_annotations(recordings: Sequence[Recording]) -> list[Annotation]:
    """Label each whole recording with the name of its first folder, unless that is `unlabelled`."""
    if not any("/" in recording.name[1:] for recording in recordings):
        raise UserError("--labels folders needs a folder for each class, such as DATA/wave/take_1.csv. Give DATA.")
    annotations = []
    for recording in recordings:
        folder, slash, _ = recording.name.partition("/")
        if slash and folder.casefold() not in ("", "unlabelled", "unlabeled"):
            annotations.append(Annotation(recording.place, recording.name, folder))
    return annotations


def _with_annotations(recording: Recording, annotations: list[Annotation]) -> Recording:
    subjects = tuple(dict.fromkeys(annotation.subject for annotation in annotations if annotation.subject))
    fps = next((annotation.fps for annotation in annotations if annotation.fps), None)
    return replace(recording.at_rate(fps), annotations=tuple(annotations), subjects=subjects or recording.subjects)


def _tails(name: str) -> list[str]:
    """List a path without ever more of its folders: `a/b/c`, `b/c` and `c`."""
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
