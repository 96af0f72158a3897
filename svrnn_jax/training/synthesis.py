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
from svrnn_jax.model.scans import hide_labels, observe
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.step import State, initial_state, slots_of
from svrnn_jax.model.synthesiser import mean_style, sample_future, synthesise
from svrnn_jax.model.trees import at, join
from svrnn_jax.settings import Amount, Settings, Size
from svrnn_jax.training.rollouts import Rollout, Sum, choose_rollouts, distance

_CONTEXT = 2
"""The fewest frames that show both a pose and its change."""
_PARTNER_RATE = 0.2
"""The chance that one entity is given while futures are sampled."""
_TEMPERATURE = 0.5
"""The difference in distance, in typical changes per frame, that makes one example e times as likely as another."""
_FAR = 1e4
"""The distance of an example that does not count."""
_EASING_FRAMES = 12


class SynthesisObjective(Settings, frozen=True):
    """The sizes and weights of the three parts of the loss: sampled futures, answers to a partner, and steering."""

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
    """Compute the synthesiser's loss, and its parts, over a batch of rows × time."""
    examples = _examples(model.spec, batch, settings.steered_frames)

    def row(key: PRNGKeyArray, frames: Frame) -> tuple[Sum, ...]:
        frames = hide_labels(frames)
        states, _ = observe(model, initial_state(model.spec, slots_of(frames)), frames, Noise())
        sample_key, answer_key, steer_key = jax.random.split(key, 3)
        best, energy = _sample_errors(model, settings, sample_key, frames, states)
        answer = _answer_error(model, settings, answer_key, frames, states)
        steered, contrast = _steering_errors(model, settings, steer_key, frames, states, examples)
        return best, energy, answer, steered, contrast

    rows = at(batch, slice(settings.rows))
    terms = [term.mean for term in jax.vmap(row)(jax.random.split(key, len(rows.first)), rows)]
    weights = (1, settings.energy_weight, settings.answer_weight, settings.steered_weight, settings.contrast_weight)
    loss = jnp.sum(jnp.array(weights) * jnp.array(terms))
    return loss, SynthesisTerms(loss, *terms)


def _sample_errors(
    model: Model, settings: SynthesisObjective, key: PRNGKeyArray, frames: Frame, states: State
) -> tuple[Sum, Sum]:
    """Compute the distance of the best of several futures from one frame, and their energy score."""
    start_key, partner_key, rate_key, future_key = jax.random.split(key, 4)
    rollout = at(choose_rollouts(start_key, frames.first, 1, settings.frames, _CONTEXT), 0)
    state, truth = at(states, rollout.start), at(states.previous, rollout.future)
    given = _one_entity(model.spec, partner_key, frames, rollout, jax.random.bernoulli(rate_key, _PARTNER_RATE))
    keys = jax.random.split(future_key, settings.samples)
    samples = jax.vmap(lambda key: sample_future(model, state, given, key, settings.spread).frame)(keys)
    between = partial(distance, model, inside=rollout.inside)
    errors, weights = jax.vmap(between, in_axes=(0, None))(samples, truth)
    diversity = jax.vmap(between)(samples, jax.tree.map(lambda leaf: jnp.roll(leaf, 1, axis=0), samples)).total
    return Sum(errors.min(), weights[0]), Sum(errors.mean() - diversity.mean() / 2, weights[0])


def _answer_error(model: Model, settings: SynthesisObjective, key: PRNGKeyArray, frames: Frame, states: State) -> Sum:
    """Compute the distance of mean forecasts with one entity given.

    They start early and run long. Otherwise the history of a training clip tells all that its partner could.
    """
    start_key, partner_key = jax.random.split(key)
    rollouts = choose_rollouts(start_key, frames.first, settings.answers, settings.answer_frames, _CONTEXT)

    def error(key: PRNGKeyArray, rollout: Rollout) -> Sum:
        state, given = at(states, rollout.start), _one_entity(model.spec, key, frames, rollout, wanted=True)
        motion = synthesise(model, state, given, Noise(), mean_style(model.spec, state.slots)).frame
        return distance(model, motion, at(states.previous, rollout.future), rollout.inside)

    return jax.vmap(error)(jax.random.split(partner_key, len(rollouts.start)), rollouts)


def _one_entity(spec: Spec, key: PRNGKeyArray, frames: Frame, rollout: Rollout, wanted: ArrayLike) -> Frame:
    """Give a rollout's future with one random entity in it, or none if that is not `wanted` or it would be alone."""
    future, slots = at(frames, rollout.future), slots_of(frames)
    # Entities are numbered through all types. Twin types hold the same entities, and so share their numbers.
    first_twin = {other.name: min((other.name, *spec.of(other).twins)) for other in spec.schema.types}
    distinct = sorted(set(first_twin.values()))
    starts = np.cumsum([0, *(slots[name] for name in distinct)])
    if starts[-1] == 1:
        return future.labels_alone
    chosen, seen = jax.random.randint(key, (), 0, starts[-1]), {}
    for name, count in slots.items():
        shown = (starts[distinct.index(first_twin[name])] + jnp.arange(count) == chosen) & wanted
        seen[name] = future.seen[name] & shown[:, None] & rollout.inside[:, None, None]
    return future._replace(seen=seen)


