"""The SVRNN as a whole pipeline: recordings in, a model that labels and continues recordings out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jax
import numpy as np
from msgspec.structs import replace

from svrnn_jax.data.batching import make_store
from svrnn_jax.data.memmap import spill_to_disk
from svrnn_jax.data.recording import Level, Recording, Schema, smooth
from svrnn_jax.errors import UserError
from svrnn_jax.model.parts import Model
from svrnn_jax.model.spec import Spec
from svrnn_jax.pipelines.calibration import Calibration, tempered
from svrnn_jax.pipelines.neighbours import neighbour_graph
from svrnn_jax.pipelines.self_training import model_labelled
from svrnn_jax.preprocess.preprocessor import BODY_RADIUS, Intake
from svrnn_jax.preprocess.resampling import Clock
from svrnn_jax.settings import Amount, Count, Settings, Size
from svrnn_jax.tasks.anticipate import Outlook, anticipate
from svrnn_jax.tasks.filtering import Lookahead, Passes
from svrnn_jax.tasks.generate import forecast, synthesise
from svrnn_jax.tasks.recognise import Beliefs, recognise
from svrnn_jax.training.lockstep import Lockstep
from svrnn_jax.training.loop import Progress, train
from svrnn_jax.training.objective import Terms
from svrnn_jax.training.update import Stage, Training, TrainState

_MODEL_LABELLED_SHARE = 0.9
"""Of the unlabelled clips, in the last round of self-training. The least sure are the likeliest to be wrong."""


class Pipeline(Settings, frozen=True):
    """What happens around the model."""

    smoothing: Size = 1
    """Each frame is averaged with those before it, over this many in all."""
    passes: Passes = Passes()
    clip_frames: Count = 0
    """If not 0, a clip's label is the mean belief over this many last frames. See `clip_belief`."""
    seed: Count = 0
    """Of the noise in sampled passes and futures."""
    patience: Amount = 2.0
    """How many frames of certainty it takes to change the steady label. See `steady_labels`."""
    revised_forecast: bool = False
    """Whether the synthesiser revises the plain forecast too, which suits a model that was trained without rollouts."""


@dataclass(frozen=True)
class Predictor:
    """A trained model and its pipeline: all that prediction needs. No task uses the recordings' labels."""

    model: Model
    pipeline: Pipeline
    intake: Intake | None = None
    """For a model that was trained on someone's files."""
    calibration: dict[str, Calibration] = field(default_factory=dict)
    """By level."""
    trained_on: tuple[str, ...] = ()
    """The fingerprints of the labelled readings."""

    @property
    def levels(self) -> tuple[Level, ...]:
        return self.model.spec.schema.levels

    @property
    def expects(self) -> Intake:
        """What the model expects of a file. A benchmark's model expects its own skeleton, unit and rate."""
        if self.intake:
            return self.intake
        schema = self.model.spec.schema
        kind, scales = schema.types[0], self.model.scales[schema.types[0].name]
        if len(schema.types) > 1 or kind.skeleton is None:
            raise UserError("This model reads only its benchmark's own features. Make one with `svrnn train DATA`.")
        centre, deviation = map(np.asarray, scales.get("pose") or scales.get("value") or (np.ones((1, 1)), 0))
        size = np.sqrt(np.square(centre - centre.mean(axis=0)).sum(axis=1).mean() + np.square(deviation).mean())
        return Intake(
            kind.skeleton.joints,
            radius=float(size) or BODY_RADIUS,
            any_size=False,
            clock=Clock(schema.fps),
            entities=1 + bool(self.model.spec.of(kind).sees),
        )

    def recognise(self, recordings: Sequence[Recording]) -> list[Beliefs]:
        """Class probabilities at every frame."""
        found = recognise(self.model, self.pipeline.passes, self._prepared(recordings), self._key())
        for beliefs in found:
            for level, calibration in self.calibration.items():
                beliefs.current[level] = tempered(beliefs.current[level], calibration.frames)
        return found

    def anticipate(self, recordings: Sequence[Recording], steps: int, futures: int = 20) -> list[Outlook]:
        """At every frame, the class probabilities of each of the next `steps`, averaged over sampled futures."""
        _check_counts(steps=steps, futures=futures)
        reach = Lookahead(steps, futures)
        return anticipate(self.model, self.pipeline.passes, self._prepared(recordings), reach, self._key())

    def forecast(
        self, recordings: Sequence[Recording], frames: int, given: Sequence[Recording] | None = None
    ) -> list[Recording]:
        """The mean forecast of the frames that follow each recording.

        `given` holds those frames for each recording, with values only for the entities that are not to be generated.
        """
        _check_counts(frames=frames)
        pasts, known = self._prepared(recordings), self._given(recordings, given)
        return forecast(
            self.model, self.pipeline.passes, pasts, frames, self._key(), known, self.pipeline.revised_forecast
        )

    def synthesise(
        self,
        recordings: Sequence[Recording],
        frames: int,
        samples: int = 1,
        *,
        label: str | Mapping[str, str] | None = None,
        given: Sequence[Recording] | None = None,
        spread: float = 1.0,
        seed: int | None = None,
    ) -> list[list[Recording]]:
        """For each recording, `samples` different futures of `frames` frames.

        Args:
            label: the class to steer to, or one for each of several levels.
            given: as in `forecast`.
            spread: scales the noise. 0 gives the typical future.
            seed: of the noise, in place of the pipeline's.
        """
        _check_counts(frames=frames, samples=samples)
        pasts, known = self._prepared(recordings), self._given(recordings, given)
        labels, key = _class_indices(self.model.spec.schema, label), self._key(seed)
        return synthesise(self.model, self.pipeline.passes, pasts, frames, key, known, labels, samples, float(spread))

    def _key(self, seed: int | None = None) -> jax.Array:
        return jax.random.key(self.pipeline.seed if seed is None else seed)

    def _prepared(self, recordings: Sequence[Recording]) -> list[Recording]:
        return _prepared(self.model.spec, self.pipeline, recordings)

    def _given(self, recordings: Sequence[Recording], given: Sequence[Recording] | None) -> list[Recording] | None:
        if given is None:
            return None
        if [one.entities for one in given] != [one.entities for one in recordings]:
            raise UserError("`given` needs one recording for each, with the same entities. Use `Recording.only`.")
        return self._prepared(given)


