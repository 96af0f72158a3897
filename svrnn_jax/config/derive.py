"""Deriving the settings from the training data. docs/method.md gives the rules in words."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from svrnn_jax.config.schema import SVRNN_GROUPS, VIDEO_GROUPS, Config, Overrides, with_overrides
from svrnn_jax.data.batching import Packing
from svrnn_jax.data.footage import SKELETON
from svrnn_jax.data.recording import BACKGROUND, UNKNOWN, Dataset, Recording, Schema
from svrnn_jax.data.segments import runs
from svrnn_jax.errors import UserError
from svrnn_jax.kernels.mkl import Svm
from svrnn_jax.model.networks import check_names
from svrnn_jax.model.spec import Architecture, Spec, TypeSpec
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.pipelines.video.description import check_videos
from svrnn_jax.pipelines.video.model import FUSED_NORM, VideoRecipe
from svrnn_jax.preprocess.fitting import fit_preprocessor, fit_video_preprocessor
from svrnn_jax.preprocess.preprocessor import Preprocessor
from svrnn_jax.preprocess.skeleton import is_symmetric
from svrnn_jax.settings import Settings
from svrnn_jax.tasks.filtering import Passes
from svrnn_jax.training.augmentation import Augmentation
from svrnn_jax.training.objective import Objective
from svrnn_jax.training.synthesis import SynthesisObjective
from svrnn_jax.training.update import Optimiser, Synthesis, Training

_LONGEST_CLIP, _WINDOW = 96, 64
_STEPS_PER_BATCH = 672
"""Rows × steps, for one entity. With more entities, a batch has fewer rows."""
_SYNTHESIS = Synthesis(
    steps=300,
    batch=Packing(rows=24, frames=22, late_start=0.05, speed=0.3, stretches=1.0),
    objective=SynthesisObjective(
        samples=2,
        answers=1,
        answer_frames=12,
        steered_frames=20,
        steered_weight=2.0,
        contrast_weight=3.0,
        either_side=False,
    ),
    optimiser=Optimiser(8e-3, warmup_steps=20, weight_decay=0.01),
)


class Plan(Settings, frozen=True):
    """All that is learnt from the data before any weight is."""

    config: Config
    preprocessor: Preprocessor | None
    """None for recordings that are in a model's layout already."""
    schema: Schema
    """Of what the model takes."""

    def check(self, recordings: Sequence[Recording]) -> list[str]:
        """Refuse videos that cannot be described, and return notes on doubtful ones."""
        if not (self.preprocessor and recordings[0].is_video):
            return []
        return check_videos(self.config.video, self.preprocessor.clock, recordings, self.schema.levels)

    def training_steps(self, recordings: Sequence[Recording]) -> Sequence[Recording]:
        """Put training recordings in the layout of `schema`."""
        if self.preprocessor and recordings[0].is_raw:
            return self.preprocessor.training_steps(recordings, self.schema)
        return recordings


def derive(dataset: Dataset, overrides: Overrides, check_magnitudes: bool = True) -> Plan:
    """Fit a preprocessor to the recordings, derive the default settings, and apply the user's over them.

    Recordings that are in a model's layout already get no preprocessor, and the schema's own defaults.

    Args:
        check_magnitudes: refuse plain features that are far larger or smaller than in training, as in another unit.
    """
    first = dataset.recordings[0]
    for name in overrides:
        if name.partition(".")[0] in (SVRNN_GROUPS if first.is_video else VIDEO_GROUPS):
            raise UserError(f"config.{name} has no effect on {'video' if first.is_video else 'poses'}. Leave it out.")
    if first.is_video:
        config = _video_config(dataset, overrides)
        return Plan(config, fit_video_preprocessor(dataset, config.video.rate), dataset.schema)
    preprocessor, schema, defaults = None, dataset.schema, Config()
    if first.is_raw:
        preprocessor, schema = fit_preprocessor(dataset)
        preprocessor = preprocessor if check_magnitudes else replace(preprocessor, magnitudes=())
        defaults = svrnn_defaults(preprocessor, schema, preprocessor.training_steps(dataset.recordings, schema))
    config = with_overrides(defaults, overrides)
    try:
        check_names(Spec(schema, config.model))
    except ValueError as error:
        raise UserError(f"config.model: {error}.") from error
    return Plan(config, preprocessor, schema)


