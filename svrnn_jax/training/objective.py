"""The training loss of a batch: the SVRNN's objective, and the error of rollouts from the prior."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.recording import UNKNOWN
from svrnn_jax.losses import Entities, LabelLevel, LabelPrior, Loss, svrnn_loss
from svrnn_jax.model.features import observation
from svrnn_jax.model.noise import Noise, draw_noise
from svrnn_jax.model.parts import Arrays, Model
from svrnn_jax.model.scans import imagine, observe
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.step import Evidence, State, initial_state, slots_of
from svrnn_jax.settings import Amount, Count, Settings, Share, Size
from svrnn_jax.training.rollouts import Distance, Rollout, Sum, at, choose_rollouts, distance


class Objective(Settings, frozen=True):
    bound_weight: Amount = 1.0
    """The weight of the bound per value of a frame. 1 is the paper's α: the number of all features."""
    label_prior: LabelPrior = "history"
    label_smoothing: Share = 0.05
    balance: Share = 0.0
    """How far the posterior is taught to take all classes as equally common, which favours the rare ones."""
    feed_rate: Share = 0.0
    """The chance that a known label is fed to the model, as well as scored."""
    temperature: Amount = 0.0
    """Of the Gumbel-softmax. At 0 a hidden label's probabilities go on in place of a sample."""
    dropout: Share = 0.1
    input_dropout: Share = 0.0
    rollouts: Count = 2
    """How many forecasts are trained from each row."""
    rollout_frames: Size = 10
    rollout_context: Size = 2
    """The fewest frames seen before a rollout."""
    rollout_weight: Amount = 0.8
    """The weight of the mean distance from the truth, which is measured in typical changes per frame."""
    rollout_distance: Distance = "point"
    anticipation_weight: Amount = 0.0
    """The weight of the cross-entropy of the labels expected along a rollout."""


class Terms(NamedTuple):
    """The loss and its parts, unweighted. These are the learning curves."""

    loss: Array
    reconstruction: Array
    latent_kl: Array
    label_bound: Array
    supervised: Array
    rollout: Array


class Chance(NamedTuple):
    """All the randomness of a batch's loss, with a leading axis of rows."""

    noise: Noise
    feed: Array
    """Whether each frame's known labels are fed."""
    rollouts: Rollout | None


def frame_losses(spec: Spec, settings: Objective, frames: Frame, fed: Arrays, evidence: Evidence) -> Loss:
    """The objective of each frame. Every known label is scored; `fed` holds those that the model was given."""
    present = observation(spec, frames).present
    anyone = jnp.concatenate(list(present.values()), axis=-1).any(axis=-1, keepdims=True)
    levels = {
        level.name: LabelLevel(
            evidence.posterior_logits[level.name],
            evidence.prior_logits[level.name],
            frames.labels[level.name],
            scored=frames.labels[level.name] != UNKNOWN,
            fed=fed[level.name] != UNKNOWN,
            present=present[level.entity_type] if level.entity_type else anyone,
        )
        for level in spec.schema.levels
    }
    entities = [Entities(terms, present[name]) for name, terms in evidence.terms.items()]
    return svrnn_loss(
        entities, levels, spec.schema.parents, label_prior=settings.label_prior, smoothing=settings.label_smoothing
    )


def batch_loss(model: Model, settings: Objective, key: PRNGKeyArray, batch: Frame) -> tuple[Array, Terms]:
    """The mean loss of a frame, over rows of packed frames."""
    return loss_given(model, settings, draw_chance(model.spec, settings, key, batch), batch)


def draw_chance(spec: Spec, settings: Objective, key: PRNGKeyArray, batch: Frame) -> Chance:
    def row(key: PRNGKeyArray, first: Array) -> Chance:
        noise_key, feed_key, rollout_key = jax.random.split(key, 3)
        dropout = {"dropout": settings.dropout, "input_dropout": settings.input_dropout}
        noise = draw_noise(spec, noise_key, slots_of(batch), len(first), temperature=settings.temperature, **dropout)
        # A label fed to the recurrence can be read back from the history, so the classifier stops looking at the frame.
        feed = jax.random.bernoulli(feed_key, settings.feed_rate, (len(first), 1))
        sizes = (settings.rollouts, settings.rollout_frames, settings.rollout_context)
        return Chance(noise, feed, choose_rollouts(rollout_key, first, *sizes) if settings.rollouts else None)

    return jax.vmap(row)(jax.random.split(key, len(batch.first)), batch.first)


def loss_given(model: Model, settings: Objective, chance: Chance, batch: Frame) -> tuple[Array, Terms]:
    """`batch_loss`, with its randomness drawn already."""
    row = partial(_row_losses, model, settings, _class_odds(model.spec, batch))
    losses, (error, surprise) = jax.vmap(row)(chance, batch)
    seen = jnp.concatenate([mask.reshape(*batch.first.shape, -1) for mask in batch.seen.values()], axis=-1)
    frames = jnp.maximum(seen.any(axis=-1).sum(), 1)
    mean = Loss(*(term.sum() / frames for term in losses))
    alpha = jnp.maximum(seen.sum(), 1) / frames
    rollout = error.mean
    loss = settings.bound_weight * mean.negative_bound / alpha + mean.supervised + settings.rollout_weight * rollout
    if settings.anticipation_weight:
        loss += settings.anticipation_weight * surprise.mean
    return loss, Terms(loss, *mean, rollout)


def _class_odds(spec: Spec, batch: Frame) -> Arrays:
    """The logarithm of how often each class is in the batch."""
    return {
        level.name: jnp.log1p(jax.nn.one_hot(batch.labels[level.name].ravel(), len(level.classes)).sum(axis=0))
        for level in spec.schema.levels
    }


def _row_losses(
    model: Model, settings: Objective, odds: Arrays, chance: Chance, frames: Frame
) -> tuple[Loss, tuple[Sum, ...]]:
    spec, slots, (noise, feed, rollouts) = model.spec, slots_of(frames), chance
    fed = {name: jnp.where(feed, labels, UNKNOWN) for name, labels in frames.labels.items()}
    states, evidence = observe(model, initial_state(spec, slots), frames._replace(labels=fed), noise)
    if settings.balance:
        # The loss is handed the classes' frequencies, so the network has no need to learn them.
        logits = {name: own + settings.balance * odds[name] for name, own in evidence.posterior_logits.items()}
        evidence = evidence._replace(posterior_logits=logits)
    losses = frame_losses(spec, settings, frames, fed, evidence)
    if rollouts is None:
        return losses, (Sum(jnp.zeros(()), jnp.zeros(())),) * 2
    return losses, jax.vmap(partial(_rollout_errors, model, settings, frames.labels, states))(rollouts)


def _rollout_errors(
    model: Model, settings: Objective, labels: Arrays, states: State, rollout: Rollout
) -> tuple[Sum, Sum]:
    """The distance of a mean forecast from the truth, and the cross-entropy of the labels that it expects."""
    imagined = imagine(model, at(states, rollout.start), settings.rollout_frames, None, Noise())[1]
    truth = at(states.previous, rollout.future)
    surprise = jnp.zeros(())
    for name, known in at(labels, rollout.future).items():
        expected = jnp.log(imagined.beliefs[name] + 1e-20)
        surprise -= jnp.sum(jax.nn.one_hot(known, expected.shape[-1]) * expected, where=rollout.inside[:, None, None])
    error = distance(model, imagined.frame, truth, rollout.inside, settings.rollout_distance)
    return error, Sum(surprise, rollout.inside.sum())
