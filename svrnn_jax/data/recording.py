"""A recording, and the schema that says what its numbers mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

from svrnn_jax.data.rig import Rig
from svrnn_jax.data.segments import UNKNOWN, Segment
from svrnn_jax.errors import UserError
from svrnn_jax.settings import Settings

BACKGROUND = "none"
"""The class that says that nothing is happening."""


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
        """How many values are seen, missed and measured together."""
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
            if level.entity_type not in (None, *(kind.name for kind in self.types)):
                raise ValueError(f'Level "{level.name}" belongs to "{level.entity_type}", which is not an entity type')
            if level.parent and owners.get(level.parent, "") not in (None, level.entity_type):
                raise ValueError(f'The parent of "{level.name}" must be an earlier level of its type or of the scene')
            owners[level.name] = level.entity_type

    @property
    def parents(self) -> dict[str, str]:
        return {level.name: level.parent for level in self.levels if level.parent}

    def check(self, recording: "Recording") -> None:
        """Refuse a recording that does not fit."""
        if not len(recording):
            raise UserError(f'Recording "{recording.name}" has no frames. Leave it out.')
        found = {name: values.shape for name, values in recording.values.items()}
        needed = {
            kind.name: (len(recording), len(recording.entities.get(kind.name, ())), kind.size) for kind in self.types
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


@dataclass(frozen=True)
class Recording:
    """One scene over time."""

    name: str
    frames: Int[np.ndarray, "time"]
    """The recording's own frame numbers."""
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

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def is_labelled(self) -> bool:
        return any((own != UNKNOWN).any() for own in self.labels.values())

    @property
    def is_clip(self) -> bool:
        """Whether each of its labels holds from its first frame to its last."""
        return all((own == own[0]).all() for own in self.labels.values())

    def holders(self, level: Level) -> tuple[str, ...]:
        """The names of the entities that have a label at this level. The scene's name is empty."""
        return self.entities.get(level.entity_type, ()) if level.entity_type else ("",)

    def present(self, level: Level) -> Bool[np.ndarray, "time entities"]:
        """In which frames each of the `holders` is there."""
        if level.entity_type:
            return np.isfinite(self.values[level.entity_type]).any(axis=-1)
        return np.any([np.isfinite(values).any(axis=(1, 2)) for values in self.values.values()], axis=0)[:, None]

    def only(self, *entities: str) -> "Recording":
        """The recording with every other entity absent."""
        known = [entity for names in self.entities.values() for entity in names]
        for unknown in (entity for entity in entities if entity not in known):
            raise UserError(f'Recording "{self.name}" has no entity "{unknown}". Use one of: {", ".join(known)}.')
        kept = {name: np.isin(names, entities)[:, None] for name, names in self.entities.items()}
        return replace(self, values={name: np.where(kept[name], own, np.nan) for name, own in self.values.items()})

    def __getitem__(self, span: slice | np.ndarray) -> Self:
        return replace(
            self,
            frames=self.frames[span],
            times=None if self.times is None else self.times[span],
            values={name: values[span] for name, values in self.values.items()},
            labels={name: labels[span] for name, labels in self.labels.items()},
        )


@dataclass(frozen=True)
class Dataset:
    """Recordings, with the names of those that each fold tests on."""

    title: str
    credit: str
    schema: Schema
    recordings: Sequence[Recording]
    test_folds: Sequence[frozenset[str]]
    caveats: tuple[str, ...] = ()
    """What a reader of any score on this data has to know."""
    segments: Mapping[str, Sequence[Segment]] = field(default_factory=dict)
    """For untrimmed recordings, by name: the published actions in order. They may overlap."""
    leaders: Mapping[str, str] = field(default_factory=dict)
    """For interactions, by name: the entity that starts it."""
    rig: Rig | None = None
    """For joint angles."""


def blend(before: np.ndarray, after: np.ndarray, share: np.ndarray) -> np.ndarray:
    """`share` of the way from one frame to the next. Where either lacks a value, the nearer one's is taken."""
    between = before * (1 - share) + after * share
    return np.where(np.isnan(between), np.where(share < 0.5, before, after), between)


def smooth(recording: Recording, window: int) -> Recording:
    """Average each value with those of the `window - 1` frames before it. Missing values stay missing."""

    def trailing_mean(values: np.ndarray) -> np.ndarray:
        seen = np.isfinite(values)
        clean = np.where(seen, values, 0)
        total, count = clean.copy(), seen.astype(values.dtype)
        for lag in range(1, window):
            total[lag:] += clean[:-lag]
            count[lag:] += seen[:-lag]
        return np.divide(total, count, out=np.full_like(total, np.nan), where=seen)

    return replace(recording, values={name: trailing_mean(values) for name, values in recording.values.items()})
