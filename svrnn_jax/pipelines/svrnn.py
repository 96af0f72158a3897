"""The SVRNN as a predictor."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import numpy as np

from svrnn_jax.data.memmap import spill_to_disk
from svrnn_jax.data.recording import Recording, Schema
from svrnn_jax.errors import UserError
from svrnn_jax.model.parts import Model
from svrnn_jax.pipelines.predictor import Predictor, Recordings
from svrnn_jax.pipelines.skeleton import Pipeline, smooth
from svrnn_jax.preprocess.preprocessor import BODY_RADIUS, Preprocessor
from svrnn_jax.preprocess.resampling import Clock
from svrnn_jax.tasks.anticipate import Outlook, anticipate
from svrnn_jax.tasks.filtering import Lookahead
from svrnn_jax.tasks.generate import forecast, synthesise
from svrnn_jax.tasks.recognise import Beliefs, recognise


@dataclass(frozen=True, kw_only=True)
class SvrnnPredictor(Predictor):
    """A trained SVRNN, which does every task."""

    model: Model

    @classmethod
    def of(cls, model: Model, pipeline: Pipeline, preprocessor: Preprocessor | None = None) -> Self:
        """Wrap weights. With no preprocessor, files are expected to be like the benchmark that they were trained on."""
        preprocessor = preprocessor or _benchmark_preprocessor(model)
        return cls(schema=model.spec.schema, preprocessor=preprocessor, pipeline=pipeline, model=model)

    @property
    def name(self) -> str:
        """What reports call it."""
        return "SVRNN"

    @property
    def ablations(self) -> dict[str, Predictor]:
        """The model without its synthesiser, if it has one."""
        has_synthesiser = self.model.spec.architecture.synthesiser_width > 0
        return {"prior_only": replace(self, model=self.model.without_synthesiser)} if has_synthesiser else {}

    def recognise_steps(self, recordings: Recordings) -> list[Beliefs]:
        """Run the filter, and give the label's posterior and prior at each step."""
        return recognise(self.model, self.pipeline.passes, smoothed(recordings, self.pipeline), self._key())

    def anticipate_steps(self, recordings: Recordings, steps: int, futures: int) -> list[Outlook]:
        """Average the label's prior over sampled futures from each step."""
        recordings = smoothed(recordings, self.pipeline)
        return anticipate(self.model, self.pipeline.passes, recordings, Lookahead(steps, futures), self._key())

    def forecast_steps(self, recordings: Recordings, steps: int, given: Recordings | None) -> list[Recording]:
        """Generate from the prior's means."""
        pipeline = self.pipeline
        pasts, given = smoothed(recordings, pipeline), given and smoothed(given, pipeline)
        return forecast(self.model, pipeline.passes, pasts, steps, self._key(), given, pipeline.revised_forecast)

    def synthesise_steps(
        self, recordings: Recordings, steps: int, given: Recordings | None, **options: Any
    ) -> list[list[Recording]]:
        """Sample futures, steered to any label."""
        pasts, given = smoothed(recordings, self.pipeline), given and smoothed(given, self.pipeline)
        key, labels = self._key(options["seed"]), _class_indices(self.schema, options["label"])
        samples, spread = options["samples"], float(options["spread"])
        return synthesise(self.model, self.pipeline.passes, pasts, steps, key, given, labels, samples, spread)

    def _key(self, seed: int | None = None) -> jax.Array:
        return jax.random.key(self.pipeline.seed if seed is None else seed)


def smoothed(recordings: Recordings, pipeline: Pipeline) -> Recordings:
    """Apply the pipeline's smoothing, if it has any."""
    if pipeline.smoothing == 1:
        return recordings
    return spill_to_disk(smooth(recording, pipeline.smoothing) for recording in recordings)


def _benchmark_preprocessor(model: Model) -> Preprocessor | None:
    """Expect the benchmark's own skeleton, unit and rate. None if its values are not one kind of skeleton."""
    schema, body = model.spec.schema, model.spec.schema.types[0]
    if len(schema.types) > 1 or body.skeleton is None:
        return None
    scales = model.scales[body.name]
    pose, deviation = map(np.asarray, scales.get("pose") or scales.get("value") or (np.ones((1, 1)), 0))
    size = np.sqrt(np.square(pose - pose.mean(axis=0)).sum(axis=1).mean() + np.square(deviation).mean())
    return Preprocessor(
        body.skeleton.joints,
        axes=body.point_size,
        radius=float(size) or BODY_RADIUS,
        any_size=False,
        clock=Clock(schema.fps),
        entities=2 if model.spec.of(body).sees else 1,
    )


def _class_indices(schema: Schema, label: str | Mapping[str, str] | None) -> dict[str, int]:
    classes = {level.name: level.classes for level in schema.levels}
    if isinstance(label, str):
        levels = [level for level, names in classes.items() if label in names]
        if len(levels) > 1:
            raise UserError(f'"{label}" is a class of {" and ".join(levels)}. Give {{level: class}}.')
        label = {next(iter(levels or classes), ""): label}
    for level, name in (label or {}).items():
        if name not in classes.get(level, ()):
            choices = "; ".join(f"{other}: {', '.join(names)}" for other, names in classes.items())
            raise UserError(f'The model has no class "{name}" at a level "{level}". It has {choices}.')
    return {level: classes[level].index(name) for level, name in (label or {}).items()}
