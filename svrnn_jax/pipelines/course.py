"""Training the SVRNN on readings, with everything derived from them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svrnn_jax.data.batching import entity_slots
from svrnn_jax.data.memmap import spill_to_disk
from svrnn_jax.data.recording import Recording, Schema
from svrnn_jax.model.spec import Spec
from svrnn_jax.pipelines.recipe import Recipe
from svrnn_jax.pipelines.skeleton import Predictor, fit, total_steps
from svrnn_jax.preprocess.preprocessor import Intake, as_pieces
from svrnn_jax.training.parallel import training_team


class Course(NamedTuple):
    intake: Intake
    schema: Schema
    recipe: Recipe

    @property
    def spec(self) -> Spec:
        return Spec(self.schema, self.recipe.model)

    def train(self, jobs: Sequence[tuple[Path, Sequence[Recording]]], generating: int = 0) -> list[Predictor]:
        """One model for each folder and its `fitted` readings, side by side. Each resumes from its folder.

        Only the first `generating` of them get a synthesiser.
        """
        specs = [self.spec if index < generating else self.spec.without_synthesiser for index in range(len(jobs))]
        recipe, steps = self.recipe, [as_steps(self.intake, self.schema, readings) for _, readings in jobs]
        slots = entity_slots(self.schema, [one for own in steps for one in own])

        def trained(index: int) -> Predictor:
            inputs, folder = (specs[index], recipe.pipeline, recipe.training, steps[index]), jobs[index][0]
            found = fit(*inputs, seed=recipe.seed, folder=folder, slots=slots, **team.place(index))
            return replace(found[0], intake=self.intake)

        with training_team(sum(total_steps(spec, recipe.training) for spec in specs)) as team:
            return team.run(trained, range(len(jobs)))


def as_steps(intake: Intake, schema: Schema, readings: Sequence[Recording]) -> list[Recording]:
    """`fitted` readings in the model's steps, less the pieces in which nobody is seen."""
    recordings = (piece.recording for one in readings for piece in as_pieces(intake, schema, one))
    return spill_to_disk(one for one in recordings if any(np.isfinite(values).any() for values in one.values.values()))
