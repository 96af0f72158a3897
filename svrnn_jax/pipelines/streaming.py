"""A trained SVRNN as pure `init` and `step` functions, on frames in the training files' units."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Float

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.limits import MAX_ENTITIES
from svrnn_jax.data.recording import UNKNOWN
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.pipelines.svrnn import SvrnnPredictor
from svrnn_jax.tasks.filtering import Passes
from svrnn_jax.tasks.generate import mean_future
from svrnn_jax.tasks.stream import Output, StreamSettings, StreamState, initial_stream_state, stream_step

type FlatState = Float[Array, "state"]


class Streaming(NamedTuple):
    """Pure functions. Frames are evenly spaced at the training files' rate, and the state is one array."""

    init: Callable[[], FlatState]
    step: Callable[[FlatState, Float[ArrayLike, "entities columns"]], tuple[FlatState, Output]]
    """NaN is a missing value, and a row of them an absent entity."""
    advance: Callable[[FlatState, Float[ArrayLike, "entities columns"]], FlatState]
    output: Callable[[FlatState], Output]
    """These two are `step` in halves, with the second in NumPy. One transfer from the device is faster than many."""
    forecast: Callable[[FlatState, int], Float[Array, "steps entities columns"]]
    """The mean of that many of the model's steps after the last whole one."""
    vacate: Callable[[FlatState, int], FlatState]
    """Forget the entity in that row, so that another can take it."""
    columns: tuple[str, ...]
    entities: int


def make_streaming(predictor: Predictor, entities: int | None = None) -> Streaming:
    """Build the functions, with room for `entities`, or for as many as a training recording had."""
    if not isinstance(predictor, SvrnnPredictor):
        raise UserError(
            f"The model {predictor.name} cannot be streamed or exported. "
            "Use `svrnn predict`, or train one on poses or sensors."
        )
    preprocessor, pipeline, model = predictor.file_preprocessor, predictor.pipeline, predictor.model
    entities = preprocessor.entities if entities is None else entities
    if not 1 <= entities <= MAX_ENTITIES:
        raise UserError(f"--entities is {entities}. Give 1 to {MAX_ENTITIES}.")
    if pipeline.smoothing > 1:
        raise UserError("This model smooths its frames, which a stream does not. Train with pipeline.smoothing=1.")
    coordinates = (f"{joint}_{axis}" for joint in preprocessor.joints for axis in "xyz"[: preprocessor.axes])
    columns = (*coordinates, *preprocessor.columns)
    types = predictor.schema.types
    to_model = {each.name: preprocessor.to_model_axes if each.skeleton else np.ones((1, 1)) for each in types}
    passes = Passes(pipeline.passes.mirror)
    temperatures = {level: calibration.frames for level, calibration in predictor.calibration.items()}
    settings = StreamSettings(
        tuple(passes.mirrored.tolist()), preprocessor.clock.stride, pipeline.patience, temperatures
    )

    shapes = jax.eval_shape(lambda: initial_stream_state(model, settings, entities))
    start = jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), shapes)
    flat_start, unflatten = ravel_pytree(start)
    # Where in the flat state each array of the output lies.
    _, unflatten_indices = ravel_pytree(jax.tree.map(np.int32, start))
    output_indices = jax.tree.leaves(jax.device_get(unflatten_indices(jnp.arange(len(flat_start))).output))
    output_leaves, output_structure = jax.tree.flatten(start.output)

    @jax.jit
    def step(flat: FlatState, frame: ArrayLike) -> tuple[FlatState, Output]:
        if np.shape(frame) != (entities, len(columns)):
            raise UserError(f"A frame is shaped {np.shape(frame)}. Give entities × columns: {entities, len(columns)}.")
        parts = jnp.split(jnp.asarray(frame, jnp.float32), [entity_type.size for entity_type in types[:-1]], axis=1)
        values = {name: _transform(part, to_model[name]) for name, part in zip(to_model, parts, strict=True)}
        state = stream_step(model, settings, unflatten(flat), values)
        return ravel_pytree(state)[0], state.output

    def output(flat: FlatState) -> Output:
        values, pairs = np.asarray(flat), zip(output_indices, output_leaves, strict=True)
        return jax.tree.unflatten(output_structure, [values[indices].astype(like.dtype) for indices, like in pairs])

    def forecast(flat: FlatState, steps: int) -> Array:
        state: StreamState = unflatten(flat)
        runs = jax.tree.map(lambda leaf: leaf[:, None], state.runs._replace(previous=state.runs.previous.bridged))
        hidden = {level: jnp.full((1, steps, len(lead)), UNKNOWN) for level, lead in state.leads.items()}
        given = Frame({}, {}, hidden, *jnp.zeros((2, 1, steps), bool)) if pipeline.revised_forecast else None
        future = mean_future(model, passes, steps, runs, given, jax.random.key(0))
        return jnp.concatenate([_transform(future[name][0, 0], np.linalg.inv(to_model[name])) for name in to_model], -1)

    def vacate(flat: FlatState, slot: int) -> FlatState:
        state: StreamState = unflatten(flat)
        runs = jax.tree.map(lambda leaf: leaf.at[:, slot].set(False) if leaf.ndim > 1 else leaf, state.runs)
        beliefs, leads = dict(state.output.beliefs), dict(state.leads)
        for name in (level.name for level in predictor.levels if level.entity_type):
            beliefs[name], leads[name] = _clear_row((beliefs[name], leads[name]), slot)
        totals, cleared_output = _clear_row(state.totals, slot), state.output._replace(beliefs=beliefs)
        return ravel_pytree(state._replace(runs=runs, totals=totals, leads=leads, output=cleared_output))[0]

    advance = jax.jit(lambda flat, frame: step(flat, frame)[0])
    jitted_forecast = jax.jit(forecast, static_argnums=1)
    return Streaming(lambda: flat_start, step, advance, output, jitted_forecast, jax.jit(vacate), columns, entities)


def _transform(values: Array, matrix: np.ndarray) -> Array:
    """Multiply each point in the last axis of `values` by `matrix`."""
    points = values.reshape(*values.shape[:-1], -1, len(matrix))
    return jnp.matmul(points, matrix.astype(np.float32), precision="highest").reshape(values.shape)


def _clear_row[Tree](tree: Tree, row: int) -> Tree:
    return jax.tree.map(lambda leaf: leaf.at[row].set(False), tree)
