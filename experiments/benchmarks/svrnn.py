"""The SVRNN's problems, as plain arrays that a peer can take, and our side of them."""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import msgspec
import numpy as np
from flax.traverse_util import flatten_dict
from msgspec.structs import replace

from experiments.benchmarks.harness import Run
from experiments.benchmarks.torch_problem import FUTURES, OBSERVED, STEPS, Problem
from svrnn_jax.cli.configs import bundled_config, load_config
from svrnn_jax.config.schema import Config, with_overrides
from svrnn_jax.data.batching import Frame, make_store, packed_batch
from svrnn_jax.data.datasets import Data, load_dataset
from svrnn_jax.data.recording import Recording
from svrnn_jax.model.geometry import mirror_values
from svrnn_jax.model.initialise import initial_model
from svrnn_jax.model.parts import Model
from svrnn_jax.model.spec import Spec, TypeSpec
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.pipelines.streaming import make_streaming
from svrnn_jax.pipelines.svrnn import SvrnnPredictor
from svrnn_jax.tasks.filtering import Passes
from svrnn_jax.training.update import Stage, Training, initial_train_state, train_steps


class SetUp(NamedTuple):
    predictor: SvrnnPredictor
    training: Training
    batch: Frame
    recording: Recording


def experiment(size: str) -> Config:
    """The demo's model; or the paper's for SBU, with both people sharing weights, on 32 rows of 46 frames."""
    config = load_config(bundled_config("sbu"), "paper") if size == "paper" else load_config(bundled_config("demo"))
    found = with_overrides(Config(), config.to_dict())
    if size != "paper":
        return found
    training = replace(found.training, batch=replace(found.training.batch, rows=32, frames=46), steps_per_dispatch=1)
    return replace(found, model=replace(found.model, types={"person": TypeSpec(("person",), "sum")}), training=training)


def set_up(settings: Config) -> SetUp:
    """An untrained model, and synthetic scenes."""
    dataset = load_dataset(Data("synthetic", scenes=32), None)
    store = make_store(dataset.schema, dataset.recordings)
    batch = packed_batch(store, settings.training.batch, np.random.default_rng(0))
    sample = jax.tree.map(lambda rows: rows[0], batch)
    model = initial_model(Spec(dataset.schema, settings.model), jax.random.key(0), sample)
    predictor = SvrnnPredictor.of(model, Pipeline(passes=Passes(settings.pipeline.passes.mirror)))
    return SetUp(predictor, settings.training, batch, dataset.recordings[0])


def by_name(params: dict[str, Any]) -> dict[str, np.ndarray]:
    """Without the owner in the path, because each role has only one."""
    return {"/".join((path[0], *path[2:])): np.array(own) for path, own in flatten_dict(params).items()}


def as_problem(size: str, ours: SetUp) -> Problem:
    model: Model = ours.predictor.model
    [kind], sizes = model.spec.schema.types, model.spec.architecture
    assert kind.skeleton
    settings = msgspec.to_builtins(sizes) | msgspec.to_builtins(model.spec.of(kind))
    settings |= msgspec.to_builtins(ours.training.objective) | msgspec.to_builtins(ours.training.optimiser)
    return Problem(
        size,
        settings | {"root": kind.skeleton.root, "mirror": ours.predictor.pipeline.passes.mirror},
        by_name(model.params),
        {name: tuple(map(np.array, scale)) for name, scale in model.scales[kind.name].items()},
        np.array(mirror_values(kind, jax.numpy.eye(kind.size))),
        ours.batch.values[kind.name],
        ours.batch.labels["action"][..., 0],
        ours.batch.first,
        ours.recording.values[kind.name],
    )


def problem(size: str, folder: Path) -> Problem:
    return as_problem(size, set_up(experiment(size)))


def train(problem: Problem) -> Run:
    """Augmentation, noise, the loss, its gradient and AdamW, as the training loop dispatches them."""
    ours = set_up(experiment(problem.size))
    stage, key, count = Stage.main(ours.training), jax.random.key(0), ours.training.steps_per_dispatch
    batches = jax.device_put(jax.tree.map(lambda leaf: np.stack([leaf] * count), ours.batch))
    states = [initial_train_state(stage, ours.predictor.model)]

    def call() -> bool:
        states[0], finite = train_steps(stage, key, states[0], batches, count)
        return bool(finite)

    return Run(call, jobs=count)


def stream(problem: Problem) -> Run:
    """From a frame in NumPy to beliefs in NumPy, as `svrnn stream` does it."""
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    live = make_streaming(set_up(experiment(problem.size)).predictor)

    def call() -> None:
        state = live.init()
        for frame in problem.clip:
            state = live.advance(state, frame)
            live.output(state)

    return Run(call, jobs=len(problem.clip))


def generate(problem: Problem) -> Run:
    ours = set_up(experiment(problem.size))
    return Run(lambda: ours.predictor.synthesise([ours.recording[:OBSERVED]], STEPS, FUTURES))
