"""Fitting the SVRNN: the main training, any rounds of self-training, and the synthesiser."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import jax
import msgspec
import numpy as np
from msgspec.structs import replace

from svrnn_jax.config.derive import Plan, derive
from svrnn_jax.config.schema import Overrides
from svrnn_jax.data.batching import make_store
from svrnn_jax.data.recording import Dataset, Recording
from svrnn_jax.errors import UserError
from svrnn_jax.estimators.self_training import model_labelled
from svrnn_jax.model.parts import Model
from svrnn_jax.model.spec import Spec
from svrnn_jax.pipelines.neighbours import neighbour_graph
from svrnn_jax.pipelines.predictor import Predictor, Task
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.pipelines.svrnn import SvrnnPredictor, smoothed
from svrnn_jax.settings import to_json
from svrnn_jax.storage import write_text
from svrnn_jax.training.loop import Progress, train
from svrnn_jax.training.objective import Terms
from svrnn_jax.training.parallel import CURRENT_POOL
from svrnn_jax.training.update import Stage, Training, TrainState

_MODEL_LABELLED_SHARE = 0.9
"""Of the unlabelled clips, in the last round of self-training. The least sure are the likeliest to be wrong."""


class _LabelsOnly(SvrnnPredictor):
    """An SVRNN whose decoder is untrained, so that only its labels mean anything."""

    def can(self, task: Task) -> bool:
        return task in ("recognise", "anticipate")


def fit_svrnn(dataset: Dataset, overrides: Overrides, workdir: Path) -> Predictor:
    """Derive the preprocessor and the settings from `dataset`, and train an SVRNN. It resumes from `workdir`."""
    path = workdir / "plan.json"
    if not path.exists():
        # Saved, because the checkpoints can only be resumed with the plan that they began with.
        write_text(path, to_json(derive(dataset, overrides)))
    try:
        plan = msgspec.json.decode(path.read_bytes(), type=Plan)
    except msgspec.DecodeError as error:
        raise UserError(f"{path} cannot be read ({error}). Delete it, to derive it again.") from error
    return train_by_plan(plan, dataset, workdir)


def fit_supervised_only(dataset: Dataset, overrides: Overrides, workdir: Path) -> Predictor:
    """Train the same network for as many steps, on the label terms of the labelled recordings alone."""
    plan = derive(dataset, overrides)
    training = plan.config.training
    objective = replace(training.objective, bound_weight=0.0, rollouts=0)
    all_rounds = training.steps * (1 + training.self_training)
    training = replace(training, objective=objective, steps=all_rounds, self_training=0)
    config = replace(plan.config, training=training, model=replace(plan.config.model, synthesiser_width=0))
    labelled = dataset.subset([recording for recording in dataset.recordings if recording.is_labelled])
    predictor = train_by_plan(replace(plan, config=config), labelled, workdir)
    return _LabelsOnly.of(predictor.model, predictor.pipeline, predictor.preprocessor)


def train_by_plan(plan: Plan, dataset: Dataset, workdir: Path) -> SvrnnPredictor:
    """Train an SVRNN with a preprocessor and settings that are already chosen."""
    config, steps = plan.config, plan.training_steps(dataset.recordings)
    spec = Spec(plan.schema, config.model)
    predictor, curves = fit(
        spec, config.pipeline, config.training, steps, seed=config.seed, folder=workdir, slots=dataset.slots
    )
    preprocessor = plan.preprocessor or predictor.preprocessor
    return dataclasses.replace(predictor, preprocessor=preprocessor, curves=curves._asdict())


def total_steps(training: Training, has_synthesiser: bool) -> int:
    """Count the optimiser's steps in all the stages of `fit`."""
    return (1 + training.self_training) * training.steps + (training.synthesis.steps if has_synthesiser else 0)


def fit(
    spec: Spec,
    pipeline: Pipeline,
    training: Training,
    recordings: Sequence[Recording],
    *,
    seed: int,
    folder: Path,
    slots: dict[str, int] | None = None,
    progress: Progress | None = None,
) -> tuple[SvrnnPredictor, Terms]:
    """Train on recordings in the layout of `spec`, and return the predictor with its learning curves.

    Args:
        folder: for checkpoints and TensorBoard's curves. Training resumes from what is there.
        slots: room for this many entities of each type. Fits with the same settings and slots share one program.
        progress: is called with the number of steps done and the latest loss.
    """
    if not recordings:
        raise UserError("There are no recordings. Give at least one.")
    for recording in recordings:
        spec.schema.check(recording)
    if not training.augmentation.mirror:
        # A mirrored pass would only add the guesses of a model that has never seen a mirror image.
        pipeline = replace(pipeline, passes=replace(pipeline.passes, mirror=False))
    has_synthesiser, pool = spec.architecture.synthesiser_width > 0, CURRENT_POOL.get()
    if pool and not progress:
        progress = pool.track(total_steps(training, has_synthesiser))

    def run_stage(spec: Spec, stage: Stage, number: int, name: str, start: Model | None) -> TrainState:
        def report(steps: int, loss: float) -> None:
            if progress:
                progress(number * training.steps + steps, loss)

        store = make_store(spec.schema, smoothed(labelled, pipeline), slots)
        lockstep = pool.lockstep if pool else None
        return jax.device_get(train(spec, stage, store, seed + number, folder / name, report, start, lockstep))

    labelled, rounds, main = list(recordings), training.self_training, Stage.main(training)
    states = [run_stage(spec.without_synthesiser, main, 0, "", None)]
    for number in range(1, 1 + rounds):
        beliefs = SvrnnPredictor.of(jax.device_put(states[-1].model), pipeline).recognise(recordings)
        graph = neighbour_graph(spec.schema, recordings, training.augmentation.mirror > 0)
        labelled, share = list(recordings), _MODEL_LABELLED_SHARE * (number + 1) / (rounds + 1)
        for level in spec.schema.levels:
            if level.entity_type is None:
                labelled = model_labelled(level, labelled, beliefs, graph, share)
        states.append(run_stage(spec.without_synthesiser, main, number, f"round_{number + 1}", states[-1].model))
    model = states[-1].model
    if has_synthesiser:
        model = run_stage(spec, Stage.synthesis(training), 1 + rounds, "synthesis", model).model
    curves = [state.curves for state in states]
    joined = jax.tree.map(lambda *stages: np.concatenate([curve[: training.steps] for curve in stages]), *curves)
    return SvrnnPredictor.of(jax.device_put(model), pipeline), joined
