"""A recording, the schema that says what its numbers mean, and a data set of recordings."""

import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from msgspec import structs

from svrnn_jax.data.footage import SKELETON, THUMBNAIL, Footage
from svrnn_jax.data.rig import Rig
from svrnn_jax.data.segments import UNKNOWN, Segment
from svrnn_jax.errors import UserError
from svrnn_jax.settings import Settings

BACKGROUND = "none"
"""The class that says that nothing is happening."""
DEFAULT_LEVEL = "action"
BODY, SIGNALS = "body", "signals"
"""The entity types of a recording from a file: its joints, and its plain features. Both have the same entities."""
MIN_CONFIDENCE = 0.2
"""By default, a joint that a tracker is less sure of is missing."""

Up = Literal["x", "y", "z", "-x", "-y", "-z", "none"]
"""The axis that points up. A view from above has none."""
Gaps = Literal["none", "unlabelled"]
"""What the frames between labels are: the class `BACKGROUND`, or not looked at."""


class Skeleton(Settings, frozen=True):
    """The joints behind an entity's values, which run x, y(, z) of the first joint, then of the second, and so on."""

    joints: tuple[str, ...]
    root: int
    bones: tuple[tuple[int, int], ...] = ()
    mirror_pairs: tuple[tuple[int, int], ...] = ()
    dimensions: int = 3
    ground: tuple[int, int] = (0, 2)
    """The two horizontal axes. Turning happens in their plane, and mirroring flips the first."""
    rest: tuple[tuple[float, ...], ...] = ()
    """The usual pose, from which a heading is measured. "posture" features need it."""
    lengths: tuple[float, ...] = ()
    """The usual length of each bone, from which a body's size is measured. They need this too."""


class EntityType(Settings, frozen=True):
    """A kind of entity, with `size` values a frame: joint coordinates if it has a skeleton, else plain features."""

    name: str
    size: int
    skeleton: Skeleton | None = None
    mirror: tuple[tuple[int, int], ...] = ()
    """For plain features that have a mirror image: the column that each one takes its value from, and the sign."""

    @property
    def point_size(self) -> int:
        """The number of values that are seen or missing together: a joint's coordinates, or 1."""
        return self.skeleton.dimensions if self.skeleton else 1


class Level(Settings, frozen=True):
    """A level of labels. It belongs to each entity of one type, or to the whole scene."""

    name: str
    classes: tuple[str, ...]
    entity_type: str | None = None
    parent: str | None = None


class Schema(Settings, frozen=True):
    """What all recordings of a data set share. A parent level comes before its children."""

    types: tuple[EntityType, ...]
    levels: tuple[Level, ...]
    fps: float | None = None

    def __post_init__(self) -> None:
        owners: dict[str, str | None] = {}
        for level in self.levels:
            if level.entity_type not in (None, *(entity_type.name for entity_type in self.types)):
                raise ValueError(f'Level "{level.name}" belongs to "{level.entity_type}", which is not an entity type')
            if level.parent and owners.get(level.parent, "") not in (None, level.entity_type):
                raise ValueError(f'The parent of "{level.name}" must be an earlier level of its type or of the scene')
            owners[level.name] = level.entity_type

    @property
    def parents(self) -> dict[str, str]:
        """The name of each child level's parent."""
        return {level.name: level.parent for level in self.levels if level.parent}

    def check(self, recording: "Recording") -> None:
        """Raise `UserError` if the recording's values or labels do not fit this schema."""
        if not len(recording):
            raise UserError(f'Recording "{recording.name}" has no frames. Leave it out.')
        found = {name: values.shape for name, values in recording.values.items()}
        needed = {
            entity_type.name: (len(recording), len(recording.entities.get(entity_type.name, ())), entity_type.size)
            for entity_type in self.types
        }
        if found != needed:
            raise UserError(
                f'Recording "{recording.name}" has values shaped {found}. '
                f"Give frames × named entities × values: {needed}."
            )
        for level in self.levels:
            labels = recording.labels.get(level.name, np.array(UNKNOWN))
            if ((labels < UNKNOWN) | (labels >= len(level.classes))).any():
                raise UserError(
                    f'Recording "{recording.name}" has labels outside the classes of "{level.name}". '
                    f"Use 0 to {len(level.classes) - 1}, and {UNKNOWN} where there is no label."
                )


PICTURE = EntityType("picture", THUMBNAIL[0] * THUMBNAIL[1])
"""The `values` of a video are thumbnails. They tell copies apart, and the plain baseline reads them."""


class Annotation(NamedTuple):
    """One label as a file gives it, before it is applied to frames."""

    place: str
    """The file and line, for messages."""
    recording: str
    label: str
    start: float | None = None
    end: float | None = None
    """Frame numbers with the end included, or seconds with it excluded. None is the recording's own start or end."""
    seconds: bool = False
    level: str = DEFAULT_LEVEL
    entity: str = ""
    subject: str = ""
    fps: float | None = None
    aliases: tuple[str, ...] = ()
    """Other names to try if `recording` fits none, such as that of the labels file."""
    suggested: bool = False
    """From a file of `svrnn suggest`, which says nothing of the frames around its stretches."""

    @property
    def source(self) -> str:
        """The file, without the line."""
        return re.sub(r', (line \d+|frame -?\d+|tier ".*)$', "", self.place)


