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
from svrnn_jax.model.pooling import Arrays, share
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.trees import select

type Carries = dict[str, tuple[Carry, ...]]
"""By entity type: the carry of each layer of cells."""
type EncoderStates = dict[str, Arrays]
"""By entity type: the state of its `Encoder`. An encoder that is a plain module has no entry."""
type Projections = dict[str, list[Array]]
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
        """The same model with no synthesiser."""
        params = {role: weights for role, weights in self.params.items() if role != "synthesiser"}
        return Model(self.spec.without_synthesiser, params, self.scales)

    def apply(self, role: str, owner: str, *inputs: Any, method: str | None = None) -> Any:
        """Call the network that has this `role` for the entity type or level `owner`, or a `method` of it."""
        return networks(self.spec)[role, owner].apply({"params": self.params[role][owner]}, *inputs, method=method)


class Encoding(NamedTuple):
    """What the model takes from a frame, by entity type. None of it depends on the history."""

    features: Arrays
    projections: Projections
    """The frame's share of the posterior's first layers."""
    drive: Arrays
    """The frame's share of the first cell's input."""
    present: Arrays


class Sample(NamedTuple):
    """The posterior's or the prior's distributions over the labels and the latent, and the values drawn from them."""

    logits: dict[str, Float[Array, "entities parent_classes classes"]]
    labels: dict[str, Float[Array, "entities classes"]]
    gaussians: dict[str, Gaussian]
    latents: Arrays


def encode(
    model: Model, states: EncoderStates, previous: Observation, current: Observation, mirrored: Array, noise: Noise
) -> tuple[EncoderStates, Encoding]:
    """Encode a frame x: measure its features, embed them, and mix the embeddings of entities that see each other."""
    present, inputs = current.present, encoder_inputs(model, previous, current, mirrored, noise)
    updated, embeddings = {}, {}
    for name, x in inputs.items():
        keep = noise.keep(name, "encoder")
        if name in states:
            updated[name], embeddings[name] = model.apply("encoder", name, states[name], x, keep, present[name])
        else:
            embeddings[name] = model.apply("encoder", name, x, keep)
    return updated, mix(model, inputs, embeddings, present, noise)


def encoder_inputs(model: Model, previous: Observation, current: Observation, mirrored: Array, noise: Noise) -> Arrays:
    """Compute the features of every entity type, with any input dropout."""
    inputs = {}
    for name, entity_type in model.spec.entity_types.items():
        inputs[name] = features(model.spec, model.scales, entity_type, previous, current, mirrored)
        if keep := noise.keep(name, "input"):
            inputs[name] *= keep[0]
    return inputs


def mix(model: Model, inputs: Arrays, embeddings: Arrays, present: Arrays, noise: Noise) -> Encoding:
    """Mix each entity's embedding with those that it sees, and project the result for the posterior and the cell."""
    projections, drive = {}, {}
    for name, shared in _shared(model.spec, embeddings, present).items():
        mixed = model.apply("mixing", name, shared, noise.keep(name, "mixing"))
        projections[name] = model.apply("posterior_from_frame", name, mixed)
        drive[name] = model.apply("cell_from_frame", name, mixed)
    return Encoding(inputs, projections, drive, present)


def read_history(spec: Spec, carries: Carries, was_present: Arrays) -> Arrays:
    """Read h: the output of each entity's last cell, joined with the pooled outputs of those that it sees."""
    return _shared(spec, {name: layers[-1][-1] for name, layers in carries.items()}, was_present)


def sample_posterior(model: Model, history: Arrays, encoding: Encoding, given: Arrays | None, noise: Noise) -> Sample:
    """Sample q(y | x, h) and then q(z | x, y, h). Labels that are `given` replace those drawn: see `choose_labels`."""
    projections = jax.tree.map(jnp.add, _project(model, "posterior", history), encoding.projections)
    return _sample(model, "posterior", projections, encoding.present, given, noise)


def sample_prior(model: Model, history: Arrays, was_present: Arrays, given: Arrays | None, noise: Noise) -> Sample:
    """Sample p(y | h) and then p(z | y, h). Labels that are `given` replace those drawn: see `choose_labels`."""
    return _sample(model, "prior", _project(model, "prior", history), was_present, given, noise)


