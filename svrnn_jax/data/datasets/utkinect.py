"""UTKinect-Action3D's skeletons (Xia, Chen and Aggarwal, CVPR Workshops 2012), as a TFDS builder."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from svrnn_jax.data.datasets import Data, kinect
from svrnn_jax.data.datasets.builder import Example, FileBuilder, sequence
from svrnn_jax.data.datasets.files import REMEDY, Part, Source, as_number, find_part, number_table, size_caveats
from svrnn_jax.data.recording import BACKGROUND, UNKNOWN, Dataset, EntityType, Level, Recording, Schema
from svrnn_jax.data.segments import Segment, frame_labels
from svrnn_jax.errors import UserError

TITLE = "UTKinect-Action3D"
URL = "https://cvrc.ece.utexas.edu/KinectDatasets"
CLASSES = ("walk", "sitDown", "standUp", "pickUp", "carry", "throw", "push", "pull", "waveHands", "clapHands")
RECORDINGS = 20
_SIZE = 3 * len(kinect.SDK_SKELETON.joints)
_NAME = r"s\d\d_e\d\d"
_PARTS = (
    Part("joints.zip", rf"joints_({_NAME})\.txt", "joints/joints_s01_e01.txt", "joints"),
    Part("actionLabel.txt", r"(actionLabel)\.txt", "actionLabel.txt"),
)


class Utkinect(FileBuilder):
    """Untrimmed recordings of one skeleton, in metres, with the frame ranges of ten actions.

    The splits are `even` and `odd`, by subject. Of rows that repeat a frame number, the first is kept.

    Args:
        source: the folder that holds `utkinect/`. What is not there is downloaded.
        url: where to download from.
    """

    VERSION = tfds.core.Version("1.1.0")
    CREDIT = "Xia, Chen and Aggarwal, CVPR Workshops 2012"

    def __init__(self, source: Path | None = None, url: str = URL, **kwargs: Any) -> None:
        joints, labels = (find_part("utkinect", TITLE, part, source, url) for part in _PARTS)
        self._labels = labels["actionLabel"]
        self._ranges = parse_ranges(self._labels)
        for name in sorted(joints.keys() - self._ranges.keys()):
            raise UserError(f"{self._labels.place} has no labels for {name}. {REMEDY}")
        self._names = sorted(joints)
        super().__init__(joints | labels, **kwargs)

    def features(self) -> dict[str, Any]:
        return {"frames": sequence(np.int32), "joints": sequence(np.float32, _SIZE), "ranges": sequence(np.int32, 3)}

    def names(self) -> dict[str, list[str]]:
        splits = {
            split: [name for name in self._names if int(name[1:3]) % 2 == rest]
            for rest, split in enumerate(("even", "odd"))
        }
        if not all(splits.values()):
            raise UserError(f"{self.files[self._names[0]].place} needs odd and even subjects beside it. Add the rest.")
        return splits

    def example(self, name: str) -> Example:
        table = number_table(self.files[name], 1 + _SIZE, largest=100, numbered=True)[1]
        frames, rows = np.unique(table[:, 0].astype(np.int32), return_index=True)
        for line, (_, first, last) in self._ranges[name].items():
            if not ((first <= frames) & (frames <= last)).any():
                raise self._labels.fault(line, f"{name} has no frame from {first} to {last}")
        ranges = np.array(list(self._ranges[name].values()), np.int32).reshape(-1, 3)
        return {"frames": frames, "joints": table[rows, 1:].astype(np.float32), "ranges": ranges}


def parse_ranges(source: Source) -> dict[str, dict[int, tuple[int, int, int]]]:
    """The class, first frame number and last frame number of each action, by recording and by line."""
    classes = [name.lower() for name in CLASSES]
    ranges: dict[str, dict[int, tuple[int, int, int]]] = {}
    for line, cells in source._replace(text=source.text.lower().replace(":", " ")).lines():
        if len(cells) == 1 and re.fullmatch(_NAME, cells[0]):
            if cells[0] in ranges:
                raise source.fault(line, f"{cells[0]} is listed twice")
            own = ranges[cells[0]] = {}
        elif not ranges or len(cells) != 3 or cells[0] not in classes:
            raise source.fault(line, 'expected a recording such as "s01_e01", then actions such as "walk: 252 390"')
        elif cells[1:] != ["nan", "nan"]:
            first, last = map(as_number, cells[1:])
            if not (0 <= first <= last < 2**31 and first.is_integer() and last.is_integer()):
                raise source.fault(line, f"{' '.join(cells[1:])[:40]} is not a first and a last frame number")
            own[line] = (classes.index(cells[0]), int(first), int(last))
    return ranges


def _labels(segments: list[Segment], frames: int, gap: int) -> np.ndarray:
    """A segment that holds all of another gives no labels, because one of its ends must have been mistyped."""
    holders = [
        one for one in segments if any(other != one and 1 < other.length == one.overlap(other) for other in segments)
    ]
    labels = frame_labels([one for one in segments if one not in holders], frames, gap)
    for holder in holders:
        labels[holder.span][labels[holder.span] == gap] = UNKNOWN
    return labels


def load(settings: Data, data_dir: Path | None) -> Dataset:
    folds = Utkinect(data_dir, settings.url or URL).read().values()
    classes = (*CLASSES, BACKGROUND) if settings.background else CLASSES
    recordings, segments = [], {}
    for name, example in sorted(item for fold in folds for item in fold.items()):
        frames, joints = example["frames"], example["joints"][:, None]
        segments[name] = [
            Segment(int(label), int(np.searchsorted(frames, first)), int(np.searchsorted(frames, last, "right")))
            for label, first, last in sorted(example["ranges"], key=lambda row: row[1])
        ]
        labels = _labels(segments[name], len(frames), gap=len(CLASSES) if settings.background else UNKNOWN)
        values = {"person": joints - np.tile(joints[..., :3], _SIZE // 3) if settings.centred else joints}
        recordings.append(
            Recording(name, frames, values, {"person": ("person",)}, {"action": labels[:, None]}, (name[:3],))
        )
    return Dataset(
        TITLE,
        Utkinect.CREDIT,
        Schema((EntityType("person", _SIZE, kinect.SDK_SKELETON),), (Level("action", classes),), fps=15.0),
        recordings,
        [frozenset(fold) for fold in folds],
        tuple(size_caveats(len(recordings), RECORDINGS)),
        segments=segments,
    )