def svrnn_defaults(preprocessor: Preprocessor, schema: Schema, recordings: Sequence[Recording]) -> Config:
    """Choose the SVRNN's settings for training recordings that are in the model's steps."""
    labelled = [recording for recording in recordings if recording.is_labelled]
    if not labelled:
        raise UserError("Nobody is seen in any labelled frame. Check the files with `svrnn inspect`.")
    labels = [array for recording in labelled for array in recording.labels.values()]
    entities = max(len(recording.entity_names) for recording in recordings)
    usual_length = float(np.median([len(recording) for recording in labelled]))
    are_clips = not preprocessor.bout and usual_length <= _LONGEST_CLIP
    has_background = any(BACKGROUND in level.classes for level in schema.levels)

    labelled_steps = sum(int((array != UNKNOWN).any(axis=1).sum()) for array in labels)
    steps = int(np.clip(round(18 * labelled_steps**0.5, -2), 400, 1500))
    self_trains = are_clips and len(labelled) < 0.5 * len(recordings) and schema.levels[0].entity_type is None
    training = Training(
        steps=steps // 2 if self_trains else steps,
        batch=_packing(usual_length if are_clips else None, entities, has_background),
        augmentation=_augmentation(preprocessor, schema),
        objective=Objective(bound_weight=0.5, label_smoothing=0.1, rollouts=0, balance=0.6 if has_background else 0.0),
        self_training=2 if self_trains else 0,
        synthesis=_SYNTHESIS,
    )
    short_bout = np.percentile([run.length for array in labels for column in array.T for run in runs(column)], 20)
    patience = round(float(np.clip(short_bout / 6, 1, 6)), 1)
    passes = Passes(mirror=training.augmentation.mirror > 0)
    pipeline = Pipeline(passes=passes, patience=patience, revised_forecast=True)
    model = Architecture(types=_type_specs(preprocessor, schema, entities), synthesiser_width=96)
    return Config(model=model, pipeline=pipeline, training=training)


def _packing(clip_length: float | None, entities: int, has_background: bool) -> Packing:
    """Pack whole clips of about `clip_length` steps, or windows around bouts if that is None."""
    frames = int(np.clip(2 * clip_length, 48, 96)) if clip_length else 96
    rows = max(round(_STEPS_PER_BATCH / frames / entities**0.5), 2)
    if clip_length:
        return Packing(rows, frames, late_start=0.55, speed=0.5, stretches=0.6)
    windows = Packing(rows, frames, late_start=1.0, speed=0.4, window=_WINDOW, by_length=True, splice=0.6)
    return replace(windows, stretches=0.5 if has_background else 0.7, lead_in=40, roam=True)


def _type_specs(preprocessor: Preprocessor, schema: Schema, entities: int) -> dict[str, TypeSpec]:
    specs = {}
    for entity_type in schema.types:
        sees = (entity_type.name,) if entities > 1 else ()
        twins = tuple(other.name for other in schema.types if other is not entity_type)
        spec = TypeSpec(sees, likelihood="laplace", twins=twins)
        posture = replace(spec, features="posture", aligned=preprocessor.up == "none")
        specs[entity_type.name] = posture if entity_type.skeleton else spec
    return specs


def _augmentation(preprocessor: Preprocessor, schema: Schema) -> Augmentation:
    skeleton = schema.types[0].skeleton
    if skeleton is None:
        return Augmentation(mirror=0.0, value_stretch=0.1)
    # Nothing says what plain features would be in a mirror.
    mirror = 0.5 if is_symmetric(skeleton) and not preprocessor.columns else 0.0
    turn_from_side = 0.6 if skeleton.dimensions == 3 else 0.1
    turn = 3.14 if preprocessor.up == "none" else turn_from_side
    return Augmentation(mirror, turn, stretch=0.18, offset=0.04, hide=0.08)


def _video_config(dataset: Dataset, overrides: Overrides) -> Config:
    are_clips = dataset.are_clips
    svm = Svm(norm=FUSED_NORM) if SKELETON in dataset.recordings[0].modalities else Svm()
    config = with_overrides(Config(video=VideoRecipe(classifier="mkl" if are_clips else "svrnn", svm=svm)), overrides)
    if config.video.classifier == "mkl" and not are_clips:
        raise UserError("--config.classifier=mkl needs one label for each whole clip. Leave it out.")
    return config
