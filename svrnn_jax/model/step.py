"""One frame of one scene: `step` takes in a recorded frame, and `generate` makes one up."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from svrnn_jax.data.batching import Frame
from svrnn_jax.distributions import LIKELIHOODS, gaussian_kl
from svrnn_jax.losses import FrameTerms, reconstruction_loss
from svrnn_jax.model.features import (
    Observation,
    blank_observation,
    feature_count,
    followed,
    from_target,
    observation,
    target,
)
from svrnn_jax.model.geometry import as_values
from svrnn_jax.model.networks import networks
from svrnn_jax.model.noise import Noise
from svrnn_jax.model.parts import (
    Arrays,
    Draw,
    Memory,
    Model,
    Percept,
    advance,
    choose_labels,
    decode,
    expect,
    infer,
    perceive,
    recall,
    select,
)
from svrnn_jax.model.spec import Spec


class State(NamedTuple):
    """Everything that the model keeps of the past."""

    memory: Memory
    previous: Observation
    features: Arrays
    """Of the previous frame."""
    mirrored: Array

    @property
    def slots(self) -> dict[str, int]:
        return {name: seen.shape[-2] for name, seen in self.previous.seen.items()}


class Evidence(NamedTuple):
    """What a recorded frame gives: the beliefs about its labels, and the arguments of the bound."""

    posterior_logits: Arrays
    prior_logits: Arrays
    terms: dict[str, FrameTerms]
    misfit: Arrays
    """By entity type: how much less likely the values are than the decoder's mean, in nats, and their number."""


class Proposal(NamedTuple):
    """A generated frame before the model takes it in."""

    history: Arrays
    draw: Draw
    points: Arrays


class Imagined(NamedTuple):
    """A generated frame, the labels that it was generated under, and the prior's probabilities for them."""

    frame: Observation
    labels: Arrays
    beliefs: Arrays


def initial_state(spec: Spec, slots: dict[str, int]) -> State:
    """The state before the first frame of a scene with room for `slots` entities of each type."""
    sizes = spec.architecture
    memory, inputs = {}, {}
    for kind in spec.schema.types:
        entities, carries = slots[kind.name], range(networks(spec)["cell", kind.name].cell.carries)
        memory[kind.name] = tuple(tuple(jnp.zeros((entities, width)) for _ in carries) for width in sizes.cell_layers)
        inputs[kind.name] = jnp.zeros((entities, feature_count(spec, kind)))
    return State(memory, blank_observation(spec, slots), inputs, jnp.zeros((), bool))


def slots_of(frames: Frame) -> dict[str, int]:
    return {name: values.shape[-2] for name, values in frames.values.items()}


def step(model: Model, state: State, frame: Frame, noise: Noise) -> tuple[State, Evidence]:
    """Take in one frame. Its known labels are fed to the model, and the rest are inferred."""
    previous, last_features = forget(frame.first, (state.previous, state.features))
    current = followed(model.spec, previous.tracks, observation(model.spec, frame))
    percept = perceive(model, previous, current, frame.mirrored, noise)
    memory, history, posterior = recur(model, state.memory, previous.present, frame.first, percept, frame.labels, noise)
    evidence = explain(model, history, last_features, previous, current, posterior, noise)
    return State(memory, current, percept.features, frame.mirrored), evidence


def generate(model: Model, state: State, given: Frame | None, noise: Noise) -> tuple[State, Imagined]:
    """Make up the next frame from the prior (Eq. 1), for the points that the last frame had.

    Labels in `given` steer it. Entities in `given` are not generated: they are taken in, with an inferred latent.
    """
    return accept(model, state, propose(model, state, given.labels if given else None, noise), given, noise)


