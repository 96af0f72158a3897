"""CAD-120's segment features (Koppula, Gupta and Saxena, IJRR 2013), as a TFDS builder.

A time step is one of the published segments. The inputs are joined as in Structural-RNN (Jain, Zamir, Savarese and
Saxena, CVPR 2016): an entity's own features, their change into this segment, and the sums over its pairs.
"""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from svrnn_jax.data.datasets import Data
from svrnn_jax.data.datasets.builder import Example, FileBuilder, sequence
from svrnn_jax.data.datasets.files import REMEDY, Part, Source, find_part
from svrnn_jax.data.recording import UNKNOWN, Dataset, EntityType, Level, Recording, Schema
from svrnn_jax.errors import UserError

URL = "http://pr.cs.cornell.edu/humanactivities/data"
SUBJECTS = (1, 3, 4, 5)
OBJECTS = 5
"""The most objects in one video."""
ACTIVITIES = (
    "arranging_objects", "cleaning_objects", "having_meal", "making_cereal", "microwaving_food",
    "picking_objects", "stacking_objects", "taking_food", "taking_medicine", "unstacking_objects",
)  # fmt: skip
SUBACTIVITIES = (
    "reaching", "moving", "pouring", "eating", "drinking", "opening", "placing", "closing", "null", "cleaning",
)  # fmt: skip
AFFORDANCES = (
    "movable", "stationary", "reachable", "pourable", "pourto", "containable",
    "drinkable", "openable", "placeable", "closeable", "cleanable", "cleaner",
)  # fmt: skip

_PERSON_SIZE, _OBJECT_SIZE = 1190, 1020
_PERSON, _PERSON_CHANGE, _WITH_OBJECTS = slice(0, 630), slice(630, 790), slice(790, _PERSON_SIZE)
"""The person's columns: its own features, their change, and the sum over its pairs with objects."""
_OBJECT, _OBJECT_CHANGE = slice(0, 180), slice(180, 220)
"""An object's first columns: its own features, and their change."""
_AS_FIRST, _AS_SECOND, _WITH_PERSON = slice(220, 420), slice(420, 620), slice(620, _OBJECT_SIZE)
"""Its other columns: the sums over pairs of objects in which it is first or second, and its pair with the person."""


class Cad120(FileBuilder):
    """Binary features of a person and up to five objects in each segment of a video, with three levels of labels.

    There is one split for each subject. Features that a segment lacks are NaN.

    Args:
        source: The folder that holds `cad120/`. What is not there is downloaded.
        url: Where to download from.
    """

    TITLE = "CAD-120"
    CREDIT = "Koppula, Gupta and Saxena, IJRR 2013"

    def __init__(self, source: Path | None = None, url: str = URL, **kwargs: Any) -> None:
        folder = "features_binary_svm_format"
        part = Part("features.tar", rf"{folder}/(\d+_\d+(?:_\d+)?)\.txt", f"{folder}/0510175411_1.txt")
        files = find_part("cad120", self.TITLE, part, source, url)
        splits: dict[str, list[str]] = {f"subject_{subject}": [] for subject in SUBJECTS}
        self._activities: dict[str, int] = {}
        pattern = rf"({'|'.join(ACTIVITIES)})/activityLabel\.txt"
        for subject in SUBJECTS:
            folder = f"Subject{subject}_annotations"
            part = Part(f"{folder}.tar.gz", pattern, "having_meal/activityLabel.txt", folder)
            for activity, file in find_part("cad120", self.TITLE, part, source, url).items():
                files[f"{folder}/{activity}"] = file
                for line, (video, *_) in file.lines():
                    if f"{video}_1" not in files or video in self._activities:
                        raise file.fault(line, f"video {video[:20]!r} has no features, or is listed twice")
                    splits[f"subject_{subject}"].append(video)
                    self._activities[video] = ACTIVITIES.index(activity)
        features = {
            "person": sequence(np.float32, _PERSON_SIZE),
            "objects": sequence(np.float32, OBJECTS, _OBJECT_SIZE),
            "activity": tfds.features.ClassLabel(names=ACTIVITIES),
            "subactivity": sequence(np.int32),
            "affordance": sequence(np.int32, OBJECTS),
        }
        super().__init__(files, splits, features, **kwargs)

    def parse_example(self, name: str) -> Example:
        """Parse one video. Segment k is in `<name>_<k>.txt`, and the change from it in `<name>_<k>_<k + 1>.txt`."""
        steps = next(step for step in count() if f"{name}_{step + 1}" not in self.files)
        needed = [f"{name}_{step}_{step + 1}" for step in range(1, steps)]
        if f"{name}_{steps + 2}" in self.files:
            needed.append(f"{name}_{steps + 1}")
        if missing := [key for key in needed if key not in self.files]:
            beside = self.files[f"{name}_1"].place
            raise UserError(f"{missing[0]}.txt is missing beside {beside}. Unpack features.tar again.")
        example = {
            "person": np.full((steps, _PERSON_SIZE), np.nan, np.float32),
            "objects": np.full((steps, OBJECTS, _OBJECT_SIZE), np.nan, np.float32),
            "subactivity": np.full(steps, UNKNOWN, np.int32),
            "affordance": np.full((steps, OBJECTS), UNKNOWN, np.int32),
        }
        for step in range(steps):
            _read_segment(_FeatureFile(self.files[f"{name}_{step + 1}"]), example, step)
            if step:
                # The change into a segment belongs to that segment. Given to the one before, it would leak the future.
                _read_change(_FeatureFile(self.files[f"{name}_{step}_{step + 1}"]), example, step)
        return example | {"activity": self._activities[name]}


