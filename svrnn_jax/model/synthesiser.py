"""Synthesis: generating from the prior, with each step revised by a small recurrent network.

The history soon knows what is happening, so the decoder ignores a label that says otherwise, and the latent of one
frame holds too little to make futures differ. The synthesiser is given the label asked for and a style, which is
noise that lasts for a whole future. Recognition and the plain forecast never use it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.recording import EntityType
from svrnn_jax.model.features import FEATURE_LIMIT, in_body_frame, observation, target_unit
from svrnn_jax.model.geometry import as_points, as_values, hold_bones
from svrnn_jax.model.networks import Carry
from svrnn_jax.model.noise import Noise, draw_noise
from svrnn_jax.model.parts import Arrays, Model, labels_of
from svrnn_jax.model.pooling import share
from svrnn_jax.model.recurrence import scan
from svrnn_jax.model.scans import imagine
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.step import Generated, State, accept, initial_carry, propose


class Style(NamedTuple):
    """What stays the same through one future."""

    codes: Arrays
    """By entity type: entities × `style_size` random numbers. Zero is the typical future."""
    rigid: ArrayLike
    """Whether bones keep their lengths. A motion's do, but those of an expected pose shrink with doubt."""


class SynthesisState(NamedTuple):
    """What synthesis carries from frame to frame."""

    svrnn: State
    carries: dict[str, Carry]
    """The synthesiser's, by entity type."""
    style: Style


def initial_synthesis_state(spec: Spec, state: State, style: Style) -> SynthesisState:
    """Start a future in this `style` from the model's `state`."""
    carries = {name: initial_carry(spec, n, spec.architecture.synthesiser_width) for name, n in state.slots.items()}
    return SynthesisState(state, carries, style)


def mean_style(spec: Spec, slots: dict[str, int]) -> Style:
    """Make the style of a mean forecast, for `slots` entities of each type."""
    return Style({name: jnp.zeros((count, spec.architecture.style_size)) for name, count in slots.items()}, rigid=False)


def sample_future(
    model: Model, state: State, given: Frame, key: PRNGKeyArray, spread: ArrayLike, temperature: float = 0.0
) -> Generated:
    """Draw a style and each frame's noise, and `synthesise` with them.

    Args:
        spread: The factor on all of that noise. 0 leaves none.
        temperature: Of the sampled labels, as in `draw_noise`.
    """
    noise_key, *style_keys = jax.random.split(key, 1 + len(state.slots))
    noise = draw_noise(model.spec, noise_key, state.slots, len(given.first), temperature=temperature)
    codes = {
        name: jax.random.normal(style_key, (state.slots[name], model.spec.architecture.style_size))
        for name, style_key in zip(sorted(state.slots), style_keys, strict=True)
    }
    normal, gumbel, codes = jax.tree.map(lambda draws: spread * draws, (noise.normal, noise.gumbel, codes))
    return synthesise(model, state, given, noise._replace(normal=normal, gumbel=gumbel), Style(codes, rigid=True))


def synthesise(model: Model, state: State, given: Frame, noise: Noise, style: Style) -> Generated:
    """Generate one frame for each of `given`. Without a synthesiser this is `imagine`, as in the paper."""
    if not model.spec.architecture.synthesiser_width:
        return imagine(model, state, len(given.first), given, noise)[1]
    return scan(synthesis_step, model, initial_synthesis_state(model.spec, state, style), (given, noise))[1]


def synthesis_step(model: Model, carried: SynthesisState, inputs: tuple) -> tuple[SynthesisState, Generated]:
    """Do `generate` for `inputs`, which is `(given, noise)`, and let the synthesiser revise the proposed frame."""
    (state, carries, style), (given, noise) = carried, inputs
    spec, previous, present = model.spec, state.previous, state.previous.present
    proposal = propose(model, state, given.labels, noise)
    asked = {level.name: jax.nn.one_hot(given.labels[level.name], len(level.classes)) for level in spec.schema.levels}
    known = observation(spec, given) if given.seen else jax.tree.map(jnp.zeros_like, previous)
    anyone_given = jnp.concatenate(list(known.present.values())).any()

    def in_target_units(entity_type: EntityType, change: Array) -> Array:
        return in_body_frame(entity_type, previous, change / target_unit(spec, model.scales, entity_type))

    proposed_changes, entity_inputs = {}, {}
    for name, entity_type in spec.entity_types.items():
        proposed_changes[name] = in_target_units(entity_type, proposal.points[name] - previous.points[name])
        # How far a given entity is from where the model expected it.
        error = in_target_units(entity_type, known.points[name] - proposal.points[name])
        error = jnp.where((known.seen[name] & previous.seen[name])[..., None], error, 0)
        motion = jnp.hstack([as_values(proposed_changes[name]), as_values(error)]).clip(-FEATURE_LIMIT, FEATURE_LIMIT)
        entity_inputs[name] = jnp.hstack([jax.lax.stop_gradient(motion), state.features[name], carries[name][-1]])
    points, updated = {}, {}
    for name, entity_type in spec.entity_types.items():
        entities = state.slots[name]
        scene = jnp.hstack([proposal.history[name], *share(spec, name, entity_inputs, present)])
        flags = jnp.broadcast_to(jnp.array([anyone_given, style.rigid], float), (entities, 2))
        labels, codes = labels_of(spec, entity_type, asked, entities), share(spec, name, style.codes, present)
        conditions = jnp.hstack([*labels, *codes, flags])
        updated[name], gain, addition = model.apply("synthesiser", name, carries[name], scene, conditions)
        change = gain[..., None] * proposed_changes[name] + as_points(entity_type, addition)
        change = in_body_frame(entity_type, previous, change, inverse=True)
        revised = previous.points[name] + target_unit(spec, model.scales, entity_type) * change
        rigid = hold_bones(entity_type, revised, previous.points[name], previous.seen[name])
        points[name] = jnp.where(style.rigid, rigid, revised)
    state, generated = accept(model, state, proposal._replace(points=points), given, noise)
    # Training follows the positions alone. Going back through the other networks as well would double its cost.
    state = jax.lax.stop_gradient(state)._replace(previous=state.previous)
    return SynthesisState(state, updated, style), generated
