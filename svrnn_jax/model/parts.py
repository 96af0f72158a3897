"""The small functions that a step and both scans are made of, each written for one frame of one scene."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from svrnn_jax.data.recording import UNKNOWN, EntityType
from svrnn_jax.distributions import Gaussian, gumbel_softmax
from svrnn_jax.model.features import Observation, Scales, features
from svrnn_jax.model.networks import Carry, networks
from svrnn_jax.model.noise import Noise
from svrnn_jax.model.pooling import share
from svrnn_jax.model.spec import Spec

Arrays = dict[str, Array]
"""By entity type or by level, with entities along the first axis."""
Memory = dict[str, tuple[Carry, ...]]
"""By entity type: the carry of each layer."""
Projections = dict[str, list[Array]]
"""By entity type: the first layer of the latent's head, then of the head of each of its levels."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Model:
    """A specification with its weights and normalisation. It is a pytree, so it passes through `jit` and `grad`."""

    spec: Spec = field(metadata={"static": True})
    params: dict[str, dict[str, Any]]
    scales: Scales

    @property
    def without_synthesiser(self) -> "Model":
        params = {role: own for role, own in self.params.items() if role != "synthesiser"}
        return Model(self.spec.without_synthesiser, params, self.scales)

    def apply(self, role: str, owner: str, *inputs: Any) -> Any:
        """Call one of the `networks`."""
        return networks(self.spec)[role, owner].apply({"params": self.params[role][owner]}, *inputs)


class Percept(NamedTuple):
    """What the model takes from a frame. None of it depends on the history."""

    features: Arrays
    projections: Projections
    drive: Arrays
    present: Arrays


class Draw(NamedTuple):
    """One side's distributions over the labels and the latent, and the values that go on."""

    logits: dict[str, Float[Array, "entities parent_classes classes"]]
    labels: dict[str, Float[Array, "entities classes"]]
    gaussians: dict[str, Gaussian]
    latents: Arrays


def perceive(model: Model, previous: Observation, current: Observation, mirrored: Array, noise: Noise) -> Percept:
    spec, present = model.spec, current.present
    inputs, embeddings = {}, {}
    for kind in spec.schema.types:
        inputs[kind.name] = features(spec, model.scales, kind, previous, current, mirrored)
        if keep := noise.keep(kind.name, "input"):
            inputs[kind.name] *= keep[0]
        embeddings[kind.name] = model.apply("encoder", kind.name, inputs[kind.name], noise.keep(kind.name, "encoder"))
    projections, drive = {}, {}
    for kind in spec.schema.types:
        shared = jnp.concatenate(share(spec, kind, embeddings, present), axis=-1)
        mixed = model.apply("mixing", kind.name, shared, noise.keep(kind.name, "mixing"))
        projections[kind.name] = model.apply("posterior_from_frame", kind.name, mixed)
        drive[kind.name] = model.apply("cell_from_frame", kind.name, mixed)
    return Percept(inputs, projections, drive, present)


def recall(spec: Spec, memory: Memory, was_present: Arrays) -> Arrays:
    """Each entity's history, joined with the pooled histories of those that it sees."""
    outputs = {name: layers[-1][-1] for name, layers in memory.items()}
    return {kind.name: jnp.concatenate(share(spec, kind, outputs, was_present), axis=-1) for kind in spec.schema.types}


def infer(model: Model, history: Arrays, percept: Percept, given: Arrays | None, noise: Noise) -> Draw:
    """q(y | x, h) and q(z | x, y, h)."""
    projections = jax.tree.map(jnp.add, _project(model, "posterior", history), percept.projections)
    logits = _label_logits(model, "posterior", projections, percept.present, noise)
    return _draw_latents(
        model, "posterior", projections, logits, choose_labels(model.spec, logits, given, noise), noise
    )


def expect(model: Model, history: Arrays, was_present: Arrays, given: Arrays | None, noise: Noise) -> Draw:
    """p(y | h) and p(z | y, h)."""
    projections = _project(model, "prior", history)
    logits = _label_logits(model, "prior", projections, was_present, noise)
    return _draw_latents(model, "prior", projections, logits, choose_labels(model.spec, logits, given, noise), noise)


