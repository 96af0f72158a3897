"""The preprocessor for a live signal: what `conform` and `to_steps` do to a file, one line at a time."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from svrnn_jax.data.recording import blend
from svrnn_jax.errors import UserError
from svrnn_jax.preprocess.lines import Line
from svrnn_jax.preprocess.preprocessor import Preprocessor
from svrnn_jax.preprocess.resampling import EARLY, LONG_GAP, steps_to_frames

_UNIT_POSES = 25
"""The unit is decided by this many first poses, and until then by those so far."""


class Update(NamedTuple):
    """What one line means for the model."""

    restart: bool
    """Whether the state starts afresh: at the first line, and after a long gap."""
    new_slots: list[int]
    """The rows that a newcomer took, whose state has to be cleared."""
    frames: list[Float[np.ndarray, "entities columns"]]
    """One for each tick that has passed, in the training files' unit."""
    slots: dict[str, int]
    """The row of each entity that the line has."""


class OnlinePreprocessor:
    """Keeps a stream's clock, unit, origin and the row of each entity.

    Args:
        entities: how many rows a frame has.
        fps: the rate of lines that have no time, if it is not that of the training files.
    """

    def __init__(self, preprocessor: Preprocessor, entities: int, fps: float | None) -> None:
        self._preprocessor, self._clock = preprocessor, preprocessor.clock
        self._coordinates = len(preprocessor.joints) * preprocessor.axes
        self._shape = (entities, self._coordinates + len(preprocessor.columns))
        self._ticks_per_frame = self._clock.fps / fps if fps and self._clock.fps else None
        self._lines, self._timed_by = 0, ""
        self._poses: list[np.ndarray]
        self._restart(0.0)

    @property
    def ticks_per_line(self) -> float:
        """How far apart lines are taken to be when they have neither a time nor a frame number."""
        return self._ticks_per_frame or 1

    def update(self, line: Line) -> Update:
        """Take in a line. A bad one raises `UserError`, and changes nothing."""
        seen = {name: values for name, values in line.entities.items() if not np.isnan(values).all()}
        if len(seen) > self._shape[0]:
            raise UserError(f"It has {len(seen)} entities, and there is room for {self._shape[0]}. Pass --entities.")
        timed_by, now = self._time_of(line)
        if self._timed_by not in ("", timed_by):
            raise UserError(f"It is timed by {timed_by}, and earlier lines by {self._timed_by}. Use one in every line.")
        restart = not self._lines or abs(now - self._start - self._tick) > LONG_GAP * self._clock.stride
        if now - self._start < self._tick and not restart:
            raise UserError("It is earlier than the line before. Send frames in order.")
        poses, power = self._decide_unit(seen, restart)
        if restart:
            self._restart(now)
        self._timed_by, self._lines = timed_by, self._lines + 1
        new_slots, frames = [], []
        if now - self._start > self._tick:
            self._poses, self._unit[: self._coordinates] = poses, 10.0**power
            new_slots = self._assign_slots(list(seen))
            frames = self._resample(now - self._start, self._as_frame(seen))
        return Update(restart, new_slots, frames, {name: self._slots[name] for name in seen if name in self._slots})

    def restore(self, steps: Float[np.ndarray, "steps entities columns"], count: int) -> np.ndarray:
        """Turn forecast steps into the next `count` frames, at the lines' own rate, unit and origin."""
        stride = self._clock.stride
        ticks_since_step = self._tick - (self._ticks_done - 1) // stride * stride
        ticks_ahead = self.ticks_per_line * np.arange(1, 1 + count)
        return steps_to_frames(self._clock, self._last, ticks_since_step, steps, ticks_ahead) * self._unit + self._shift

    def _restart(self, start: float) -> None:
        self._start, self._tick, self._ticks_done = start, -1.0, 0
        self._last = np.full(self._shape, np.nan, np.float32)
        self._unit, self._shift = np.ones(self._shape[1]), np.zeros(self._shape[1])
        self._poses = []
        self._slots: dict[str, int] = {}
        """From the entity that was seen longest ago to the latest."""

    def _time_of(self, line: Line) -> tuple[str, float]:
        """Return what tells the line's time, and that time in ticks."""
        if line.time is not None and self._clock.fps:
            return "time", line.time * self._clock.fps
        if line.frame is not None:
            return "frame", line.frame * (self._ticks_per_frame or 1 / self._clock.frame_step)
        return "their order", self._lines * self.ticks_per_line

    def _decide_unit(self, seen: dict[str, np.ndarray], restart: bool) -> tuple[list[np.ndarray], float]:
        """Return the first poses with these added, and the power of ten that they show."""
        poses = [] if restart else self._poses
        if len(poses) >= _UNIT_POSES:
            return poses, np.log10(self._unit[0])
        bodies = (values[: self._coordinates] for values in seen.values())
        poses = [*poses, *(body.reshape(-1, self._preprocessor.axes) for body in bodies if not np.isnan(body).all())]
        return poses, self._preprocessor.unit_power(np.array(poses), "This line") if poses else 0

    def _assign_slots(self, names: list[str]) -> list[int]:
        """Give each newcomer a free row, or that of the entity unseen for longest, and return those rows."""
        self._slots |= {name: self._slots.pop(name) for name in names if name in self._slots}
        newcomers = [name for name in names if name not in self._slots]
        for name in newcomers:
            is_full = len(self._slots) == self._shape[0]
            self._slots[name] = self._slots.pop(next(iter(self._slots))) if is_full else len(self._slots)
            self._last[self._slots[name]] = np.nan
        return [self._slots[name] for name in newcomers]

    def _as_frame(self, seen: dict[str, np.ndarray]) -> Float[np.ndarray, "entities columns"]:
        if self._poses and not self._shift.any():
            origin = self._preprocessor.origin(self._poses[0])
            self._shift[: self._coordinates] = np.tile(origin, len(self._preprocessor.joints))
        frame = np.full(self._shape, np.nan, np.float32)
        for name, values in seen.items():
            frame[self._slots[name]] = (values - self._shift) / self._unit
        return frame

    def _resample(self, tick: float, frame: np.ndarray) -> list[np.ndarray]:
        """Interpolate a frame for every tick up to this one."""
        frames = []
        for wanted in range(self._ticks_done, int(tick + EARLY) + 1):
            share = min(max((wanted - self._tick) / (tick - self._tick), 0), 1)
            frames.append(frame if share > 0.9999 else blend(self._last, frame, np.array(share, np.float32)))
        self._tick, self._last, self._ticks_done = tick, frame, self._ticks_done + len(frames)
        return frames