def choose_labels(spec: Spec, logits: Arrays, given: Arrays | None, noise: Noise) -> Arrays:
    """Choose each level's value, parents first: the given label, else a Gumbel-softmax sample, else the probabilities.

    Args:
        logits: By level: entities × classes of the parent × classes.
        given: By level: a class index or `UNKNOWN` for each entity, or entities × classes to pass on as they are.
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


def decode(
    model: Model, entity_type: EntityType, history: Arrays, last_features: Arrays, sample: Sample, noise: Noise
) -> Float[Array, "entities outputs"]:
    """Compute the parameters of p(x | y, z, h). The decoder never sees the frame that it predicts."""
    name = entity_type.name
    last = [last_features[name]] if model.spec.architecture.decoder_sees_last_frame else []
    inputs = jnp.concatenate([history[name], *last, *_labels_and_latent(model.spec, entity_type, sample)], axis=-1)
    return model.apply("decoder", name, inputs, noise.keep(name, "decoder"))


def update_carries(model: Model, carries: Carries, history: Arrays, encoding: Encoding, sample: Sample) -> Carries:
    """Advance the recurrence, h ← f(x, y, z, h). The carry of an absent entity stays as it is."""
    sizes, updated = model.spec.architecture, {}
    for name, entity_type in model.spec.entity_types.items():
        others = [history[name][:, sizes.cell_layers[-1] :]] if sizes.cell_sees_others else []
        inputs = jnp.concatenate([*_labels_and_latent(model.spec, entity_type, sample), *others], axis=-1)
        new = model.apply("cell", name, carries[name], encoding.drive[name], inputs)
        updated[name] = select(encoding.present[name], new, carries[name])
    return updated


def labels_of(spec: Spec, entity_type: EntityType, labels: Arrays, entities: int) -> list[Array]:
    """List the values of a type's levels and of the scene's, each as `entities` × classes."""
    levels = spec.levels_of(entity_type)
    return [jnp.broadcast_to(labels[level.name], (entities, len(level.classes))) for level in levels]


def _shared(spec: Spec, values: Arrays, present: Arrays) -> Arrays:
    return {name: jnp.concatenate(share(spec, name, values, present), axis=-1) for name in spec.entity_types}


def _project(model: Model, side: str, history: Arrays) -> Projections:
    return {name: model.apply(f"{side}_from_history", name, joined) for name, joined in history.items()}


def _sample(
    model: Model, side: str, projections: Projections, present: Arrays, given: Arrays | None, noise: Noise
) -> Sample:
    """Sample the labels and then the latents from the heads of one `side`, which is "posterior" or "prior"."""
    spec, logits = model.spec, {}
    for level in spec.schema.levels:
        types = [entity_type for entity_type in spec.schema.types if level in spec.levels_of(entity_type)]
        inputs = [projections[entity_type.name][1 + spec.levels_of(entity_type).index(level)] for entity_type in types]
        masks = [present[entity_type.name] for entity_type in types]
        keeps = [noise.keep(entity_type.name, f"{side}_label/{level.name}") for entity_type in types]
        logits[level.name] = model.apply(f"{side}_label", level.name, inputs, masks, keeps)
    labels = choose_labels(spec, logits, given, noise)
    gaussians, latents = {}, {}
    for name, entity_type in spec.entity_types.items():
        conditions, keep = labels_of(spec, entity_type, labels, len(present[name])), noise.keep(name, f"{side}_latent")
        mean, scale = gaussians[name] = model.apply(f"{side}_latent", name, projections[name][0], conditions, keep)
        latents[name] = mean if noise.normal is None else mean + scale * noise.normal[name]
    return Sample(logits, labels, gaussians, latents)


def _labels_and_latent(spec: Spec, entity_type: EntityType, sample: Sample) -> list[Array]:
    latent = sample.latents[entity_type.name]
    return [*labels_of(spec, entity_type, sample.labels, len(latent)), latent]
