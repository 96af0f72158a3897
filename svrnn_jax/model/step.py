"""One frame of one scene: `step` takes in a recorded frame, and `generate` makes one up."""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from svrnn_jax.data.batching import Frame
from svrnn_jax.distributions import LIKELIHOODS, gaussian_kl
from svrnn_jax.losses import FrameTerms, reconstruction_loss
from svrnn_jax.model import features, parts
from svrnn_jax.model.features import Observation
from svrnn_jax.model.geometry import as_values
from svrnn_jax.model.networks import CELLS, Encoder, networks
from svrnn_jax.model.noise import Noise
from svrnn_jax.model.parts import Arrays, Carries, EncoderStates, Encoding, Model, Sample
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.trees import reset, select


class State(NamedTuple):
    """Everything that the model keeps of the past. Every array starts at zero, and all but `mirrored` have entities
    along their first axis."""

    carries: Carries
    previous: Observation
    features: Arrays
    """The features of the previous frame."""
    mirrored: Array
    encoders: EncoderStates

    @property
    def slots(self) -> dict[str, int]:
        """The number of entities of each type that there is room for."""
        return {name: seen.shape[-2] for name, seen in self.previous.seen.items()}


class StepOutput(NamedTuple):
    """What a recorded frame gives: the logits of its labels by level, and the terms of the bound by entity type."""

    posterior_logits: Arrays
    prior_logits: Arrays
    terms: dict[str, FrameTerms]
    misfit: Arrays
    """Two numbers: how much less likely the values are than the decoder's mean, in nats, and how many there are."""


class Proposal(NamedTuple):
    """A generated frame before the model takes it in."""

    history: Arrays
    prior: Sample
    points: Arrays


class Generated(NamedTuple):
    """A generated frame, the labels that it was generated under, and the prior's probabilities for them."""

    frame: Observation
    labels: Arrays
    beliefs: Arrays


def initial_state(spec: Spec, slots: dict[str, int]) -> State:
    """Make the state before the first frame of a scene with room for `slots` entities of each type."""
    carries, inputs, encoders = {}, {}, {}
    for name, entity_type in spec.entity_types.items():
        entities = slots[name]
        if isinstance(encoder := networks(spec)["encoder", name], Encoder):
            encoders[name] = {key: jnp.zeros((entities, *shape)) for key, shape in encoder.state_shapes().items()}
        carries[name] = tuple(initial_carry(spec, entities, width) for width in spec.architecture.cell_layers)
        inputs[name] = jnp.zeros((entities, features.feature_count(spec, entity_type)))
    return State(carries, features.blank_observation(spec, slots), inputs, jnp.zeros((), bool), encoders)


def initial_carry(spec: Spec, entities: int, width: int) -> tuple[Array, ...]:
    """Make the carry of one of the model's cells, at zero."""
    return tuple(jnp.zeros((entities, width)) for _ in range(CELLS[spec.architecture.cell].carries))


def slots_of(frames: Frame) -> dict[str, int]:
    """Count the entities of each type that `frames` has room for."""
    return {name: values.shape[-2] for name, values in frames.values.items()}


def step(model: Model, state: State, frame: Frame, noise: Noise) -> tuple[State, StepOutput]:
    """Take in one frame. Its known labels are fed to the model, and the rest are inferred."""
    previous, last_features, encoders = reset(frame.first, (state.previous, state.features, state.encoders))
    current = features.with_tracks(model.spec, previous.tracks, features.observation(model.spec, frame))
    encoders, encoding = parts.encode(model, encoders, previous, current, frame.mirrored, noise)
    carries, history, posterior = recurrent_step(
        model, state.carries, previous.present, frame.first, encoding, frame.labels, noise
    )
    output = score_frame(model, history, last_features, previous, current, posterior, noise)
    return State(carries, current, encoding.features, frame.mirrored, encoders), output


def recurrent_step(
    model: Model, carries: Carries, was_present: Arrays, first: Array, encoding: Encoding, labels: Arrays, noise: Noise
) -> tuple[Carries, Arrays, Sample]:
    """Do the part of `step` that feeds the recurrence. Return the new carries, the old history and the posterior."""
    carries = reset(first, carries)
    history = parts.read_history(model.spec, carries, was_present)
    posterior = parts.sample_posterior(model, history, encoding, labels, noise)
    return parts.update_carries(model, carries, history, encoding, posterior), history, posterior


