"""CAD-120's segment features (Koppula, Gupta and Saxena, IJRR 2013), as a TFDS builder.

A time step is one of the published segments. The inputs are joined as in Structural-RNN (Jain, Zamir, Savarese and
Saxena, CVPR 2016): an entity's own features, their change into this segment, and the sums over its pairs.
"""

from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from svrnn_jax.data.datasets import Data
from svrnn_jax.data.datasets.builder import Example, FileBuilder, sequence
from svrnn_jax.data.datasets.files import REMEDY, Part, Source, find_part, size_caveats
from svrnn_jax.data.recording import UNKNOWN, Dataset, EntityType, Level, Recording, Schema
from svrnn_jax.errors import UserError

TITLE = "CAD-120"
URL = "http://pr.cs.cornell.edu/humanactivities/data"
SUBJECTS = (1, 3, 4, 5)
RECORDINGS = 124
OBJECTS = 5
ACTIVITIES = (
    *("arranging_objects", "cleaning_objects", "having_meal", "making_cereal", "microwaving_food"),
    *("picking_objects", "stacking_objects", "taking_food", "taking_medicine", "unstacking_objects"),
)
SUBACTIVITIES = (
    *("reaching", "moving", "pouring", "eating", "drinking"),
    *("opening", "placing", "closing", "null", "cleaning"),
)
AFFORDANCES = (
    *("movable", "stationary", "reachable", "pourable", "pourto", "containable"),
    *("drinkable", "openable", "placeable", "closeable", "cleanable", "cleaner"),
)
# The columns of the person, and of an object.
_PERSON, _PERSON_CHANGE, _WITH_OBJECTS = slice(0, 630), slice(630, 790), slice(790, 1190)
_OBJECT, _OBJECT_CHANGE = slice(0, 180), slice(180, 220)
_AS_FIRST, _AS_SECOND, _WITH_PERSON = slice(220, 420), slice(420, 620), slice(620, 1020)
_FEATURES = Part(
    "features.tar", r"features_binary_svm_format/(\d+_\d+(?:_\d+)?)\.txt", "features_binary_svm_format/0510175411_1.txt"
)


class Cad120(FileBuilder):
    """Binary features of a person and up to five objects in each segment of a video, with three levels of labels.

    There is one split for each subject. Features that a segment lacks are NaN.

    Args:
        source: the folder that holds `cad120/`. What is not there is downloaded.
        url: where to download from.
    """

    VERSION = tfds.core.Version("1.1.0")
    CREDIT = "Koppula, Gupta and Saxena, IJRR 2013"

    def __init__(self, source: Path | None = None, url: str = URL, **kwargs: Any) -> None:
        files = find_part("cad120", TITLE, _FEATURES, source, url)
        self._videos: dict[str, tuple[str, int]] = {}
        for subject in SUBJECTS:
            folder, pattern = f"Subject{subject}_annotations", rf"({'|'.join(ACTIVITIES)})/activityLabel\.txt"
            part = Part(f"{folder}.tar.gz", pattern, "having_meal/activityLabel.txt", folder)
            for activity, file in find_part("cad120", TITLE, part, source, url).items():
                files[f"{folder}/{activity}"] = file
                for line, (video, *_) in file.lines():
                    if f"{video}_1" not in files or video in self._videos:
                        raise file.fault(line, f"video {video[:20]!r} has no features, or is listed twice")
                    self._videos[video] = (f"subject_{subject}", ACTIVITIES.index(activity))
        super().__init__(files, **kwargs)

    def features(self) -> dict[str, Any]:
        return {
            "person": sequence(np.float32, _WITH_OBJECTS.stop),
            "objects": sequence(np.float32, OBJECTS, _WITH_PERSON.stop),
            "activity": tfds.features.ClassLabel(names=ACTIVITIES),
            "subactivity": sequence(np.int32),
            "affordance": sequence(np.int32, OBJECTS),
        }

    def names(self) -> dict[str, list[str]]:
        splits = [f"subject_{subject}" for subject in SUBJECTS]
        return {split: [video for video, (own, _) in self._videos.items() if own == split] for split in splits}

    def example(self, name: str) -> Example:
        steps = len(list(takewhile(lambda step: f"{name}_{step}" in self.files, count(1))))
        example = {
            "person": np.full((steps, _WITH_OBJECTS.stop), np.nan, np.float32),
            "objects": np.full((steps, OBJECTS, _WITH_PERSON.stop), np.nan, np.float32),
            "subactivity": np.full(steps, UNKNOWN, np.int32),
            "affordance": np.full((steps, OBJECTS), UNKNOWN, np.int32),
        }
        needed = [f"{name}_{step}_{step + 1}" for step in range(1, steps)]
        needed += [f"{name}_{steps + 1}"] * (f"{name}_{steps + 2}" in self.files)
        for missing in (key for key in needed if key not in self.files):
            raise UserError(
                f"{missing}.txt is missing beside {self.files[f'{name}_1'].place}. Unpack features.tar again."
            )
        for step in range(steps):
            _read_segment(self.files[f"{name}_{step + 1}"], example, step)
            if step:
                # The change into a segment belongs to that segment. Given to the one before, it would leak the future.
                _read_change(self.files[f"{name}_{step}_{step + 1}"], example, step)
        return example | {"activity": self._videos[name][1]}