def _steering_errors(
    model: Model, settings: SynthesisObjective, key: PRNGKeyArray, frames: Frame, states: State, examples: Examples
) -> tuple[Sum, Sum]:
    """Steer to a random example's labels, and compute the distance from all examples with those labels and the
    cross-entropy of telling them from the others by distance.

    Each example counts in its nearest form, because the mean of a kick by one person and by the other is no kick.
    """
    early_key, start_key, label_key, future_key = jax.random.split(key, 4)
    anywhere = choose_rollouts(start_key, frames.first, count=1, frames=1, context=_CONTEXT).start[0]
    state = at(states, jnp.where(jax.random.bernoulli(early_key), _CONTEXT - 1, anywhere))
    labels = jnp.concatenate(list(examples.labels.values()), axis=-1)
    labelled = (labels != UNKNOWN).any(axis=-1)
    picked = jax.random.categorical(label_key, jnp.where(labelled[0], 0, -1e9))
    count = settings.steered_frames
    given = at(frames, jnp.zeros(count, int))._replace(labels=at(at(examples.labels, 0), jnp.full(count, picked)))
    motion = sample_future(model, state, given.labels_alone, future_key, settings.spread).frame

    def error(start: Observation, real: Observation) -> Array:
        target = _retarget(model.spec, state.previous, start, real)
        squares = distance(model, motion, target, jnp.ones(count, bool), power=2)
        return jnp.where(squares.weight > 0, jnp.sqrt(squares.mean + 1e-12), _FAR)

    errors = jax.vmap(jax.vmap(error))(examples.start, examples.motion)
    if not settings.either_side:
        errors = jnp.where(examples.mirrored == state.mirrored, errors, _FAR)
    alike = (labels == labels[0, picked]).all(axis=-1) & (errors < _FAR)
    to_alike = jnp.min(errors, axis=0, where=alike, initial=_FAR)
    to_all = jnp.min(errors, axis=0, where=labelled, initial=_FAR)
    usable = labelled[0, picked] & alike.any()
    mean = to_alike.sum(where=to_alike < _FAR) / jnp.maximum(jnp.sum(to_alike < _FAR), 1)
    cross_entropy = jax.nn.logsumexp(-to_all / _TEMPERATURE) - jax.nn.logsumexp(-to_alike / _TEMPERATURE)
    return Sum(mean * usable, usable), Sum(cross_entropy * usable, usable)


def _examples(spec: Spec, batch: Frame, count: int) -> Examples:
    """Take `count` frames from the first piece of each row, held still once the piece or its labels end."""

    def example(frames: Frame) -> Examples:
        time, labels = jnp.arange(len(frames.first)), at(frames.labels, _CONTEXT - 1)
        changed = jnp.concatenate([frames.labels[name] != labels[name] for name in labels], axis=-1).any(axis=-1)
        last = jnp.min(time - 1, where=(time >= _CONTEXT) & (frames.first | changed), initial=len(time) - 1)
        observed = observation(spec, frames)
        motion = at(observed, jnp.minimum(_CONTEXT + jnp.arange(count), last))
        return Examples(labels, at(observed, _CONTEXT - 1), motion, frames.mirrored[0])

    values, seen, labels = jax.tree.map(partial(jnp.flip, axis=2), (batch.values, batch.seen, batch.labels))
    orders = [batch, batch._replace(values=values, seen=seen, labels=labels)]
    # Where training has no mirror images, they may mean something else.
    mirrored = jnp.full(batch.first.shape, batch.mirrored.any())
    forms = orders + [mirror(spec.schema, order, mirrored) for order in orders]
    return jax.vmap(jax.vmap(example))(join(jnp.stack, forms))


def _retarget(spec: Spec, pose: Observation, start: Observation, motion: Observation) -> Observation:
    """Move `pose` as `motion` moves from `start`, once that is turned to face the same way.

    Skeletons ease into the posture of `motion`, because one posture plus the changes of another may be impossible.
    """

    def joints(arrays: Arrays, axes: int) -> Array:
        names = [other.name for other in spec.schema.types if other.skeleton and other.point_size == axes]
        return jnp.concatenate([arrays[name].reshape(-1, *arrays[name].shape[2:]) for name in names])

    points, in_both = {}, jax.tree.map(jnp.logical_and, start.seen, pose.seen)
    for name, entity_type in spec.entity_types.items():
        displacement = motion.points[name] - start.points[name]
        if skeleton := entity_type.skeleton:
            source, goal, seen = (joints(tree, skeleton.dimensions) for tree in (start.points, pose.points, in_both))
            direction = best_turn(skeleton, source, goal, seen)
            offset = turn(skeleton, start.points[name], direction) - pose.points[name]
            eased = jnp.minimum(jnp.arange(1, 1 + len(displacement)) / _EASING_FRAMES, 1)[:, None, None, None]
            displacement = turn(skeleton, displacement, direction) + eased * (offset - offset[:, skeleton.root, None])
        points[name] = pose.points[name] + displacement
    return Observation(points, jax.tree.map(jnp.logical_and, motion.seen, start.seen))