class _FeatureFile:
    """A feature file, read in order. A row is a few labels and ids, counted from 1, and then `index:value` pairs."""

    def __init__(self, source: Source) -> None:
        self._source, self._lines = source, source.lines()
        line, header = next(self._lines, (1, [""]))
        if header[0] not in map(str, range(1, OBJECTS + 1)):
            raise source.fault(line, f"the header must start with the number of objects, from 1 to {OBJECTS}")
        self.objects = int(header[0])

    def take(self, rows: int, limits: tuple[int, ...], columns: slice) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Read the next rows, and give each one's labels and ids, counted from 0, and its features.

        Args:
            rows: The number of rows.
            limits: The number of values that each label or id can take.
            columns: The columns that the features are for, which gives their number.
        """
        size = columns.stop - columns.start
        for _ in range(rows):
            line, cells = next(self._lines, (0, []))
            if not cells:
                raise UserError(f"{self._source.place} ends before the rows that its header counts. {REMEDY}")
            try:
                ids = np.array(cells[: len(limits)], int) - 1
                indices, values = np.array([cell.split(":") for cell in cells[len(limits) :]], int).T
                in_range = ((ids >= 0) & (ids < limits)).all() and np.isin(values, (0, 1)).all()
                if not (in_range and np.array_equal(indices, np.arange(1, size + 1))):
                    raise ValueError
            except (ValueError, OverflowError) as error:
                problem = f"expected {len(limits)} labels and ids, then {size} binary features as index:value"
                raise self._source.fault(line, problem) from error
            yield ids, values


def _read_segment(file: _FeatureFile, example: Example, step: int) -> None:
    """Fill in one step from the rows of the objects, the person, the pairs of objects and the person-object pairs."""
    person, objects = example["person"][step], example["objects"][step]
    affordances, subactivities = len(AFFORDANCES), len(SUBACTIVITIES)
    for (affordance, index), values in file.take(file.objects, (affordances, OBJECTS), _OBJECT):
        example["affordance"][step, index] = affordance
        objects[index, _OBJECT], objects[index, _AS_FIRST.start :] = values, 0
    [((subactivity, _), values)] = file.take(1, (subactivities, 1), _PERSON)
    example["subactivity"][step] = subactivity
    person[_PERSON], person[_WITH_OBJECTS] = values, 0
    pairs = file.objects * (file.objects - 1)
    for (*_, first, second), values in file.take(pairs, (affordances, affordances, OBJECTS, OBJECTS), _AS_FIRST):
        objects[first, _AS_FIRST] += values
        objects[second, _AS_SECOND] += values
    for (*_, index), values in file.take(file.objects, (affordances, subactivities, OBJECTS), _WITH_PERSON):
        objects[index, _WITH_PERSON] += values
        person[_WITH_OBJECTS] += values


def _read_change(file: _FeatureFile, example: Example, step: int) -> None:
    """Fill in the change into one step, from the rows of each object and the person."""
    for (*_, index), values in file.take(file.objects, (len(AFFORDANCES), len(AFFORDANCES), OBJECTS), _OBJECT_CHANGE):
        example["objects"][step, index, _OBJECT_CHANGE] = values
    for _, values in file.take(1, (len(SUBACTIVITIES), len(SUBACTIVITIES), 1), _PERSON_CHANGE):
        example["person"][step, _PERSON_CHANGE] = values


def load(settings: Data, data_dir: Path | None) -> Dataset:
    """Load CAD-120 from `data_dir/cad120`, with one fold for each subject."""
    builder = Cad120(data_dir, settings.url or URL)
    levels = [Level("activity", ACTIVITIES)] if settings.hierarchy else []
    levels.append(Level("subactivity", SUBACTIVITIES, "person", parent="activity" if settings.hierarchy else None))
    levels.append(Level("affordance", AFFORDANCES, "object"))
    examples, recordings = builder.read(), []
    for subject, names in builder.splits.items():
        recordings += [_recording(name, subject, examples[name], levels) for name in sorted(names)]
    types = (EntityType("person", _PERSON_SIZE), EntityType("object", _OBJECT_SIZE))
    return builder.cross_validation(Schema(types, tuple(levels)), recordings, published=124)


def _recording(name: str, subject: str, example: Example, levels: list[Level]) -> Recording:
    steps = len(example["person"])
    objects = np.flatnonzero((example["affordance"] != UNKNOWN).any(axis=0))
    values = {"person": example["person"][:, None], "object": example["objects"][:, objects]}
    entities = {"person": ("person",), "object": tuple(f"object_{index + 1}" for index in objects)}
    all_labels = {
        "activity": np.full((steps, 1), example["activity"], np.int32),
        "subactivity": example["subactivity"][:, None],
        "affordance": example["affordance"][:, objects],
    }
    labels = {level.name: all_labels[level.name] for level in levels}
    return Recording(name, 1 + np.arange(steps), values, entities, labels, subjects=(subject,))