def propose(model: Model, state: State, labels: Arrays | None, noise: Noise) -> Proposal:
    """The first half of `generate`: labels and a latent from the prior, and the decoder's mean."""
    spec, previous = model.spec, state.previous
    history = recall(spec, state.memory, previous.present)
    draw = expect(model, history, previous.present, labels, noise)
    points = {}
    for kind in spec.schema.types:
        mean = LIKELIHOODS[spec.of(kind).likelihood].mean(decode(model, kind, history, state.features, draw, noise))
        points[kind.name] = from_target(spec, model.scales, kind, previous, mean)
    return Proposal(history, draw, points)


def accept(model: Model, state: State, proposal: Proposal, given: Frame | None, noise: Noise) -> tuple[State, Imagined]:
    """The second half of `generate`: take in the proposed frame, with the given entities in place of their own."""
    spec, previous, history, draw = model.spec, state.previous, proposal.history, proposal.draw
    points = {name: jnp.where(seen[..., None], proposal.points[name], 0) for name, seen in previous.seen.items()}
    current = Observation(points, previous.seen)
    known = observation(spec, given) if given and given.seen else None
    if known:
        current = Observation(
            {name: select(seen, known.points[name], points[name]) for name, seen in known.seen.items()},
            {name: seen | previous.seen[name] for name, seen in known.seen.items()},
        )
    current = followed(spec, previous.tracks, current)
    percept = perceive(model, previous, current, state.mirrored, noise)
    if known:
        inferred = infer(model, history, percept, draw.labels, noise).latents
        latents = {name: select(there, inferred[name], draw.latents[name]) for name, there in known.present.items()}
        draw = draw._replace(latents=latents)
    memory = advance(model, state.memory, history, percept, draw)
    return State(memory, current, percept.features, state.mirrored), Imagined(
        current, draw.labels, beliefs(spec, draw.logits)
    )


def beliefs(spec: Spec, logits: Arrays) -> Arrays:
    """Each level's class probabilities, summed over the classes of its parent."""
    return choose_labels(spec, logits, None, Noise())


def next_beliefs(model: Model, state: State) -> Arrays:
    """The class probabilities expected of the frame after the last one seen."""
    present = state.previous.present
    return expect(model, recall(model.spec, state.memory, present), present, None, Noise()).labels


def forget[Tree](first: Array, past: Tree) -> Tree:
    """Zero `past` where a recording starts."""
    return select(first, jax.tree.map(jnp.zeros_like, past), past)


def recur(
    model: Model, memory: Memory, was_present: Arrays, first: Array, percept: Percept, labels: Arrays, noise: Noise
) -> tuple[Memory, Arrays, Draw]:
    """The part of `step` that feeds the recurrence: the new memory, the history before it, and the posterior."""
    memory = forget(first, memory)
    history = recall(model.spec, memory, was_present)
    posterior = infer(model, history, percept, labels, noise)
    return advance(model, memory, history, percept, posterior), history, posterior


def explain(
    model: Model,
    history: Arrays,
    last_features: Arrays,
    previous: Observation,
    current: Observation,
    posterior: Draw,
    noise: Noise,
) -> Evidence:
    """The part of `step` that nothing later depends on: the priors, the decoder and the terms of the bound."""
    spec = model.spec
    prior = expect(model, history, previous.present, posterior.labels, noise)
    terms, misfit = {}, {}
    for kind in spec.schema.types:
        _, log_prob, mean = LIKELIHOODS[spec.of(kind).likelihood]
        outputs = decode(model, kind, history, last_features, posterior, noise)
        points, valid = target(spec, model.scales, kind, previous, current)
        scored = jnp.repeat(valid, kind.point_size, axis=-1)
        nats, least = (
            reconstruction_loss(partial(log_prob, outputs), own, scored) for own in (as_values(points), mean(outputs))
        )
        terms[kind.name] = FrameTerms(nats, gaussian_kl(posterior.gaussians[kind.name], prior.gaussians[kind.name]))
        misfit[kind.name] = jnp.stack([jnp.sum(nats - least), scored.sum()])
    return Evidence(posterior.logits, prior.logits, terms, misfit)
