"""UTKinect-Action3D's skeletons (Xia, Chen and Aggarwal, CVPR Workshops 2012), as a TFDS builder."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from svrnn_jax.data.datasets import Data, kinect
from svrnn_jax.data.datasets.builder import Example, FileBuilder, sequence
from svrnn_jax.data.datasets.files import REMEDY, Part, Source, as_number, find_part, number_table
from svrnn_jax.data.recording import BACKGROUND, UNKNOWN, Dataset, EntityType, Level, Recording, Schema
from svrnn_jax.data.segments import Segment, frame_labels
from svrnn_jax.errors import UserError

URL = "https://cvrc.ece.utexas.edu/KinectDatasets"
CLASSES = ("walk", "sitDown", "standUp", "pickUp", "carry", "throw", "push", "pull", "waveHands", "clapHands")
_SIZE = 3 * len(kinect.SDK_SKELETON.joints)
_NAME = r"s\d\d_e\d\d"
_JOINTS = Part("joints.zip", rf"joints_({_NAME})\.txt", "joints/joints_s01_e01.txt", "joints")
_LABELS = Part("actionLabel.txt", r"(actionLabel)\.txt", "actionLabel.txt")
_FEATURES = {"frames": sequence(np.int32), "joints": sequence(np.float32, _SIZE), "ranges": sequence(np.int32, 3)}


class Utkinect(FileBuilder):
    """Untrimmed recordings of one skeleton, in metres, with the frame ranges of ten actions.

    The splits are `even` and `odd`, by subject. Of rows that repeat a frame number, the first is kept.

    Args:
        source: The folder that holds `utkinect/`. What is not there is downloaded.
        url: Where to download from.
    """

    TITLE = "UTKinect-Action3D"
    CREDIT = "Xia, Chen and Aggarwal, CVPR Workshops 2012"

    def __init__(self, source: Path | None = None, url: str = URL, **kwargs: Any) -> None:
        joints, labels = (find_part("utkinect", self.TITLE, part, source, url) for part in (_JOINTS, _LABELS))
        self._ranges = parse_ranges(labels["actionLabel"])
        if unlabelled := joints.keys() - self._ranges.keys():
            raise UserError(f"{labels['actionLabel'].place} has no labels for {min(unlabelled)}. {REMEDY}")
        odd = [name for name in sorted(joints) if int(name[1:3]) % 2]
        even = [name for name in sorted(joints) if name not in odd]
        if not (even and odd):
            raise UserError(f"{joints[min(joints)].place} needs odd and even subjects beside it. Add the rest.")
        super().__init__(joints | labels, {"even": even, "odd": odd}, _FEATURES, **kwargs)

    def parse_example(self, name: str) -> Example:
        """Parse one recording. Each of its `ranges` is a class, a first frame number and a last one."""
        _, table = number_table(self.files[name], 1 + _SIZE, largest=100, numbered=True)
        frames, rows = np.unique(table[:, 0].astype(np.int32), return_index=True)
        for line, (_, first, last) in self._ranges[name].items():
            if not ((first <= frames) & (frames <= last)).any():
                raise self.files["actionLabel"].fault(line, f"{name} has no frame from {first} to {last}")
        ranges = np.array(list(self._ranges[name].values()), np.int32).reshape(-1, 3)
        return {"frames": frames, "joints": table[rows, 1:].astype(np.float32), "ranges": ranges}


def parse_ranges(source: Source) -> dict[str, dict[int, tuple[int, int, int]]]:
    """Parse `actionLabel.txt` into each action's class, first frame number and last one, by recording and by line."""
    classes = [name.lower() for name in CLASSES]
    ranges: dict[str, dict[int, tuple[int, int, int]]] = {}
    for line, cells in source._replace(text=source.text.lower().replace(":", " ")).lines():
        if len(cells) == 1 and re.fullmatch(_NAME, cells[0]):
            if cells[0] in ranges:
                raise source.fault(line, f"{cells[0]} is listed twice")
            actions = ranges[cells[0]] = {}
        elif not ranges or len(cells) != 3 or cells[0] not in classes:
            raise source.fault(line, 'expected a recording such as "s01_e01", then actions such as "walk: 252 390"')
        elif cells[1:] != ["nan", "nan"]:
            first, last = map(as_number, cells[1:])
            if not (0 <= first <= last < 2**31 and first.is_integer() and last.is_integer()):
                raise source.fault(line, f"{' '.join(cells[1:])[:40]} is not a first and a last frame number")
            actions[line] = (classes.index(cells[0]), int(first), int(last))
    return ranges


def load(settings: Data, data_dir: Path | None) -> Dataset:
    """Load UTKinect from `data_dir/utkinect`. One fold tests on the even subjects, and the other on the odd ones."""
    builder = Utkinect(data_dir, settings.url or URL)
    classes = (*CLASSES, BACKGROUND) if settings.background else CLASSES
    gap = classes.index(BACKGROUND) if settings.background else UNKNOWN
    recordings, segments = [], {}
    for name, example in builder.read().items():
        frames, joints = example["frames"], example["joints"][:, None]
        segments[name] = [
            Segment(int(label), int(np.searchsorted(frames, first)), int(np.searchsorted(frames, last, "right")))
            for label, first, last in sorted(example["ranges"], key=lambda row: row[1])
        ]
        values = {"person": joints - np.tile(joints[..., :3], _SIZE // 3) if settings.centred else joints}
        labels = {"action": _training_labels(segments[name], len(frames), gap)[:, None]}
        recordings.append(Recording(name, frames, values, {"person": ("person",)}, labels, subjects=(name[:3],)))
    schema = Schema((EntityType("person", _SIZE, kinect.SDK_SKELETON),), (Level("action", classes),), fps=15.0)
    return builder.cross_validation(schema, recordings, published=20, segments=segments)


def _training_labels(segments: list[Segment], frames: int, gap: int) -> np.ndarray:
    """Label each frame. A segment that contains another gives no labels, because one of its ends must be mistyped."""

    def contains_another(segment: Segment) -> bool:
        return any(other != segment and 1 < other.length == segment.overlap(other) for other in segments)

    labels = frame_labels([segment for segment in segments if not contains_another(segment)], frames, gap)
    for mistyped in filter(contains_another, segments):
        labels[mistyped.span][labels[mistyped.span] == gap] = UNKNOWN
    return labels
