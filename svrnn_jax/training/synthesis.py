"""The synthesiser's loss: futures that cover the truth, answers to a partner, and motion steered to a label."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.recording import UNKNOWN
from svrnn_jax.model.features import Observation, observation
from svrnn_jax.model.geometry import best_turn, mirror, turn
from svrnn_jax.model.noise import Noise
from svrnn_jax.model.parts import Arrays, Model
from svrnn_jax.model.scans import observe
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.step import State, initial_state, slots_of
from svrnn_jax.model.synthesiser import Manner, draw_future, synthesise, typical_manner
from svrnn_jax.settings import Amount, Settings, Size
from svrnn_jax.training.rollouts import Rollout, Sum, at, choose_rollouts, distance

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
    frames: Size = 10
    spread: Amount = 0.8
    """The noise in training. Less than 1 makes futures differ more in use, where errors are larger than in training."""
    energy_weight: Amount = 0.5
    """The weight of the samples' energy score. The distance of the best one has a weight of 1."""
    answers: Size = 2
    """For each row: mean forecasts with one entity given."""
    answer_frames: Size = 16
    answer_weight: Amount = 3.0
    steered_frames: Size = 22
    steered_weight: Amount = 0.4
    contrast_weight: Amount = 0.8
    """The weight of steered motion being nearer to its own label's examples than to the others."""
    either_side: bool = True
    """Whether an example's mirror image shows its label as well. It does not for a swipe to the left."""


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
    mirrored: Array


def synthesis_loss(
    model: Model, settings: SynthesisObjective, key: PRNGKeyArray, batch: Frame
) -> tuple[Array, SynthesisTerms]:
    examples = _examples(model.spec, batch, settings.steered_frames)

    def row(key: PRNGKeyArray, frames: Frame) -> tuple[Sum, ...]:
        hidden = frames._replace(labels=jax.tree.map(lambda labels: jnp.full_like(labels, UNKNOWN), frames.labels))
        states = observe(model, initial_state(model.spec, slots_of(frames)), hidden, Noise())[0]
        sample_key, answer_key, steer_key = jax.random.split(key, 3)
        return (
            *_sample(model, settings, sample_key, hidden, states),
            _answer(model, settings, answer_key, hidden, states),
            *_steer(model, settings, steer_key, hidden, states, examples),
        )

    rows = at(batch, slice(settings.rows))
    terms = [one.mean for one in jax.vmap(row)(jax.random.split(key, len(rows.first)), rows)]
    weights = (1, settings.energy_weight, settings.answer_weight, settings.steered_weight, settings.contrast_weight)
    loss = jnp.sum(jnp.array(weights) * jnp.array(terms))
    return loss, SynthesisTerms(loss, *terms)


def _sample(
    model: Model, settings: SynthesisObjective, key: PRNGKeyArray, frames: Frame, states: State
) -> tuple[Sum, Sum]:
    """The distance of the best of several futures from one frame, and their energy score."""
    start_key, partner_key, share_key, future_key = jax.random.split(key, 4)
    rollout = at(choose_rollouts(start_key, frames.first, 1, settings.frames, _CONTEXT), 0)
    state, truth = at(states, rollout.start), at(states.previous, rollout.future)
    given = _one_entity(
        model.spec, partner_key, frames, rollout, jax.random.bernoulli(share_key, _SAMPLES_WITH_PARTNER)
    )

    def future(key: PRNGKeyArray) -> Observation:
        noise, style = draw_future(model.spec, key, state.slots, settings.frames, settings.spread)
        return synthesise(model, state, given, noise, Manner(style, rigid=True)).frame

    samples = jax.vmap(future)(jax.random.split(future_key, settings.samples))
    apart = partial(distance, model, inside=rollout.inside)
    errors, weights = jax.vmap(apart, in_axes=(0, None))(samples, truth)
    spread = jax.vmap(apart)(samples, jax.tree.map(lambda leaf: jnp.roll(leaf, 1, axis=0), samples)).total
    return Sum(errors.min(), weights[0]), Sum(errors.mean() - spread.mean() / 2, weights[0])


def _answer(model: Model, settings: SynthesisObjective, key: PRNGKeyArray, frames: Frame, states: State) -> Sum:
    """The distance of mean forecasts with one entity given.

    They start early and run long. Otherwise the history of a training clip tells all that its partner could.
    """
    start_key, partner_key = jax.random.split(key)
    rollouts = choose_rollouts(start_key, frames.first, settings.answers, settings.answer_frames, _CONTEXT)

    def error(key: PRNGKeyArray, rollout: Rollout) -> Sum:
        state, given = at(states, rollout.start), _one_entity(model.spec, key, frames, rollout, True)
        manner = typical_manner(model.spec, state.slots, rigid=False)
        motion = synthesise(model, state, given, Noise(), manner).frame
        return distance(model, motion, at(states.previous, rollout.future), rollout.inside)

    return jax.vmap(error)(jax.random.split(partner_key, len(rollouts.start)), rollouts)


def _one_entity(spec: Spec, key: PRNGKeyArray, frames: Frame, rollout: Rollout, wanted: ArrayLike) -> Frame:
    """A rollout's future with one random entity in it, or with none if that is not `wanted` or it would be alone."""
    future, seen = at(frames, rollout.future), {}
    slots = slots_of(frames)
    # Twin types hold the same entities, and so share their numbers.
    firsts = {kind.name: min((kind.name, *spec.of(kind).twins)) for kind in spec.schema.types}
    distinct = sorted(set(firsts.values()))
    starts = np.cumsum([0, *(slots[name] for name in distinct)])
    if starts[-1] == 1:
        return future.labels_alone
    chosen = jax.random.randint(key, (), 0, starts[-1])
    for name, count in slots.items():
        shown = (starts[distinct.index(firsts[name])] + jnp.arange(count) == chosen) & wanted
        seen[name] = future.seen[name] & shown[:, None] & rollout.inside[:, None, None]
    return future._replace(seen=seen)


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
    noise, style = draw_future(model.spec, future_key, state.slots, count, settings.spread)
    motion = synthesise(model, state, given.labels_alone, noise, Manner(style, rigid=True)).frame

    def error(start: Observation, real: Observation) -> Array:
        target = _moved_onto(model.spec, state.previous, start, real)
        squares = distance(model, motion, target, jnp.ones(count, bool), power=2)
        return jnp.where(squares.weight > 0, jnp.sqrt(squares.mean + 1e-12), _FAR)

    errors = jax.vmap(jax.vmap(error))(examples.start, examples.motion)
    if not settings.either_side:
        errors = jnp.where(examples.mirrored == state.mirrored, errors, _FAR)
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
        motion = at(seen, jnp.minimum(_CONTEXT + jnp.arange(count), last))
        return Examples(labels, at(seen, _CONTEXT - 1), motion, frames.mirrored[0])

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
