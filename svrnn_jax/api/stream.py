"""A live model: frames in as they come, with their own clock and names, and beliefs out."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from svrnn_jax.api.predict import ModelOrFolder, as_predictor
from svrnn_jax.data.io.poses.arrays import check_rate
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.predictor import MAX_STEPS_AHEAD
from svrnn_jax.pipelines.streaming import Streaming, make_streaming
from svrnn_jax.preprocess.lines import line_reader
from svrnn_jax.preprocess.online import OnlinePreprocessor


def streaming(model: ModelOrFolder, entities: int | None = None) -> Streaming:
    """Give `init` and `step` as pure functions, with room for `entities` or for as many as in training."""
    return make_streaming(as_predictor(model), entities)


class Stream:
    """Labels a live signal. Call it with each frame, as a dict like a line of `svrnn stream`. It compiles when made.

    Args:
        entities: room for this many at once, in place of as many as in training.
        forecast: also give the mean forecast of this many frames.
        fps: the rate of frames that have no `time`, if it is not that of the training files.
    """

    def __init__(
        self, model: ModelOrFolder, *, entities: int | None = None, forecast: int = 0, fps: float | None = None
    ) -> None:
        predictor = as_predictor(model)
        self._model = live = make_streaming(predictor, entities)
        preprocessor, self._levels = predictor.file_preprocessor, predictor.levels
        self._read = line_reader(preprocessor)
        self._preprocessor = OnlinePreprocessor(preprocessor, live.entities, fps and check_rate(fps, "--fps"))
        steps_per_frame = self._preprocessor.ticks_per_line / preprocessor.clock.stride
        self._forecast_frames, self._forecast_steps = forecast, math.ceil(forecast * steps_per_frame) + 1
        if forecast < 0 or self._forecast_steps > MAX_STEPS_AHEAD:
            raise UserError(f"--forecast is {forecast}. Give 0 to {(MAX_STEPS_AHEAD - 1) / steps_per_frame:.0f}.")
        self._state, self._has_started = live.init(), False
        nobody = np.full((live.entities, len(live.columns)), np.nan, np.float32)
        live.advance(live.vacate(live.advance(self._state, nobody), 0), nobody)
        if forecast:
            live.forecast(self._state, self._forecast_steps)

    def __call__(self, frame: Mapping[str, Any]) -> dict[str, Any]:
        """Take a frame, and answer with the beliefs. A bad frame raises `UserError`, and changes nothing."""
        line = self._read(frame)
        update = self._preprocessor.update(line)
        answer: dict[str, Any] = {} if line.time is None else {"time": line.time}
        if line.frame is not None:
            answer["frame"] = int(line.frame)
        if update.restart and self._has_started:
            self._state, answer["reset"] = self._model.init(), True
        self._has_started = True
        for slot in update.new_slots:
            self._state = self._model.vacate(self._state, slot)
        for values in update.frames:
            self._state = self._model.advance(self._state, values)
        if not update.slots:
            return answer | {"surprise": None, "beliefs": [], "note": "Nobody is seen."}
        answer |= self._beliefs(update.slots)
        return answer | {"forecast": self._forecast(update.slots)} if self._forecast_frames else answer

    def _beliefs(self, slots: Mapping[str, int]) -> dict[str, Any]:
        output, beliefs = self._model.output(self._state), []
        for level in self._levels:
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
        return {"surprise": round(float(output.surprise), 4), "beliefs": beliefs}

    def _forecast(self, slots: Mapping[str, int]) -> list[dict[str, Any]]:
        """Give each frame in the form of a line in, with None for what cannot be forecast."""
        steps, columns = np.asarray(self._model.forecast(self._state, self._forecast_steps)), self._model.columns
        frames = np.ma.masked_invalid(self._preprocessor.restore(steps, self._forecast_frames).round(6)).tolist()
        return [
            {"entities": {name: dict(zip(columns, frame[slot], strict=True)) for name, slot in slots.items()}}
            for frame in frames
        ]


def answers(stream: Stream, lines: Iterable[bytes]) -> Iterator[bytes]:
    """Yield a JSON line for each one that is not blank. That of a bad line has `error`, and the stream carries on."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                answer = stream(json.loads(line))
            except UserError as error:
                answer = {"error": f"Line {number}: {error}"}
            except (ValueError, RecursionError) as error:
                answer = {"error": f"Line {number} is not JSON ({error}). Give one object on each line."}
            yield msgspec.json.encode(answer) + b"\n"
