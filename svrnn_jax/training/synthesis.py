"""The synthesiser's loss: futures that cover the truth, answers to a partner, and motion steered to a label."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.recording import UNKNOWN
from svrnn_jax.model.features import Observation, observation
from svrnn_jax.model.geometry import best_turn, mirror, turn
from svrnn_jax.model.noise import Noise
from svrnn_jax.model.parts import Arrays, Model
from svrnn_jax.model.scans import observe
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.step import State, initial_state, slots_of
from svrnn_jax.model.synthesiser import Manner, draw_future, synthesise
from svrnn_jax.settings import Amount, Settings, Size
from svrnn_jax.training.rollouts import Sum, at, choose_rollouts, distance

_CONTEXT = 2
"""The fewest frames that show both a pose and its change."""
_SAMPLES_WITH_PARTNER = 0.2
_SOFTNESS = 0.5
"""The difference in distance, in typical changes per frame, that makes one example e times as likely as another."""
_FAR = 1e4
_EASING_FRAMES = 12


class SynthesisObjective(Settings, frozen=True):
    rows: Size = 12
    """How many of a batch's rows are continued. The rest only serve as examples of their labels."""
    samples: Size = 6
    answers: Size = 2
    """For each row: mean forecasts with one entity given."""
    frames: Size = 10
    """Of each sample, and of each answer to a partner."""
    energy_weight: Amount = 0.5
    """The weight of the samples' energy score. The distance of the best one has a weight of 1."""
    answer_weight: Amount = 1.0
    steered_frames: Size = 22
    steered_weight: Amount = 0.3
    contrast_weight: Amount = 0.3
    """The weight of steered motion being nearer to its own label's examples than to the others."""


class SynthesisTerms(NamedTuple):
    """The loss and its parts, unweighted, in typical changes per frame."""

    loss: Array
    best: Array
    energy: Array
    answer: Array
    steered: Array
    contrast: Array


class Examples(NamedTuple):
    """Real motions that show what their labels look like, as forms × rows: in both orders of entities, and mirrored."""

    labels: Arrays
    start: Observation
    motion: Observation


def synthesis_loss(
    model: Model, settings: SynthesisObjective, key: PRNGKeyArray, batch: Frame
) -> tuple[Array, SynthesisTerms]:
    examples = _examples(model.spec, batch, settings.steered_frames)

    def row(key: PRNGKeyArray, frames: Frame) -> tuple[Sum, ...]:
        hidden = frames._replace(labels=jax.tree.map(lambda labels: jnp.full_like(labels, UNKNOWN), frames.labels))
        states = observe(model, initial_state(model.spec, slots_of(frames)), hidden, Noise())[0]
        sample_key, steer_key = jax.random.split(key)
        return (
            *_continue(model, settings, sample_key, hidden, states),
            *_steer(model, settings, steer_key, hidden, states, examples),
        )

    rows = at(batch, slice(settings.rows))
    terms = [one.mean for one in jax.vmap(row)(jax.random.split(key, len(rows.first)), rows)]
    weights = (1, settings.energy_weight, settings.answer_weight, settings.steered_weight, settings.contrast_weight)
    loss = jnp.sum(jnp.array(weights) * jnp.array(terms))
    return loss, SynthesisTerms(loss, *terms)


def _continue(
    model: Model, settings: SynthesisObjective, key: PRNGKeyArray, frames: Frame, states: State
) -> tuple[Sum, Sum, Sum]:
    """The best sample's distance and the energy score from one frame, and the distance of answers from others."""
    start_key, entity_key, share_key, future_key = jax.random.split(key, 4)
    rollouts = choose_rollouts(start_key, frames.first, 1 + settings.answers, settings.frames, _CONTEXT)
    groups = jnp.concatenate([jnp.zeros(settings.samples, int), jnp.arange(1, len(rollouts.start))])
    accompanied = jax.random.bernoulli(share_key, _SAMPLES_WITH_PARTNER)

    def roll(key: PRNGKeyArray, group: Array) -> tuple[Observation, Sum]:
        (start, future, inside), sampled = at(rollouts, group), group == 0
        state, real, seen, passed = at(states, start), at(frames, future), {}, 0
        partner = jax.random.randint(jax.random.fold_in(entity_key, group), (), 0, sum(state.slots.values()))
        for name, count in state.slots.items():
            chosen, passed = (passed + jnp.arange(count) == partner) & (accompanied | ~sampled), passed + count
            seen[name] = real.seen[name] & chosen[:, None] & inside[:, None, None]
        noise, style = draw_future(model.spec, key, state.slots, settings.frames, spread=sampled)
        motion = synthesise(model, state, real._replace(seen=seen), noise, Manner(style, rigid=sampled)).frame
        return motion, distance(model, motion, at(states.previous, future), inside)

    motions, errors = jax.vmap(roll)(jax.random.split(future_key, len(groups)), groups)
    samples, (totals, weights) = at((motions, errors), slice(settings.samples))
    others = jax.tree.map(lambda leaf: jnp.roll(leaf, 1, axis=0), samples)
    apart = jax.vmap(partial(distance, model, inside=rollouts.inside[0]))(samples, others).total
    answers = at(errors, slice(settings.samples, None))
    return Sum(totals.min(), weights[0]), Sum(totals.mean() - apart.mean() / 2, weights[0]), answers


