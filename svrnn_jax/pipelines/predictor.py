"""`Predictor`: what every estimator returns, and what every task and evaluator is given."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from svrnn_jax.data.memmap import Spiller
from svrnn_jax.data.recording import Level, Recording, Schema
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.calibration import Calibration, tempered
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.pipelines.timelines import Predictions, Timeline, at_own_frames, decode
from svrnn_jax.preprocess.continuation import Continuation
from svrnn_jax.preprocess.preprocessor import Preprocessor
from svrnn_jax.preprocess.resampling import Piece
from svrnn_jax.tasks.anticipate import Outlook
from svrnn_jax.tasks.recognise import Beliefs

MAX_STEPS_AHEAD = 200
_MAX_GENERATED_STEPS = 10_000
_FUTURES_FOR_NEXT_LABEL = 8

type Recordings = Sequence[Recording]
type Task = Literal["recognise", "anticipate", "forecast", "synthesise"]


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """A trained model with its preprocessor and decoding. No task reads a recording's labels.

    The public methods take raw recordings, and answer at their own frames and in their own units. They also take
    recordings that are in the model's layout already, as a benchmark's are. A model of your own overrides the
    `*_steps` methods of the tasks that it can do, and is only ever given recordings in the layout of `schema`.
    """

    schema: Schema
    preprocessor: Preprocessor | None = None
    """None if the model takes only its benchmark's own layout."""
    pipeline: Pipeline = Pipeline()
    calibration: dict[str, Calibration] = field(default_factory=dict)
    """By level."""
    trained_on: tuple[str, ...] = ()
    """The fingerprints of the labelled recordings."""
    curves: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Each term of the loss at every training step, for the report. They are not saved."""

    def recognise_steps(self, recordings: Recordings) -> list[Beliefs]:
        """Give the class probabilities at each step of each recording."""
        raise self._unable("recognise")

    def anticipate_steps(self, recordings: Recordings, steps: int, futures: int) -> list[Outlook]:
        """Give, at each step of each recording, the class probabilities of each of the next `steps`."""
        raise self._unable("anticipate")

    def forecast_steps(self, recordings: Recordings, steps: int, given: Recordings | None) -> list[Recording]:
        """Give the mean forecast of the `steps` steps after each recording."""
        raise self._unable("forecast")

    def synthesise_steps(
        self, recordings: Recordings, steps: int, given: Recordings | None, **options: Any
    ) -> list[list[Recording]]:
        """Give several futures of each recording. `options` are those of `synthesise`."""
        raise self._unable("synthesise")

    @property
    def name(self) -> str:
        """What reports call it."""
        return type(self).__name__

    @property
    def levels(self) -> tuple[Level, ...]:
        """The levels of labels that it gives."""
        return self.schema.levels

    @property
    def ablations(self) -> dict[str, "Predictor"]:
        """The same model with a part left out, by name, for scoring synthesis beside it."""
        return {}

    @property
    def file_preprocessor(self) -> Preprocessor:
        """The preprocessor, without which the model cannot take a user's files."""
        if self.preprocessor is None:
            raise UserError("This model reads only its benchmark's own features. Make one with `svrnn train DATA`.")
        return self.preprocessor

    @property
    def step_preprocessor(self) -> Preprocessor:
        """The preprocessor whose clock gives the steps of the timelines."""
        return self.file_preprocessor

    def can(self, task: Task) -> bool:
        """Say whether the model does this task."""
        return getattr(type(self), f"{task}_steps") is not getattr(Predictor, f"{task}_steps")

    def require(self, task: Task) -> None:
        """Raise `UserError` unless the model does this task."""
        if not self.can(task):
            raise self._unable(task)

    def predict(self, recordings: Recordings, ahead: int = 1) -> Predictions:
        """Label every frame. `ahead` is how many frames on each timeline's `following` looks."""
        _check_counts(ahead=ahead)
        recordings = self._conform(recordings)
        if not self._needs_preprocessing(recordings):
            beliefs = self._step_beliefs(recordings, [ahead] * len(recordings), ahead)
            return Predictions(recordings, list(map(self._decode, recordings, beliefs)))
        pieces, in_steps = self._to_steps(recordings)
        steps_ahead = np.repeat([self._steps_in(ahead, recording) for recording in recordings], list(map(len, pieces)))
        beliefs = self._step_beliefs(in_steps, steps_ahead.tolist(), ahead)
        step_timelines = _by_recording(pieces, list(map(self._decode, in_steps, beliefs)))
        return Predictions(recordings, list(map(at_own_frames, recordings, step_timelines)))

    def recognise(self, recordings: Recordings) -> list[Beliefs]:
        """Give the class probabilities at every frame of each recording, as `predict` does."""
        if any(recording.is_raw or recording.is_video for recording in recordings):
            return self.predict(recordings).beliefs(self.levels)
        return self._step_beliefs(self._conform(recordings), [1], 1)

    def anticipate(self, recordings: Recordings, steps: int, futures: int = 20) -> list[Outlook]:
        """Give, at every frame, the class probabilities of each of the model's next `steps`, over sampled futures."""
        _check_counts(steps=steps, futures=futures)
        recordings = self._conform(recordings)
        if not self._needs_preprocessing(recordings):
            return self.anticipate_steps(recordings, steps, futures)
        pieces, in_steps = self._to_steps(recordings)
        return [
            {name: np.concatenate([outlook[name][piece.steps] for piece, outlook in parts]) for name in parts[0][1]}
            for parts in _by_recording(pieces, self.anticipate_steps(in_steps, steps, futures))
        ]

    def forecast(self, recordings: Recordings, frames: int, given: Recordings | None = None) -> list[Recording]:
        """Give the mean forecast of the `frames` frames that follow each recording.

        `given` holds those frames for each recording, with values only for the entities that are not to be generated.
        """

        def generate(pasts: Recordings, steps: int, known: Recordings | None) -> list[list[Recording]]:
            return [[future] for future in self.forecast_steps(pasts, steps, known)]

        return [future for [future] in self._continue(recordings, frames, given, generate)]

    def synthesise(
        self,
        recordings: Recordings,
        frames: int,
        samples: int = 1,
        *,
        label: str | Mapping[str, str] | None = None,
        given: Recordings | None = None,
        spread: float = 1.0,
        seed: int | None = None,
    ) -> list[list[Recording]]:
        """Give `samples` different futures of `frames` frames for each recording.

        Args:
            label: the class to steer to, or one for each of several levels.
            given: as in `forecast`.
            spread: scales the noise. 0 gives the typical future.
            seed: of the noise, in place of the pipeline's.
        """
        _check_counts(samples=samples)
        options: dict[str, Any] = {"samples": samples, "label": label, "spread": spread, "seed": seed}
        return self._continue(recordings, frames, given, lambda *inputs: self.synthesise_steps(*inputs, **options))

    def _unable(self, task: Task) -> UserError:
        return UserError(f"The model {self.name} cannot {task}. Use one that was trained on poses or sensors.")

    def _needs_preprocessing(self, recordings: Recordings) -> bool:
        return self.preprocessor is not None and any(recording.is_raw for recording in recordings)

    def _conform(self, recordings: Recordings) -> list[Recording]:
        if not recordings:
            raise UserError("There are no recordings. Give at least one.")
        if self.preprocessor and any(recording.is_raw or recording.is_video for recording in recordings):
            return self.preprocessor.conform(recordings)
        for recording in recordings:
            self.schema.check(recording)
        return list(recordings)

    def _to_steps(self, recordings: Recordings) -> tuple[list[list[Piece]], list[Recording]]:
        """Give the pieces of each conformed recording, and the steps of all the pieces in one list."""
        spill, pieces = Spiller(), []
        for recording in recordings:
            its_pieces = self.file_preprocessor.to_steps(recording, self.schema)
            pieces.append([piece._replace(recording=spill(piece.recording)) for piece in its_pieces])
        return pieces, [piece.recording for its_pieces in pieces for piece in its_pieces]

    def _steps_in(self, frames: int, recording: Recording) -> int:
        """Convert a difference of frame numbers to the model's steps, rounding up."""
        clock = self.file_preprocessor.clock
        ticks_per_frame = np.ptp(clock.ticks(recording)) / max(np.ptp(recording.frames), 1)
        return max(math.ceil(frames * ticks_per_frame / clock.stride - 0.01), 1)

    def _step_beliefs(self, recordings: Recordings, steps_ahead: Sequence[int], ahead: int) -> list[Beliefs]:
        """Recognise and calibrate. If `ahead` is above 1, `following` looks each recording's `steps_ahead` on."""
        beliefs = self.recognise_steps(recordings)
        for belief in beliefs:
            for level, calibration in self.calibration.items():
                belief.current[level] = tempered(belief.current[level], calibration.frames)
        if ahead == 1:
            return beliefs
        if max(steps_ahead) > MAX_STEPS_AHEAD:
            raise UserError(f"--ahead {ahead} is too far. Give at most {ahead * MAX_STEPS_AHEAD // max(steps_ahead)}.")
        outlooks = self.anticipate_steps(recordings, max(steps_ahead), _FUTURES_FOR_NEXT_LABEL)
        return [
            Beliefs(belief.current, {level: expected[:, :, steps - 1] for level, expected in outlook.items()})
            for belief, outlook, steps in zip(beliefs, outlooks, steps_ahead, strict=True)
        ]

    def _decode(self, recording: Recording, beliefs: Beliefs) -> list[Timeline]:
        timelines: list[Timeline] = []
        for level in self.levels:
            timelines += decode(recording, beliefs, level, self.pipeline, self.calibration.get(level.name))
        return timelines

    def _continue(
        self,
        recordings: Recordings,
        frames: int,
        given: Recordings | None,
        generate: Callable[..., list[list[Recording]]],
    ) -> list[list[Recording]]:
        """Call `generate(pasts, steps, given)` in the model's layout, and answer in that of the recordings."""
        _check_counts(frames=frames)
        if given is not None and [known.entities for known in given] != [past.entities for past in recordings]:
            raise UserError("`given` needs one recording for each, with the same entities. Use `Recording.only`.")
        if not self._needs_preprocessing(recordings):
            return generate(self._conform(recordings), frames, given and self._conform(given))
        starts = []
        for index, past in enumerate(recordings):
            whole, names = _with_given(past, given[index]) if given else (past, ())
            starts.append(Continuation(self.file_preprocessor, self.schema, whole, len(past), frames, names))
        known, steps = [start.given_steps for start in starts] if given else None, max(start.steps for start in starts)
        if steps > _MAX_GENERATED_STEPS:
            raise UserError(f"--frames {frames} is too many. Give at most {frames * _MAX_GENERATED_STEPS // steps}.")
        futures = generate([start.past for start in starts], steps, known)
        return [list(map(start.to_frames, samples)) for start, samples in zip(starts, futures, strict=True)]


def _by_recording[T](pieces: Sequence[Sequence[Piece]], results: Sequence[T]) -> list[list[tuple[Piece, T]]]:
    """Pair each recording's pieces with their results, which are in one list."""
    remaining = iter(results)
    return [[(piece, next(remaining)) for piece in its_pieces] for its_pieces in pieces]


def _with_given(past: Recording, given: Recording) -> tuple[Recording, tuple[str, ...]]:
    """Join a recording and the frames that follow it, and name the entities that have values in those."""
    values = {name: np.concatenate([past.values[name], given.values[name]]) for name in past.values}
    times = None if past.times is None or given.times is None else np.r_[past.times, given.times]
    whole = replace(past, frames=np.r_[past.frames, given.frames], times=times, values=values, labels={})
    return whole, tuple(name for name in given.entity_names if not given.only(name).is_empty)


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if count < 1:
            raise UserError(f"{name} is {count}. Give 1 or more.")