def choose_labels(spec: Spec, logits: Arrays, given: Arrays | None, noise: Noise) -> Arrays:
    """Each level's value, parents first: the given label, else a Gumbel-softmax sample, else the probabilities.

    `given` holds class indices, or vectors over the classes that are passed on as they are.
    """
    values: Arrays = {}
    for level in spec.schema.levels:
        table = jax.nn.softmax(logits[level.name])
        value = jnp.sum(values[level.parent][..., None] * table, axis=-2) if level.parent else table[:, 0]
        if noise.gumbel is not None and noise.temperature is not None:
            value = gumbel_softmax(jnp.log(value + 1e-20), noise.gumbel[level.name], noise.temperature)
        if given is not None and given[level.name].ndim == 2:
            value = given[level.name]
        elif given is not None:
            label = given[level.name]
            value = jnp.where(label[:, None] == UNKNOWN, value, jax.nn.one_hot(label, len(level.classes)))
        values[level.name] = value
    return values


def decode(model: Model, kind: EntityType, history: Arrays, last_features: Arrays, draw: Draw, noise: Noise) -> Array:
    """The outputs that describe p(x | y, z, h). The decoder never sees the frame that it predicts."""
    last = [last_features[kind.name]] if model.spec.architecture.decoder_sees_last_frame else []
    inputs = jnp.concatenate([history[kind.name], *last, *_causes(model.spec, kind, draw)], axis=-1)
    return model.apply("decoder", kind.name, inputs, noise.keep(kind.name, "decoder"))


def advance(model: Model, memory: Memory, history: Arrays, percept: Percept, draw: Draw) -> Memory:
    """h ← f(x, y, z, h). An absent entity's memory waits for it."""
    sizes, updated = model.spec.architecture, {}
    for kind in model.spec.schema.types:
        name = kind.name
        others = [history[name][:, sizes.cell_layers[-1] :]] if sizes.cell_sees_others else []
        inputs = jnp.concatenate([*_causes(model.spec, kind, draw), *others], axis=-1)
        new = model.apply("cell", name, memory[name], percept.drive[name], inputs)
        updated[name] = select(percept.present[name], new, memory[name])
    return updated


def labels_of(spec: Spec, kind: EntityType, labels: Arrays, entities: int) -> list[Array]:
    """The values of a type's own levels and of the scene's, with a row for each entity."""
    return [jnp.broadcast_to(labels[level.name], (entities, len(level.classes))) for level in spec.levels_of(kind)]


def select(condition: Array, chosen: Any, otherwise: Any) -> Any:
    """`jnp.where` over two pytrees, with a condition on their leading axes."""
    return jax.tree.map(
        lambda a, b: jnp.where(jnp.expand_dims(condition, range(condition.ndim, a.ndim)), a, b), chosen, otherwise
    )


def _project(model: Model, side: str, history: Arrays) -> Projections:
    return {name: model.apply(f"{side}_from_history", name, joined) for name, joined in history.items()}


def _label_logits(model: Model, side: str, projections: Projections, present: Arrays, noise: Noise) -> Arrays:
    spec, logits = model.spec, {}
    for level in spec.schema.levels:
        kinds = [kind for kind in spec.schema.types if level in spec.levels_of(kind)]
        logits[level.name] = model.apply(
            f"{side}_label",
            level.name,
            [projections[kind.name][1 + spec.levels_of(kind).index(level)] for kind in kinds],
            [present[kind.name] for kind in kinds],
            [noise.keep(kind.name, f"{side}_label/{level.name}") for kind in kinds],
        )
    return logits


def _draw_latents(
    model: Model, side: str, projections: Projections, logits: Arrays, labels: Arrays, noise: Noise
) -> Draw:
    gaussians, latents = {}, {}
    for kind in model.spec.schema.types:
        name, role = kind.name, f"{side}_latent"
        projection = projections[name][0]
        own_labels = labels_of(model.spec, kind, labels, len(projection))
        mean, scale = gaussians[name] = model.apply(role, name, projection, own_labels, noise.keep(name, role))
        latents[name] = mean if noise.normal is None else mean + scale * noise.normal[name]
    return Draw(logits, labels, gaussians, latents)


def _causes(spec: Spec, kind: EntityType, draw: Draw) -> list[Array]:
    latent = draw.latents[kind.name]
    return [*labels_of(spec, kind, draw.labels, len(latent)), latent]