@dataclass(frozen=True)
class Recording:
    """One scene over time: poses, sensor values or video, with any labels.

    One that names its `joints` or `columns`, as every file's does, is raw: it has its own units, axes and rate, and a
    model's preprocessor converts it. One without names is taken to be in the model's layout already.
    """

    name: str
    frames: Int[np.ndarray, "time"]
    """The recording's own frame numbers, rising."""
    values: dict[str, Float[np.ndarray, "time entities size"]]
    """By entity type. NaN is a missing value, and an entity with no values is absent from that frame."""
    entities: dict[str, tuple[str, ...]]
    """The entities' names, by type."""
    labels: dict[str, Int[np.ndarray, "time entities"]] = field(default_factory=dict)
    """Class indices or `UNKNOWN`, by level. A level of the scene has one column."""
    subjects: tuple[str, ...] = ()
    """Who was recorded, for splitting."""
    times: Float[np.ndarray, "time"] | None = None
    """In seconds, where they are known."""
    place: str = ""
    """The file, for messages."""
    format: str = ""
    joints: tuple[str, ...] = ()
    """The names of the joints in `values[BODY]`."""
    columns: tuple[str, ...] = ()
    """The names of the plain features in `values[SIGNALS]`."""
    bones: tuple[tuple[int, int], ...] = ()
    up: Up | None = None
    """The vertical axis, if the format fixes it."""
    declared_up: Up | None = None
    """The vertical axis, if the user gave it. It overrides `up` and what the poses show."""
    annotations: tuple[Annotation, ...] = ()
    notes: tuple[str, ...] = ()
    """What the user should know of how it was read."""
    footage: dict[str, Footage] = field(default_factory=dict)
    """For video: the pictures, by modality."""
    skeleton: "Recording | None" = None
    """For video: poses that were recorded with it, at their own frames."""
    skeleton_rows: Int[np.ndarray, "time"] | None = None
    """The row of `skeleton` at each frame."""

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return replace(
            self,
            frames=self.frames[rows],
            times=None if self.times is None else self.times[rows],
            values={name: values[rows] for name, values in self.values.items()},
            labels={name: labels[rows] for name, labels in self.labels.items()},
            footage={name: footage.take(rows) for name, footage in self.footage.items()},
            skeleton_rows=None if self.skeleton_rows is None else self.skeleton_rows[rows],
        )

    @property
    def is_raw(self) -> bool:
        """Whether it names its joints or columns, and so goes through a preprocessor."""
        return bool(self.joints or self.columns)

    @property
    def is_video(self) -> bool:
        """Whether it has pictures."""
        return bool(self.footage)

    @property
    def is_labelled(self) -> bool:
        """Whether any frame has a label."""
        return any((labels != UNKNOWN).any() for labels in self.labels.values())

    @property
    def is_clip(self) -> bool:
        """Whether each of its labels holds from its first frame to its last."""
        return all((labels == labels[0]).all() for labels in self.labels.values())

    @property
    def is_empty(self) -> bool:
        """Whether nobody is seen in any frame."""
        return not any(np.isfinite(values).any() for values in self.values.values())

    @property
    def entity_names(self) -> tuple[str, ...]:
        """The entities of its first type. In a recording from a file, these are all."""
        return next(iter(self.entities.values()))

    @property
    def points(self) -> Float[np.ndarray, "time entities joints axes"]:
        """The positions of the named joints."""
        if not self.joints:
            return np.zeros((len(self), len(self.entity_names), 0, 0))
        return self.values[BODY].reshape(len(self), len(self.entity_names), len(self.joints), -1)

    @property
    def signals(self) -> Float[np.ndarray, "time entities columns"]:
        """The values of the named plain features."""
        return self.values.get(SIGNALS, np.zeros((len(self), len(self.entity_names), 0)))

    @property
    def fps(self) -> float | None:
        """Rows a second, if it has times."""
        return 1 / usual_step(self.times) if self.times is not None and len(self) > 1 else None

    @property
    def fingerprint(self) -> str:
        """A digest that is the same for the file under another name, or with its columns in another order."""
        values = np.sort(next(iter(self.values.values()))[:: math.ceil(len(self) / 256)], axis=None)
        return hashlib.sha256(values.astype(np.float32).tobytes()).hexdigest()[:12]

    @property
    def modalities(self) -> tuple[str, ...]:
        """For video: the kinds of pictures, and `SKELETON` if it has one."""
        return tuple(self.footage) if self.skeleton is None else (*self.footage, SKELETON)

    @property
    def poses(self) -> "Recording":
        """For video with a skeleton: that skeleton at the video's frames, with its name and labels."""
        assert self.skeleton is not None and self.skeleton_rows is not None
        timed = replace(self.skeleton[self.skeleton_rows], frames=self.frames, times=self.times)
        return replace(timed, name=self.name, labels=self.labels, subjects=self.subjects, declared_up=self.declared_up)

    def at_rate(self, fps: float | None) -> Self:
        """Give it times from its frame numbers and `fps`, unless it has its own."""
        return replace(self, times=self.frames / fps) if fps and self.times is None else self

    def holders(self, level: Level) -> tuple[str, ...]:
        """Name the entities that have a label at this level. The scene's name is empty."""
        return self.entities.get(level.entity_type, ()) if level.entity_type else ("",)

    def present(self, level: Level) -> Bool[np.ndarray, "time entities"]:
        """Find the frames in which each of the `holders` is seen."""
        if level.entity_type:
            return np.isfinite(self.values[level.entity_type]).any(axis=-1)
        return np.any([np.isfinite(values).any(axis=(1, 2)) for values in self.values.values()], axis=0)[:, None]

    def only(self, *entities: str) -> Self:
        """Keep the values of these entities, and make every other one absent."""
        known = [entity for names in self.entities.values() for entity in names]
        if unknown := [entity for entity in entities if entity not in known]:
            raise UserError(f'Recording "{self.name}" has no entity "{unknown[0]}". Use one of: {", ".join(known)}.')
        kept = {name: np.isin(names, entities)[:, None] for name, names in self.entities.items()}
        return replace(self, values={name: np.where(kept[name], self.values[name], np.nan) for name in self.values})