def score_frame(
    model: Model,
    history: Arrays,
    last_features: Arrays,
    previous: Observation,
    current: Observation,
    posterior: Sample,
    noise: Noise,
) -> StepOutput:
    """Do the part of `step` that nothing later depends on: the priors, the decoder and the terms of the bound."""
    prior = parts.sample_prior(model, history, previous.present, posterior.labels, noise)
    terms, misfit = {}, {}
    for name, entity_type in model.spec.entity_types.items():
        likelihood = LIKELIHOODS[model.spec.of(entity_type).likelihood]
        outputs = parts.decode(model, entity_type, history, last_features, posterior, noise)
        points, valid = features.target(model.spec, model.scales, entity_type, previous, current)
        scored, log_prob = jnp.repeat(valid, entity_type.point_size, axis=-1), partial(likelihood.log_prob, outputs)
        nats = reconstruction_loss(log_prob, as_values(points), scored)
        nats_of_mean = reconstruction_loss(log_prob, likelihood.mean(outputs), scored)
        terms[name] = FrameTerms(nats, gaussian_kl(posterior.gaussians[name], prior.gaussians[name]))
        misfit[name] = jnp.stack([jnp.sum(nats - nats_of_mean), scored.sum()])
    return StepOutput(posterior.logits, prior.logits, terms, misfit)


def generate(model: Model, state: State, given: Frame | None, noise: Noise) -> tuple[State, Generated]:
    """Generate the next frame from the prior (Eq. 1), for the points that the last frame had.

    Labels in `given` steer it. Entities in `given` are not generated: they are taken in, with an inferred latent.
    """
    return accept(model, state, propose(model, state, given.labels if given else None, noise), given, noise)


def propose(model: Model, state: State, labels: Arrays | None, noise: Noise) -> Proposal:
    """Do the first half of `generate`: draw labels and a latent from the prior, and decode their mean frame."""
    spec, previous = model.spec, state.previous
    history = parts.read_history(spec, state.carries, previous.present)
    prior = parts.sample_prior(model, history, previous.present, labels, noise)
    points = {}
    for name, entity_type in spec.entity_types.items():
        outputs = parts.decode(model, entity_type, history, state.features, prior, noise)
        mean = LIKELIHOODS[spec.of(entity_type).likelihood].mean(outputs)
        points[name] = features.from_target(spec, model.scales, entity_type, previous, mean)
    return Proposal(history, prior, points)


def accept(
    model: Model, state: State, proposal: Proposal, given: Frame | None, noise: Noise
) -> tuple[State, Generated]:
    """Do the second half of `generate`: take in the proposed frame, with the given entities in place of their own."""
    spec, previous, sample = model.spec, state.previous, proposal.prior
    points = {name: jnp.where(seen[..., None], proposal.points[name], 0) for name, seen in previous.seen.items()}
    current = Observation(points, previous.seen)
    known = features.observation(spec, given) if given and given.seen else None
    if known:
        points = {name: select(seen, known.points[name], points[name]) for name, seen in known.seen.items()}
        current = Observation(points, {name: seen | previous.seen[name] for name, seen in known.seen.items()})
    current = features.with_tracks(spec, previous.tracks, current)
    encoders, encoding = parts.encode(model, state.encoders, previous, current, state.mirrored, noise)
    if known:
        inferred = parts.sample_posterior(model, proposal.history, encoding, sample.labels, noise).latents
        latents = {name: select(mask, inferred[name], sample.latents[name]) for name, mask in known.present.items()}
        sample = sample._replace(latents=latents)
    carries = parts.update_carries(model, state.carries, proposal.history, encoding, sample)
    generated = Generated(current, sample.labels, beliefs(spec, sample.logits))
    return State(carries, current, encoding.features, state.mirrored, encoders), generated


def beliefs(spec: Spec, logits: Arrays) -> Arrays:
    """Turn each level's logits into probabilities of entities × classes, summed over the classes of its parent."""
    return parts.choose_labels(spec, logits, None, Noise())


def next_beliefs(model: Model, state: State) -> Arrays:
    """Predict each level's class probabilities, as entities × classes, for the frame after the last one seen."""
    present = state.previous.present
    history = parts.read_history(model.spec, state.carries, present)
    return parts.sample_prior(model, history, present, None, Noise()).labels
