"""A trained model as `init` and `step`, from frames in the training files' units."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Float

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.limits import MOST_ENTITIES
from svrnn_jax.data.recording import UNKNOWN
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.saved import AnyModel
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.tasks.filtering import Passes
from svrnn_jax.tasks.generate import mean_future
from svrnn_jax.tasks.stream import Output, StreamSettings, StreamState, initial_stream_state, stream_step

Flat = Float[Array, "state"]


class Streaming(NamedTuple):
    """Pure functions. Frames are evenly spaced at the training files' rate, and the state is one array."""

    init: Callable[[], Flat]
    step: Callable[[Flat, Float[ArrayLike, "entities columns"]], tuple[Flat, Output]]
    """NaN is a missing value, and a row of them an absent entity."""
    advance: Callable[[Flat, Float[ArrayLike, "entities columns"]], Flat]
    output: Callable[[Flat], Output]
    """These two are `step` in halves, with the second in NumPy. One transfer from the device is faster than many."""
    forecast: Callable[[Flat, int], Float[Array, "steps entities columns"]]
    """The mean of that many of the model's steps after the last whole one."""
    vacate: Callable[[Flat, int], Flat]
    """Forget the entity in that row, so that another can take it."""
    columns: tuple[str, ...]
    entities: int


def of_poses(model: AnyModel, job: str) -> Predictor:
    if not isinstance(model, Predictor):
        raise UserError(f"A model of video cannot {job}. Use `svrnn predict`, or train one on poses or sensors.")
    return model


def column_names(predictor: Predictor) -> tuple[str, ...]:
    intake, axes = predictor.expects, "xyz"[: predictor.model.spec.schema.types[0].point_size]
    return (*(f"{joint}_{axis}" for joint in intake.joints for axis in axes), *intake.columns)


def make_streaming(predictor: Predictor, entities: int | None = None) -> Streaming:
    """With room for `entities`, or for as many as a training recording had."""
    intake, pipeline, model = predictor.expects, predictor.pipeline, predictor.model
    entities, types = intake.entities if entities is None else entities, model.spec.schema.types
    if not 1 <= entities <= MOST_ENTITIES:
        raise UserError(f"--entities is {entities}. Give 1 to {MOST_ENTITIES}.")
    if pipeline.smoothing > 1:
        raise UserError("This model smooths its frames, which a stream does not. Train with pipeline.smoothing=1.")
    passes = Passes(pipeline.passes.mirror)
    temperatures = {name: own.frames for name, own in predictor.calibration.items()}
    habits = StreamSettings(tuple(passes.mirrored.tolist()), intake.clock.stride, pipeline.patience, temperatures)
    start = jax.tree.map(
        lambda like: np.zeros(like.shape, like.dtype),
        jax.eval_shape(lambda: initial_stream_state(model, habits, entities)),
    )
    flat, unflatten = ravel_pytree(start)
    leaves, structure = jax.tree.flatten(start.output)
    numbered = ravel_pytree(jax.tree.map(np.int32, start))[1](jnp.arange(len(flat)))
    places = jax.tree.leaves(jax.device_get(numbered.output))
    turns = [intake.turn(kind.point_size) if kind.skeleton else np.ones((1, 1)) for kind in types]

    def turned(values: Array, turn: np.ndarray) -> Array:
        points = values.reshape(*values.shape[:-1], -1, len(turn))
        return jnp.matmul(points, turn.astype(np.float32), precision="highest").reshape(values.shape)

    @jax.jit
    def step(state: Flat, frame: ArrayLike) -> tuple[Flat, Output]:
        if np.shape(frame) != (entities, width := sum(kind.size for kind in types)):
            raise UserError(f"A frame is shaped {np.shape(frame)}. Give entities × columns: {(entities, width)}.")
        parts = jnp.split(jnp.asarray(frame, jnp.float32), [types[0].size] * (len(types) - 1), axis=1)
        values = {kind.name: turned(own, turn) for kind, own, turn in zip(types, parts, turns, strict=True)}
        live = stream_step(model, habits, unflatten(state), values)
        return ravel_pytree(live)[0], live.output

    def output(state: Flat) -> Output:
        values = np.asarray(state)
        return jax.tree.unflatten(
            structure, [values[own].astype(like.dtype) for own, like in zip(places, leaves, strict=True)]
        )

    def forecast(state: Flat, steps: int) -> Array:
        live: StreamState = unflatten(state)
        runs = jax.tree.map(lambda leaf: leaf[:, None], live.runs._replace(previous=live.runs.previous.bridged))
        hidden = {name: jnp.full((1, steps, len(lead)), UNKNOWN) for name, lead in live.leads.items()}
        given = Frame({}, {}, hidden, *jnp.zeros((2, 1, steps), bool))
        found = mean_future(model, passes, steps, runs, given if pipeline.revised_forecast else None, jax.random.key(0))
        own = (turned(found[kind.name][0, 0], np.linalg.inv(turn)) for kind, turn in zip(types, turns, strict=True))
        return jnp.concatenate(list(own), axis=-1)

    def vacate(state: Flat, slot: int) -> Flat:
        live: StreamState = unflatten(state)
        cleared = jax.tree.map(lambda leaf: leaf.at[:, slot].set(False) if leaf.ndim > 1 else leaf, live.runs)
        held, leads = dict(live.output.beliefs), dict(live.leads)
        for name in (level.name for level in predictor.levels if level.entity_type):
            held[name], leads[name] = jax.tree.map(lambda leaf: leaf.at[slot].set(False), (held[name], leads[name]))
        totals = jax.tree.map(lambda leaf: leaf.at[slot].set(False), live.totals)
        return ravel_pytree(
            live._replace(runs=cleared, totals=totals, leads=leads, output=live.output._replace(beliefs=held))
        )[0]

    advance = jax.jit(lambda state, frame: step(state, frame)[0])
    functions = (lambda: flat, step, advance, output, jax.jit(forecast, static_argnums=1), jax.jit(vacate))
    return Streaming(*functions, column_names(predictor), entities)