def _steer(
    model: Model, settings: SynthesisObjective, key: PRNGKeyArray, frames: Frame, states: State, examples: Examples
) -> tuple[Sum, Sum]:
    """Steer to a random example's labels. Gives the distance from all examples with them, and the cross-entropy of
    telling those from the others by distance.

    Each example counts in its nearest form, because the mean of a kick by one person and by the other is no kick.
    """
    early_key, start_key, label_key, future_key = jax.random.split(key, 4)
    anywhere = choose_rollouts(start_key, frames.first, 1, 1, _CONTEXT).start[0]
    state = at(states, jnp.where(jax.random.bernoulli(early_key), _CONTEXT - 1, anywhere))
    vectors = jnp.concatenate(list(examples.labels.values()), axis=-1)
    labelled = (vectors != UNKNOWN).any(axis=-1)
    picked = jax.random.categorical(label_key, jnp.where(labelled[0], 0, -1e9))
    count = settings.steered_frames
    given = at(frames, jnp.zeros(count, int))._replace(labels=at(at(examples.labels, 0), jnp.full(count, picked)))
    given = given._replace(seen=jax.tree.map(jnp.zeros_like, given.seen))
    noise, style = draw_future(model.spec, future_key, state.slots, count, spread=1.0)
    motion = synthesise(model, state, given, noise, Manner(style, rigid=True)).frame

    def error(start: Observation, real: Observation) -> Array:
        target = _moved_onto(model.spec, state.previous, start, real)
        squares = distance(model, motion, target, jnp.ones(count, bool), power=2)
        return jnp.where(squares.weight > 0, jnp.sqrt(squares.mean + 1e-12), _FAR)

    errors = jax.vmap(jax.vmap(error))(examples.start, examples.motion)
    alike = (vectors == vectors[0, picked]).all(axis=-1) & (errors < _FAR)
    own, any_label = (jnp.min(errors, axis=0, where=mask, initial=_FAR) for mask in (alike, labelled))
    usable = labelled[0, picked] & alike.any()
    near = own.sum(where=own < _FAR) / jnp.maximum(jnp.sum(own < _FAR), 1)
    confusion = jax.nn.logsumexp(-any_label / _SOFTNESS) - jax.nn.logsumexp(-own / _SOFTNESS)
    return Sum(near * usable, usable), Sum(confusion * usable, usable)


def _examples(spec: Spec, batch: Frame, count: int) -> Examples:
    """The first piece of each row, held still once it or its labels end."""

    def example(frames: Frame) -> Examples:
        time, labels = jnp.arange(len(frames.first)), at(frames.labels, _CONTEXT - 1)
        changed = jnp.concatenate([frames.labels[name] != labels[name] for name in labels], axis=-1).any(axis=-1)
        last = jnp.min(time - 1, where=(time >= _CONTEXT) & (frames.first | changed), initial=len(time) - 1)
        seen = observation(spec, frames)
        return Examples(labels, at(seen, _CONTEXT - 1), at(seen, jnp.minimum(_CONTEXT + jnp.arange(count), last)))

    values, seen, labels = jax.tree.map(partial(jnp.flip, axis=2), (batch.values, batch.seen, batch.labels))
    orders = [batch, batch._replace(values=values, seen=seen, labels=labels)]
    # Where training has no mirror images, they may mean something else.
    mirrored = jnp.full(batch.first.shape, batch.mirrored.any())
    forms = [*orders, *(mirror(spec.schema, order, mirrored) for order in orders)]
    return jax.vmap(jax.vmap(example))(jax.tree.map(lambda *leaves: jnp.stack(leaves), *forms))


def _moved_onto(spec: Spec, pose: Observation, start: Observation, motion: Observation) -> Observation:
    """`pose` moving as `motion` does from `start`, once that is turned to face the same way.

    Skeletons ease into the posture of `motion`, because one posture plus the changes of another may be impossible.
    """
    skeletons = [kind for kind in spec.schema.types if kind.skeleton]
    points = {}
    for kind in spec.schema.types:
        displacement = motion.points[kind.name] - start.points[kind.name]
        if kind.skeleton:
            names = [other.name for other in skeletons if other.point_size == kind.point_size]
            source, goal, seen = (
                jnp.concatenate([arrays[name].reshape(-1, *arrays[name].shape[2:]) for name in names])
                for arrays in (start.points, pose.points, jax.tree.map(jnp.logical_and, start.seen, pose.seen))
            )
            turned = partial(turn, kind.skeleton, direction=best_turn(kind.skeleton, source, goal, seen))
            gap = turned(start.points[kind.name]) - pose.points[kind.name]
            eased = jnp.minimum(jnp.arange(1, 1 + len(displacement)) / _EASING_FRAMES, 1)[:, None, None, None]
            displacement = turned(displacement) + eased * (gap - gap[:, kind.skeleton.root, None])
        points[kind.name] = pose.points[kind.name] + displacement
    return Observation(points, jax.tree.map(jnp.logical_and, motion.seen, start.seen))