@dataclass(frozen=True)
class Dataset:
    """Recordings and their schema: a benchmark's, or those of a user's files."""

    title: str
    credit: str
    schema: Schema
    recordings: Sequence[Recording]
    test_folds: Sequence[frozenset[str]] = ()
    """For a benchmark: the names of the recordings that each published fold tests on."""
    caveats: tuple[str, ...] = ()
    """What a reader of any score on this data has to know."""
    segments: Mapping[str, Sequence[Segment]] = field(default_factory=dict)
    """For untrimmed recordings, by name: the published actions in order. They may overlap."""
    leaders: Mapping[str, str] = field(default_factory=dict)
    """For interactions, by name: the entity that starts it."""
    rig: Rig | None = None
    """For joint angles."""
    confidence: float = MIN_CONFIDENCE
    gaps: Gaps = "unlabelled"
    """These two say how files were read. A model remembers them."""
    slots: dict[str, int] | None = None
    """Room for this many entities of each type. Subsets share it, so that their batches have one shape."""
    is_untrimmed: bool = False
    """Marks a subset of untrimmed recordings, whose stretches may each have one label and so look like clips."""

    @classmethod
    def of(cls, recordings: Sequence[Recording], levels: Sequence[Level]) -> Self:
        """Gather recordings as they were read. Their skeleton is left for a preprocessor to infer."""
        types = tuple(EntityType(name, values.shape[-1]) for name, values in recordings[0].values.items())
        levels = [structs.replace(level, entity_type=level.entity_type and types[0].name) for level in levels]
        return cls("", "", Schema(types, tuple(levels)), recordings)

    def subset(self, recordings: Sequence[Recording]) -> Self:
        """Keep only these recordings, such as the training side of a split."""
        names, slots = {recording.name for recording in recordings}, entity_slots(self.schema, self.recordings)
        segments = {name: actions for name, actions in self.segments.items() if name in names}
        leaders = {name: leader for name, leader in self.leaders.items() if name in names}
        kept = replace(self, recordings=recordings, test_folds=(), segments=segments, leaders=leaders)
        return replace(kept, slots=self.slots or slots, is_untrimmed=not self.are_clips)

    @property
    def are_clips(self) -> bool:
        """Whether every label holds for a whole recording."""
        return not self.is_untrimmed and all(recording.is_clip for recording in self.recordings)


def entity_slots(schema: Schema, recordings: Sequence[Recording]) -> dict[str, int]:
    """Count the most entities of each type in any one recording, and at least one."""
    names = [entity_type.name for entity_type in schema.types]
    return {name: max(1, *(len(recording.entities.get(name, ())) for recording in recordings)) for name in names}


def blend(before: np.ndarray, after: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Interpolate `share` of the way between two frames. Where either lacks a value, the nearer one's counts."""
    between = before * (1 - share) + after * share
    return np.where(np.isnan(between), np.where(share < 0.5, before, after), between)


def usual_step(clock: np.ndarray) -> float:
    """Find the usual gap between frame numbers or times. Dropped frames do not count, and jitter averages out."""
    steps = np.diff(clock)
    if not len(steps):
        return 1.0
    middle = np.sort(steps)[(len(steps) - 1) // 2]
    return float(np.mean(steps[np.abs(steps - middle) < 0.45 * middle]))
