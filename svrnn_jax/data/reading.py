"""A recording as its file has it: in its own joints, units and rate."""

import hashlib
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from svrnn_jax.data.anatomy import Up
from svrnn_jax.data.recording import Recording

BODY, SIGNALS = "body", "signals"
"""The entity types of a reading: its joints, and its plain features. Both have the same entities."""
DEFAULT_LEVEL = "action"


class Mark(NamedTuple):
    """One label as a file gives it."""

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
        return re.sub(r', (line \d+|frame -?\d+|tier ".*)$', "", self.place)


@dataclass(frozen=True)
class Reading(Recording):
    """Every reader gives one. Its frame numbers rise, and its values are NaN wherever they cannot be trusted."""

    place: str = ""
    """The file, for messages."""
    format: str = ""
    joints: tuple[str, ...] = ()
    bones: tuple[tuple[int, int], ...] = ()
    up: Up | None = None
    """The vertical axis, if the format fixes it."""
    columns: tuple[str, ...] = ()
    """The names of the plain features."""
    marks: tuple[Mark, ...] = ()
    """From the file's own `label` column."""
    notes: tuple[str, ...] = ()
    conversion: np.ndarray | None = None
    """What its points have been multiplied by to fit a model, if anything."""

    @property
    def names(self) -> tuple[str, ...]:
        """Of the entities."""
        return next(iter(self.entities.values()))

    @property
    def points(self) -> Float[np.ndarray, "time entities joints axes"]:
        if not self.joints:
            return np.zeros((len(self), len(self.names), 0, 0))
        return self.values[BODY].reshape(len(self), len(self.names), len(self.joints), -1)

    @property
    def signals(self) -> Float[np.ndarray, "time entities columns"]:
        return self.values.get(SIGNALS, np.zeros((len(self), len(self.names), 0)))

    @property
    def fps(self) -> float | None:
        """Rows a second."""
        return 1 / usual_step(self.times) if self.times is not None and len(self) > 1 else None

    def at_rate(self, fps: float | None) -> "Reading":
        """With times from its frame numbers, unless it has its own."""
        return replace(self, times=self.frames / fps) if fps and self.times is None else self

    @property
    def fingerprint(self) -> str:
        """The same for a file under another name, or with its columns in another order."""
        values = np.sort(next(iter(self.values.values()))[:: -(-len(self) // 256)], axis=None)
        return hashlib.sha256(values.astype(np.float32).tobytes()).hexdigest()[:12]


def usual_step(clock: np.ndarray) -> float:
    """Between neighbouring frames. Dropped frames do not count, and rounding and jitter average out."""
    steps = np.diff(clock)
    middle = np.sort(steps)[(len(steps) - 1) // 2] if len(steps) else 1
    return float(np.mean(steps[np.abs(steps - middle) < 0.45 * middle])) if len(steps) else 1.0