def total_steps(spec: Spec, training: Training) -> int:
    """Of all the stages of `fit`."""
    synthesis = training.synthesis.steps if spec.architecture.synthesiser_width else 0
    return (1 + training.self_training) * training.steps + synthesis


def fit(
    spec: Spec,
    pipeline: Pipeline,
    training: Training,
    recordings: Sequence[Recording],
    *,
    seed: int,
    folder: Path,
    slots: dict[str, int] | None = None,
    progress: Progress = lambda steps, loss: None,
    lockstep: Lockstep | None = None,
) -> tuple[Predictor, Terms]:
    """Train on the recordings, and return the predictor with its learning curves.

    The stages are the main training, any rounds of self-training, and the synthesiser's if there is one.
    Checkpoints and TensorBoard curves go into `folder`, and training resumes from what is there. Fits with the same
    settings and `slots` (room for entities, by type) share one compiled program, and in a `lockstep` each step too.
    """
    if not training.augmentation.mirror:
        # A mirrored pass would only add the guesses of a model that has never seen a mirror image.
        pipeline = replace(pipeline, passes=replace(pipeline.passes, mirror=False))

    def run(spec: Spec, stage: Stage, number: int, name: str, start: Model | None) -> TrainState:
        def report(steps: int, loss: float) -> None:
            progress(number * training.steps + steps, loss)

        store = make_store(spec.schema, _prepared(spec, pipeline, labelled), slots)
        return jax.device_get(train(spec, stage, store, seed + number, folder / name, report, start, lockstep))

    labelled, rounds, main = list(recordings), training.self_training, Stage.main(training)
    states = [run(spec.without_synthesiser, main, 0, "", None)]
    for number in range(1, 1 + rounds):
        beliefs = Predictor(jax.device_put(states[-1].model), pipeline).recognise(recordings)
        labelled, graph = list(recordings), neighbour_graph(spec.schema, recordings, training.augmentation.mirror > 0)
        for level in (level for level in spec.schema.levels if level.entity_type is None):
            labelled = model_labelled(
                level, labelled, beliefs, graph, _MODEL_LABELLED_SHARE * (number + 1) / (rounds + 1)
            )
        states.append(run(spec.without_synthesiser, main, number, f"round_{number + 1}", states[-1].model))
    model = states[-1].model
    if spec.architecture.synthesiser_width:
        model = run(spec, Stage.synthesis(training), 1 + rounds, "synthesis", model).model
    curves = [jax.tree.map(lambda curve: curve[: training.steps], state.curves) for state in states]
    return Predictor(jax.device_put(model), pipeline), jax.tree.map(lambda *parts: np.concatenate(parts), *curves)


def _prepared(spec: Spec, pipeline: Pipeline, recordings: Sequence[Recording]) -> list[Recording]:
    if not recordings:
        raise UserError("There are no recordings. Give at least one.")
    for recording in recordings:
        spec.schema.check(recording)
    if pipeline.smoothing == 1:
        return list(recordings)
    return spill_to_disk(smooth(recording, pipeline.smoothing) for recording in recordings)


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if count < 1:
            raise UserError(f"{name} is {count}. Give 1 or more.")


def _class_indices(schema: Schema, label: str | Mapping[str, str] | None) -> dict[str, int]:
    classes = {level.name: level.classes for level in schema.levels}
    choices = "; ".join(f"{level}: {', '.join(names)}" for level, names in classes.items())
    if isinstance(label, str):
        levels = [level for level, names in classes.items() if label in names]
        if len(levels) > 1:
            raise UserError(f'"{label}" is a class of {" and ".join(levels)}. Give {{level: class}}.')
        label = dict.fromkeys(levels or list(classes)[:1] or [""], label)
    for level, name in (label or {}).items():
        if name not in classes.get(level, ()):
            raise UserError(f'The model has no class "{name}" at a level "{level}". It has {choices}.')
    return {level: classes[level].index(name) for level, name in (label or {}).items()}
