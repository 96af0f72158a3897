"""Continuing a raw recording: its past as the model's steps, and generated steps as its own next frames."""

import math
from dataclasses import replace

import numpy as np

from svrnn_jax.data.recording import BODY, Recording, Schema, usual_step
from svrnn_jax.errors import UserError
from svrnn_jax.preprocess.preprocessor import Preprocessor
from svrnn_jax.preprocess.resampling import steps_to_frames


class Continuation:
    """The `frames` frames after the first `observed` of a recording.

    Args:
        given: the entities that go on as recorded. Of the other entities, no later value is used.

    Attributes:
        past: the observed frames, as the model's steps.
        given_steps: the steps that follow, with only the given entities in them.
        steps: how many steps the model has to generate.
    """

    def __init__(
        self,
        preprocessor: Preprocessor,
        schema: Schema,
        original: Recording,
        observed: int,
        frames: int,
        given: tuple[str, ...] = (),
    ) -> None:
        [recording] = preprocessor.conform([original])
        self._preprocessor, self._original, self._recording = preprocessor, original, recording
        self._observed, self._given = observed, given
        pieces = preprocessor.to_steps(recording[:observed], schema)
        self.past = pieces[-1].recording
        if self.past[-1:].is_empty:
            last = recording.frames[observed - 1]
            raise UserError(f"{recording.place}: nobody is seen at frame {last}. Observe up to another frame.")
        rest = preprocessor.to_steps(recording, schema)[len(pieces) - 1].recording[len(self.past) :] if given else None
        self.given_steps = rest.only(*given) if rest else self.past[:1].only()
        ticks, stride = preprocessor.clock.ticks(recording), preprocessor.clock.stride
        piece_start = ticks[observed - len(pieces[-1].steps)]
        self._ticks_since_step = ticks[observed - 1] - piece_start - (len(self.past) - 1) * stride
        self._ticks_ahead = usual_step(ticks) * np.arange(1, 1 + frames)
        self.steps = math.ceil(self._ticks_ahead[-1] / stride) + 1

    def to_frames(self, future: Recording) -> Recording:
        """Turn generated steps into frames that go on from the recording, in its own unit, axes, names and rate."""
        preprocessor, recording, last = self._preprocessor, self._recording, self._observed - 1
        counts = np.arange(1, 1 + len(self._ticks_ahead))
        frames = recording.frames[last] + counts * max(round(usual_step(recording.frames)), 1)
        rows = np.searchsorted(recording.frames, frames).clip(max=len(recording) - 1)
        is_recorded = (recording.frames[rows] == frames)[:, None] & np.isin(recording.entity_names, self._given)
        values = {}
        for (name, recorded), steps in zip(recording.values.items(), _by_type(self.past, future), strict=True):
            if name == BODY:
                points = steps.reshape(-1, preprocessor.axes) @ np.linalg.inv(preprocessor.to_model_axes)
                steps = (points + preprocessor.origin(recording.points)).reshape(steps.shape)
            generated = steps_to_frames(
                preprocessor.clock, recorded[last], self._ticks_since_step, steps, self._ticks_ahead
            )
            values[name] = np.where(is_recorded[..., None], recorded[rows], generated)
        times = None if recording.times is None else recording.times[last] + counts * usual_step(recording.times)
        conformed = replace(recording, frames=frames, times=times, values=values, labels={})
        return preprocessor.restore(conformed, self._original)


def _by_type(past: Recording, future: Recording) -> list[np.ndarray]:
    return [future.values[name].astype(float) for name in past.values]