class _Rows:
    """A feature file's rows in order. Each is a few labels and object ids, counted from 1, then `index:value` pairs."""

    def __init__(self, source: Source) -> None:
        self._source, self._lines = source, source.lines()
        line, header = next(self._lines, (1, [""]))
        if header[0] not in map(str, range(1, OBJECTS + 1)):
            raise source.fault(line, f"the header must start with the number of objects, from 1 to {OBJECTS}")
        self.objects = int(header[0])

    def take(self, rows: int, limits: tuple[int, ...], columns: slice) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The labels and ids, counted from 0, and the features of the next rows."""
        size = columns.stop - columns.start
        for _ in range(rows):
            line, cells = next(self._lines, (0, []))
            if not cells:
                raise UserError(f"{self._source.place} ends before the rows that its header counts. {REMEDY}")
            try:
                ids = np.array(cells[: len(limits)], int) - 1
                index, value = np.array([cell.split(":") for cell in cells[len(limits) :]], int).T
                if not (((ids >= 0) & (ids < limits)).all() and np.isin(value, (0, 1)).all()):
                    raise ValueError
                if not np.array_equal(index, np.arange(1, size + 1)):
                    raise ValueError
            except (ValueError, OverflowError) as error:
                problem = f"expected {len(limits)} labels and ids, then {size} binary features as index:value"
                raise self._source.fault(line, problem) from error
            yield ids, value


def _read_segment(source: Source, example: Example, step: int) -> None:
    rows, person, objects = _Rows(source), example["person"][step], example["objects"][step]
    number, uses, doings = rows.objects, len(AFFORDANCES), len(SUBACTIVITIES)
    for (use, own), values in rows.take(number, (uses, OBJECTS), _OBJECT):
        example["affordance"][step, own], objects[own, _OBJECT], objects[own, _AS_FIRST.start :] = use, values, 0
    for (doing, _), values in rows.take(1, (doings, 1), _PERSON):
        example["subactivity"][step], person[_PERSON], person[_WITH_OBJECTS] = doing, values, 0
    for (*_, first, second), values in rows.take(number * (number - 1), (uses, uses, OBJECTS, OBJECTS), _AS_FIRST):
        objects[first, _AS_FIRST] += values
        objects[second, _AS_SECOND] += values
    for (*_, own), values in rows.take(number, (uses, doings, OBJECTS), _WITH_PERSON):
        objects[own, _WITH_PERSON] += values
        person[_WITH_OBJECTS] += values


def _read_change(source: Source, example: Example, step: int) -> None:
    rows, uses, doings = _Rows(source), len(AFFORDANCES), len(SUBACTIVITIES)
    for (*_, own), values in rows.take(rows.objects, (uses, uses, OBJECTS), _OBJECT_CHANGE):
        example["objects"][step, own, _OBJECT_CHANGE] = values
    for _, values in rows.take(1, (doings, doings, 1), _PERSON_CHANGE):
        example["person"][step, _PERSON_CHANGE] = values


def load(settings: Data, data_dir: Path | None) -> Dataset:
    folds = Cad120(data_dir, settings.url or URL).read()
    levels = [Level("activity", ACTIVITIES)] if settings.hierarchy else []
    levels.append(Level("subactivity", SUBACTIVITIES, "person", parent="activity" if levels else None))
    levels.append(Level("affordance", AFFORDANCES, "object"))
    recordings = [
        _recording(name, subject, fold[name], levels) for subject, fold in folds.items() for name in sorted(fold)
    ]
    return Dataset(
        TITLE,
        Cad120.CREDIT,
        Schema((EntityType("person", _WITH_OBJECTS.stop), EntityType("object", _WITH_PERSON.stop)), tuple(levels)),
        recordings,
        [frozenset(fold) for fold in folds.values()],
        tuple(size_caveats(len(recordings), RECORDINGS)),
    )


def _recording(name: str, subject: str, example: Example, levels: list[Level]) -> Recording:
    there = example["affordance"] != UNKNOWN
    ids, steps = np.flatnonzero(there.any(axis=0)), len(there)
    labels = {
        "activity": np.full((steps, 1), example["activity"], np.int32),
        "subactivity": example["subactivity"][:, None],
        "affordance": example["affordance"][:, ids],
    }
    return Recording(
        name,
        1 + np.arange(steps),
        {"person": example["person"][:, None], "object": example["objects"][:, ids]},
        {"person": ("person",), "object": tuple(f"object_{own + 1}" for own in ids)},
        {level.name: labels[level.name] for level in levels},
        (subject,),
    )
