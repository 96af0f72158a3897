"""Small synthetic data, and models to match."""

import http.server
import threading
from contextlib import contextmanager
from functools import cache, partial

import jax
import numpy as np
from msgspec.structs import replace

from svrnn_jax.data.batching import aligned_batch, make_store
from svrnn_jax.data.datasets import sbu, synthetic
from svrnn_jax.data.recording import EntityType, Level, Recording, Schema, Skeleton
from svrnn_jax.model import scans
from svrnn_jax.model.initialise import initial_model
from svrnn_jax.model.parts import Model
from svrnn_jax.model.spec import Architecture, Spec, TypeSpec

imagine = jax.jit(scans.imagine, static_argnums=2)

CLOSED_PORT = "http://127.0.0.1:1"
SMALL = Architecture(
    encoder_layers=(8,),
    mixing_layers=(8,),
    cell_layers=(8,),
    label_width=8,
    latent_layers=(6,),
    latent_size=3,
    decoder_layers=(8,),
    activation="tanh",
)
SMALL_FLAGS = [
    *(f"--config.model.{name}=8" for name in ("encoder_layers", "cell_layers", "label_width", "decoder_layers")),
    *(f"--config.model.{name}=4" for name in ("latent_layers", "latent_size")),
    "--config.training.batch.rows=4",
]

STICK = Skeleton(("root", "left", "right"), root=0, bones=((0, 1), (0, 2)), mirror_pairs=((1, 2),))
PEOPLE = Spec(
    Schema((EntityType("person", 9, STICK),), (Level("action", ("a", "b", "c")),)),
    replace(SMALL, types={"person": TypeSpec(("person",), features="body", likelihood="laplace")}),
)
# Everything at once: two types, three levels in a hierarchy, stacked cells and two likelihoods.
KITCHEN = Spec(
    Schema(
        (EntityType("person", 9, STICK), EntityType("object", 4)),
        (
            Level("activity", ("x", "y")),
            Level("step", ("a", "b", "c"), "person", parent="activity"),
            Level("use", ("p", "q"), "object"),
        ),
    ),
    replace(
        SMALL,
        cell_layers=(6, 8),
        cell_sees_others=True,
        types={
            "person": TypeSpec(("person", "object"), "max", features="body"),
            "object": TypeSpec(("person", "object"), "mean", "bernoulli", predicts="value"),
        },
    ),
)


def random_recording(schema, frames, entities, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    values, labels = {}, {}
    for entity_type in schema.types:
        shape = (frames, entities[entity_type.name], entity_type.size)
        walk = rng.normal(size=shape[1:]) + 0.1 * rng.normal(size=shape).cumsum(axis=0)
        values[entity_type.name] = (walk if entity_type.skeleton else rng.random(shape) < 0.5).astype(np.float32)
        values[entity_type.name][rng.random(shape) < missing] = np.nan
    for level in schema.levels:
        labels[level.name] = rng.integers(-1, len(level.classes), (frames, entities.get(level.entity_type, 1)))
    names = {name: tuple(f"{name}_{slot}" for slot in range(count)) for name, count in entities.items()}
    return Recording(f"scene_{seed}", 100 + np.arange(frames), values, names, labels)


def frames_of(schema, recording, frames=None, slots=None):
    batch = aligned_batch(make_store(schema, [recording], slots), np.arange(1), np.arange(frames or len(recording)))
    return jax.tree.map(lambda rows: np.array(rows[0]), batch)


@cache
def _untrained_model(spec):
    """Kept as arrays, because compiled programs are freed after each file of tests."""
    sample = random_recording(spec.schema, 30, dict.fromkeys(spec.entity_types, 2))
    return jax.device_get(initial_model(spec, jax.random.key(0), frames_of(spec.schema, sample)))


def random_model(spec):
    """Make a model with weights far enough from their start that every path matters."""
    model, rng = _untrained_model(spec), np.random.default_rng(0)
    params = jax.tree.map(lambda leaf: leaf + 0.2 * rng.normal(size=leaf.shape).astype(np.float32), model.params)
    return Model(spec, params, model.scales)


def at(tree, index):
    """Index every leaf in NumPy, which compiles nothing."""
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], tree)


def assert_close(found, expected, tolerance=1e-4):
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, equal_nan=False), found, expected
    )


def write_sbu_layout(folder):
    rng = np.random.default_rng(0)
    for index, pair in enumerate(pair for pairs in sbu.FOLDS.values() for pair in pairs):
        for label in (index % 4, 4 + index % 4):
            metres = synthetic.scene(list(synthetic.SCRIPTS)[label], np.ones(2), rng).reshape(-1, 30, 3)
            rows = ((metres - [1.28, 0.96, 0]) / [-2.56, -1.92, 1.28]).reshape(-1, 90)
            path = folder / "sbu" / pair / f"0{label + 1}" / "001" / "skeleton_pos.txt"
            path.parent.mkdir(parents=True)
            np.savetxt(path, np.c_[50 + np.arange(len(rows)), rows], fmt="%.6g", delimiter=",")
    return folder


@contextmanager
def serving(folder):
    """The address of a server of this folder on loopback."""
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
