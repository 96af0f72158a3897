"""Settings for someone's own recordings, derived from what they are like."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from svrnn_jax.data.batching import Packing
from svrnn_jax.data.recording import BACKGROUND, UNKNOWN, Recording, Schema
from svrnn_jax.data.segments import runs
from svrnn_jax.model.spec import Architecture, TypeSpec
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.preprocess.preprocessor import Intake
from svrnn_jax.preprocess.skeleton import is_symmetric
from svrnn_jax.settings import Count, Settings
from svrnn_jax.tasks.filtering import Passes
from svrnn_jax.training.augmentation import Augmentation
from svrnn_jax.training.objective import Objective
from svrnn_jax.training.synthesis import SynthesisObjective
from svrnn_jax.training.update import Optimiser, Synthesis, Training

_LONGEST_CLIP, _WINDOW = 96, 64
_FRAMES_PER_BATCH = 672
"""Counted once for each entity."""
_SYNTHESIS = Synthesis(
    300,
    Packing(rows=24, frames=22, late_start=0.05, speed=0.3, stretches=1.0),
    SynthesisObjective(
        rows=12,
        samples=2,
        answers=1,
        answer_frames=12,
        steered_frames=20,
        steered_weight=2.0,
        contrast_weight=3.0,
        either_side=False,
    ),
    Optimiser(8e-3, warmup_steps=20, weight_decay=0.01),
)


class Recipe(Settings, frozen=True):
    seed: Count = 0
    model: Architecture = Architecture()
    pipeline: Pipeline = Pipeline()
    training: Training = Training()


def derive(intake: Intake, schema: Schema, recordings: Sequence[Recording]) -> Recipe:
    """`recordings` are in the model's steps."""
    entities = max(len(names) for one in recordings for names in one.entities.values())
    labelled = [one for one in recordings if one.is_labelled]
    usual = float(np.median([len(one) for one in labelled]))
    clips = all(one.is_clip for one in labelled) and usual <= _LONGEST_CLIP
    augmentation = _augmentation(intake, schema)
    background = any(BACKGROUND in level.classes for level in schema.levels)
    objective = Objective(bound_weight=0.5, label_smoothing=0.1, rollouts=0, balance=0.6 * background)
    frames = int(np.clip(2 * usual, 48, 96)) if clips else 96
    rows = max(round(_FRAMES_PER_BATCH / frames / entities**0.5), 2)
    known = sum(int((own != UNKNOWN).any(axis=1).sum()) for one in labelled for own in one.labels.values())
    steps = int(np.clip(round(18 * known**0.5, -2), 400, 1500))
    few = clips and len(labelled) < 0.5 * len(recordings) and schema.levels[0].entity_type is None
    if clips:
        batch = Packing(rows, frames, late_start=0.55, speed=0.5, stretches=0.6)
    else:
        batch = Packing(rows, frames, 1.0, 0.4, _WINDOW, by_length=True, lead_in=40, roam=True, splice=0.6)
        batch = replace(batch, stretches=0.5 if background else 0.7)
    training = Training(steps // 2 if few else steps, batch, augmentation, objective, self_training=2 * few)
    training = replace(training, synthesis=_SYNTHESIS)
    bouts = [run.length for one in labelled for own in one.labels.values() for row in own.T for run in runs(row)]
    patience = round(float(np.clip(np.percentile(bouts, 20) / 6, 1, 6)), 1)
    pipeline = Pipeline(passes=Passes(mirror=augmentation.mirror > 0), patience=patience, revised_forecast=True)
    return Recipe(0, Architecture(types=_types(intake, schema, entities), synthesiser_width=96), pipeline, training)


def _types(intake: Intake, schema: Schema, entities: int) -> dict[str, TypeSpec]:
    types = {}
    for kind in schema.types:
        twins = tuple(other.name for other in schema.types if other is not kind)
        types[kind.name] = TypeSpec((kind.name,) * (entities > 1), likelihood="laplace", twins=twins)
        if kind.skeleton:
            types[kind.name] = replace(types[kind.name], features="posture", aligned=intake.up == "none")
    return types


def _augmentation(intake: Intake, schema: Schema) -> Augmentation:
    skeleton = schema.types[0].skeleton
    if skeleton is None:
        return Augmentation(mirror=0.0, value_stretch=0.1)
    # Nothing says what plain features would be in a mirror.
    mirror = 0.5 * (is_symmetric(skeleton) and not intake.columns)
    turn = np.pi if intake.up == "none" else 0.6 if skeleton.dimensions == 3 else 0.1
    return Augmentation(mirror, round(turn, 2), stretch=0.18, offset=0.04, hide=0.08)
