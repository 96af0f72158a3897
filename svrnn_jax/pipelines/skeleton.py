"""The SVRNN as a whole pipeline: recordings in, a model that labels and forecasts recordings out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jax
from msgspec.structs import replace

from svrnn_jax.data.batching import make_store
from svrnn_jax.data.recording import Recording, smooth
from svrnn_jax.errors import UserError
from svrnn_jax.model.parts import Model
from svrnn_jax.model.spec import Spec
from svrnn_jax.settings import Count, Settings, Size
from svrnn_jax.tasks.generate import forecast
from svrnn_jax.tasks.recognise import Beliefs, recognise
from svrnn_jax.tasks.watch import Passes
from svrnn_jax.training.loop import Progress, train
from svrnn_jax.training.objective import Terms
from svrnn_jax.training.update import Training


class Pipeline(Settings, frozen=True):
    """What happens around the model."""

    smoothing: Size = 1
    """Each frame is averaged with those before it, over this many in all."""
    passes: Passes = Passes()
    clip_frames: Count = 0
    """If not 0, a clip's label is the mean belief over this many last frames. See `clip_belief`."""
    seed: Count = 0
    """Of the noise in sampled passes."""


@dataclass(frozen=True)
class Predictor:
    """A trained model and its pipeline: all that prediction needs."""

    model: Model
    pipeline: Pipeline

    def recognise(self, recordings: Sequence[Recording]) -> list[Beliefs]:
        """Class probabilities at every frame. The recordings' labels are not used."""
        return recognise(
            self.model, self.pipeline.passes, _prepared(self.model.spec, self.pipeline, recordings), self._key()
        )

    def forecast(self, recordings: Sequence[Recording], frames: int) -> list[Recording]:
        """The mean forecast of the frames that follow each recording."""
        return forecast(
            self.model, self.pipeline.passes, _prepared(self.model.spec, self.pipeline, recordings), frames, self._key()
        )

    def _key(self) -> jax.Array:
        return jax.random.key(self.pipeline.seed)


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
) -> tuple[Predictor, Terms]:
    """Train on the recordings, and return the predictor with its learning curves.

    Checkpoints and TensorBoard curves go into `folder`, and training resumes from what is there. Fits with the same
    settings and `slots` (room for entities, by type) share one compiled program.
    """
    if not training.augmentation.mirror:
        # A mirrored pass would only add the guesses of a model that has never seen a mirror image.
        pipeline = replace(pipeline, passes=replace(pipeline.passes, mirror=False))
    prepared = _prepared(spec, pipeline, recordings)
    store = make_store(spec.schema, prepared, slots)
    state = jax.device_get(train(spec, training, store, seed, folder, progress))
    curves = jax.tree.map(lambda curve: curve[: training.steps], state.curves)
    return Predictor(jax.device_put(state.model), pipeline), curves


def _prepared(spec: Spec, pipeline: Pipeline, recordings: Sequence[Recording]) -> list[Recording]:
    if not recordings:
        raise UserError("There are no recordings. Give at least one.")
    for recording in recordings:
        spec.schema.check(recording)
    return [smooth(recording, pipeline.smoothing) for recording in recordings]
