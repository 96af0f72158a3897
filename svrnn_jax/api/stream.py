"""A live model: frames in as they come, with their own clock and names, and beliefs out."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from svrnn_jax.api.predict import as_predictor
from svrnn_jax.data.io.poses.arrays import check_rate
from svrnn_jax.data.recording import blend
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.live import Streaming, make_streaming, of_poses
from svrnn_jax.pipelines.saved import AnyModel
from svrnn_jax.pipelines.timelines import MOST_STEPS_AHEAD
from svrnn_jax.preprocess.lines import Line, line_reader
from svrnn_jax.preprocess.preprocessor import origin, unit_power
from svrnn_jax.preprocess.resampling import EARLY, LONG_GAP, between_steps


def streaming(model: AnyModel | str | Path, entities: int | None = None) -> Streaming:
    """`init` and `step` as pure functions, with room for `entities` or for as many as in training."""
    return make_streaming(of_poses(as_predictor(model), "stream"), entities)


class Stream:
    """Call it with each frame, as a dict like a line of `svrnn stream`. It is compiled when it is made.

    Args:
        forecast: also give the mean forecast of this many frames.
        fps: the rate of frames that have no `time`, if it is not that of the training files.
    """

    def __init__(
        self, model: AnyModel | str | Path, *, entities: int | None = None, forecast: int = 0, fps: float | None = None
    ) -> None:
        self._predictor = predictor = of_poses(as_predictor(model), "stream")
        self._intake, self._live = predictor.expects, make_streaming(predictor, entities)
        self._clock, self._fps = self._intake.clock, fps and check_rate(fps, "--fps")
        self._axes = predictor.model.spec.schema.types[0].point_size
        self._width = len(self._intake.joints) * self._axes
        self._read = line_reader(self._intake, self._axes)
        spacing = self._clock.fps / fps if fps and self._clock.fps else 1
        self._ahead = spacing * (1 + np.arange(max(min(forecast, 10**6), 0)))
        self._steps = math.ceil(spacing * forecast / self._clock.stride) + 1
        if forecast < 0 or self._steps > MOST_STEPS_AHEAD:
            raise UserError(
                f"--forecast is {forecast}. Give 0 to {(MOST_STEPS_AHEAD - 1) * self._clock.stride / spacing:.0f}."
            )
        self._lines, self._kind = 0, ""
        self._slots: dict[str, int] = {}
        """From the one seen longest ago to the latest."""
        self._reset(0.0)
        self._live.advance(self._live.vacate(self._live.advance(self._state, self._last), 0), self._last)
        if forecast:
            self._live.forecast(self._state, self._steps)

    def __call__(self, frame: Mapping[str, Any]) -> dict[str, Any]:
        """A bad frame raises `UserError`, and changes nothing."""
        line = self._read(frame)
        seen = {name: values for name, values in line.entities.items() if not np.isnan(values).all()}
        if len(seen) > self._live.entities:
            raise UserError(
                f"It has {len(seen)} entities, and there is room for {self._live.entities}. Pass --entities."
            )
        kind, now = self._now(line)
        if self._kind not in ("", kind):
            raise UserError(f"It is timed by {kind}, and earlier lines by {self._kind}. Give the same in every line.")
        tick = now - self._start
        restart = not self._kind or abs(tick - self._tick) > LONG_GAP * self._clock.stride
        if tick < self._tick and not restart:
            raise UserError("It is earlier than the line before. Send frames in order.")
        answer: dict[str, Any] = {} if line.time is None else {"time": line.time}
        answer |= {} if line.frame is None else {"frame": int(line.frame)}
        if restart:
            answer |= {"reset": True} if self._kind else {}
            self._reset(now)
        self._kind, self._lines = kind, self._lines + 1
        if restart or tick > self._tick:
            self._advance(now - self._start, self._placed(seen))
        return answer | self._beliefs(seen)

    def _now(self, line: Line) -> tuple[str, float]:
        """What tells the time, and that time in ticks."""
        clock, number = self._clock, self._lines if line.frame is None else line.frame
        if line.time is not None and clock.fps:
            return "time", line.time * clock.fps
        spacing = (
            clock.fps / self._fps if self._fps and clock.fps else 1 if line.frame is None else 1 / clock.frame_step
        )
        return "their order" if line.frame is None else "frame", number * spacing

    def _reset(self, start: float) -> None:
        self._state, self._start, self._tick, self._taken = self._live.init(), start, -1.0, 0
        self._last = np.full((self._live.entities, len(self._live.columns)), np.nan, np.float32)
        self._shift: np.ndarray | None = None
        self._unit = np.ones(len(self._live.columns))
        self._slots.clear()

    def _placed(self, seen: dict[str, np.ndarray]) -> np.ndarray:
        """In slots, in the training files' unit, and near the origin."""
        frame = np.full_like(self._last, np.nan)
        self._slots |= {name: self._slots.pop(name) for name in seen if name in self._slots}
        for name, values in seen.items():
            if name not in self._slots:
                full = len(self._slots) == len(frame)
                self._slots[name] = slot = self._slots.pop(next(iter(self._slots))) if full else len(self._slots)
                self._state, self._last[slot] = self._live.vacate(self._state, slot), np.nan
            if self._shift is None and not np.isnan(values[: self._width]).all():
                points = values[: self._width].reshape(-1, self._axes)
                self._unit[: self._width] = 10.0 ** unit_power(self._intake, points[None], "The first body")
                self._shift = np.pad(np.tile(origin(self._intake, points), len(points)), (0, len(values) - self._width))
            frame[self._slots[name]] = (values - (0 if self._shift is None else self._shift)) / self._unit
        return frame

    def _advance(self, tick: float, frame: np.ndarray) -> None:
        """Through every tick up to this frame, as `data/clock.py` does for a whole recording."""
        for wanted in range(self._taken, int(tick + EARLY) + 1):
            share = min(max((wanted - self._tick) / (tick - self._tick), 0), 1)
            values = frame if share > 0.9999 else blend(self._last, frame, np.array(share, np.float32))
            self._state, self._taken = self._live.advance(self._state, values), wanted + 1
        self._tick, self._last = tick, frame

    def _beliefs(self, seen: Mapping[str, np.ndarray]) -> dict[str, Any]:
        if not seen:
            return {"surprise": None, "beliefs": [], "note": "Nobody is seen."}
        beliefs, slots = [], {name: self._slots[name] for name in seen if name in self._slots}
        output = self._live.output(self._state)
        for level in self._predictor.levels:
            (known, current, following, steady), classes = output.beliefs[level.name], level.classes
            beliefs += [
                {
                    "entity": name,
                    "level": level.name,
                    "label": classes[current[slot].argmax()],
                    "steady_label": classes[steady[slot]],
                    "next_label": classes[following[slot].argmax()],
                    "probabilities": dict(zip(classes, current[slot].astype(float).round(6).tolist(), strict=True)),
                }
                for name, slot in (slots.items() if level.entity_type else [("", 0)])
                if known[slot]
            ]
        answer = {"surprise": round(float(output.surprise), 4), "beliefs": beliefs}
        return answer | {"forecast": self._forecast(slots)} if len(self._ahead) else answer

    def _forecast(self, slots: Mapping[str, int]) -> list[dict[str, Any]]:
        """Each frame as a line in, with null for what cannot be forecast."""
        steps, stride = np.asarray(self._live.forecast(self._state, self._steps)), self._clock.stride
        lag = self._tick - (self._taken - 1) // stride * stride
        frames = between_steps(self._clock, self._last, lag, steps, self._ahead) * self._unit
        frames = (frames + (0 if self._shift is None else self._shift)).round(6)
        rows = np.ma.masked_invalid(frames).tolist()
        return [
            {"entities": {name: dict(zip(self._live.columns, row[slot], strict=True)) for name, slot in slots.items()}}
            for row in rows
        ]


def answers(stream: Stream, lines: Iterable[bytes]) -> Iterator[bytes]:
    """A JSON line for each one that is not blank. That of a bad line has `error`, and the stream carries on."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                answer = stream(json.loads(line))
            except UserError as error:
                answer = {"error": f"Line {number}: {error}"}
            except (ValueError, RecursionError) as error:
                answer = {"error": f"Line {number} is not JSON ({error}). Give one object on each line."}
            yield msgspec.json.encode(answer) + b"\n"
