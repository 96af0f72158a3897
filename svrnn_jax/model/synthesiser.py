"""Synthesis: generating from the prior, with each step revised by a small recurrent network.

The history soon knows what is happening, so the decoder ignores a label that says otherwise, and the latent of one
frame holds too little to make futures differ. The synthesiser is given the label asked for and a style, which is
noise that lasts for a whole future. Recognition and the plain forecast never use it.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from svrnn_jax.data.batching import Frame
from svrnn_jax.model.features import FEATURE_LIMIT, in_own_frame, observation, target_unit
from svrnn_jax.model.geometry import as_points, as_values, hold_bones
from svrnn_jax.model.networks import CELLS, Carry
from svrnn_jax.model.noise import Noise, draw_noise
from svrnn_jax.model.parts import Arrays, Model, labels_of
from svrnn_jax.model.pooling import share
from svrnn_jax.model.recurrence import scan
from svrnn_jax.model.scans import imagine
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.step import Imagined, State, accept, propose

Carries = dict[str, Carry]


class Manner(NamedTuple):
    """What stays the same through one future."""

    style: Arrays
    """By entity type. Zero is the typical future."""
    rigid: ArrayLike
    """Whether bones keep their lengths. A motion's do, but those of an expected pose shrink with doubt."""


def typical_manner(spec: Spec, slots: dict[str, int], rigid: bool) -> Manner:
    return Manner({name: jnp.zeros((count, spec.architecture.style_size)) for name, count in slots.items()}, rigid)


def draw_future(
    spec: Spec, key: PRNGKeyArray, slots: dict[str, int], frames: int, spread: ArrayLike, temperature: float = 0.0
) -> tuple[Noise, Arrays]:
    """The noise of each frame and the style of one future. `spread` scales both, and 0 leaves none."""
    noise_key, *keys = jax.random.split(key, 1 + len(slots))
    noise = draw_noise(spec, noise_key, slots, frames, temperature=temperature)
    style = {
        name: jax.random.normal(own, (slots[name], spec.architecture.style_size))
        for name, own in zip(sorted(slots), keys, strict=True)
    }
    normal, gumbel, style = jax.tree.map(lambda draws: spread * draws, (noise.normal, noise.gumbel, style))
    return noise._replace(normal=normal, gumbel=gumbel), style


def synthesise(model: Model, state: State, given: Frame, noise: Noise, manner: Manner) -> Imagined:
    """One generated frame for each of `given`. Without a synthesiser this is `imagine`, as in the paper."""
    if not model.spec.architecture.synthesiser_width:
        return imagine(model, state, len(given.first), given, noise)[1]

    def body(model: Model, carried: tuple[State, Carries, Manner], inputs: Any) -> tuple[Any, Imagined]:
        (state, carries), imagined = revised_step(model, *carried, *inputs)
        return (state, carries, carried[-1]), imagined

    return scan(body, model, (state, initial_carries(model.spec, state.slots), manner), (given, noise))[1]


def initial_carries(spec: Spec, slots: dict[str, int]) -> Carries:
    sizes = spec.architecture
    return {
        name: (jnp.zeros((count, sizes.synthesiser_width)),) * CELLS[sizes.cell].carries
        for name, count in slots.items()
    }


def revised_step(
    model: Model, state: State, carries: Carries, manner: Manner, given: Frame, noise: Noise
) -> tuple[tuple[State, Carries], Imagined]:
    spec, previous, present = model.spec, state.previous, state.previous.present
    proposal = propose(model, state, given.labels, noise)
    asked = {level.name: jax.nn.one_hot(given.labels[level.name], len(level.classes)) for level in spec.schema.levels}
    known = observation(spec, given) if given.seen else jax.tree.map(jnp.zeros_like, previous)
    answering = jnp.concatenate(list(known.present.values())).any()
    units = {kind.name: target_unit(spec, model.scales, kind) for kind in spec.schema.types}
    kinds = {kind.name: kind for kind in spec.schema.types}

    def as_step(name: str, change: Array) -> Array:
        return in_own_frame(kinds[name], previous, change / units[name])

    planned = {name: as_step(name, proposal.points[name] - previous.points[name]) for name in units}
    sights = {}
    for name in units:
        compared = (known.seen[name] & previous.seen[name])[..., None]
        surprise = jnp.where(compared, as_step(name, known.points[name] - proposal.points[name]), 0)
        steps = jnp.hstack([as_values(planned[name]), as_values(surprise)]).clip(-FEATURE_LIMIT, FEATURE_LIMIT)
        sights[name] = jnp.hstack([jax.lax.stop_gradient(steps), state.features[name], carries[name][-1]])
    points, updated = {}, {}
    for kind in spec.schema.types:
        name, entities = kind.name, state.slots[kind.name]
        scene = [proposal.history[name], *share(spec, kind, sights, present)]
        flags = jnp.broadcast_to(jnp.array([answering, manner.rigid], float), (entities, 2))
        wishes = [*labels_of(spec, kind, asked, entities), *share(spec, kind, manner.style, present), flags]
        updated[name], gain, addition = model.apply(
            "synthesiser", name, carries[name], jnp.hstack(scene), jnp.hstack(wishes)
        )
        change = in_own_frame(kind, previous, gain[..., None] * planned[name] + as_points(kind, addition), back=True)
        revised = previous.points[name] + units[name] * change
        held = hold_bones(kind, revised, previous.points[name], previous.seen[name])
        points[name] = jnp.where(manner.rigid, held, revised)
    state, imagined = accept(model, state, proposal._replace(points=points), given, noise)
    # Training follows the positions alone. Going back through the other networks as well would double its cost.
    memory, features = jax.lax.stop_gradient((state.memory, state.features))
    return (state._replace(memory=memory, features=features), updated), imagined
