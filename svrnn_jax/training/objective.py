"""The training loss of a batch: the SVRNN's objective, and the error of rollouts from the prior."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.recording import UNKNOWN
from svrnn_jax.losses import Entities, LabelLevel, LabelPrior, Loss, svrnn_loss
from svrnn_jax.model.features import length, observation, target_unit
from svrnn_jax.model.noise import Noise, draw_noise
from svrnn_jax.model.parts import Arrays, Model
from svrnn_jax.model.scans import imagine, observe
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.step import Evidence, State, initial_state, slots_of
from svrnn_jax.settings import Amount, Count, Settings, Share, Size


class Objective(Settings, frozen=True):
    bound_weight: Amount = 1.0
    """The weight of the bound per value of a frame. 1 is the paper's α: the number of all features."""
    label_prior: LabelPrior = "history"
    label_smoothing: Share = 0.05
    feed_rate: Share = 0.0
    """The chance that a known label is fed to the model, as well as scored."""
    temperature: Amount = 0.0
    """Of the Gumbel-softmax. At 0 a hidden label's probabilities go on in place of a sample."""
    dropout: Share = 0.1
    rollouts: Count = 2
    """How many forecasts are trained from each row."""
    rollout_frames: Size = 10
    rollout_context: Size = 2
    """The fewest frames seen before a rollout."""
    rollout_weight: Amount = 0.8
    """The weight of the mean distance from the truth, which is measured in typical changes per frame."""


class Terms(NamedTuple):
    """The loss and its parts, unweighted. These are the learning curves."""

    loss: Array
    reconstruction: Array
    latent_kl: Array
    label_bound: Array
    supervised: Array
    rollout: Array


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
    keys = jax.random.split(key, len(batch.first))
    losses, (distance, points) = jax.vmap(lambda key, row: _row_losses(model, settings, key, row))(keys, batch)
    seen = jnp.concatenate([mask.reshape(*batch.first.shape, -1) for mask in batch.seen.values()], axis=-1)
    frames = jnp.maximum(seen.any(axis=-1).sum(), 1)
    mean = Loss(*(term.sum() / frames for term in losses))
    alpha = jnp.maximum(seen.sum(), 1) / frames
    rollout = distance.sum() / jnp.maximum(points.sum(), 1)
    loss = settings.bound_weight * mean.negative_bound / alpha + mean.supervised + settings.rollout_weight * rollout
    return loss, Terms(loss, *mean, rollout)


def _row_losses(
    model: Model, settings: Objective, key: PRNGKeyArray, frames: Frame
) -> tuple[Loss, tuple[Array, Array]]:
    spec, slots, count = model.spec, slots_of(frames), len(frames.first)
    noise_key, feed_key, rollout_key = jax.random.split(key, 3)
    noise = draw_noise(spec, noise_key, slots, count, temperature=settings.temperature, dropout=settings.dropout)
    # A label fed to the recurrence can be read back from the history, so the classifier stops looking at the frame.
    feed = jax.random.bernoulli(feed_key, settings.feed_rate, (count, 1))
    fed = {name: jnp.where(feed, labels, UNKNOWN) for name, labels in frames.labels.items()}
    states, evidence = observe(model, initial_state(spec, slots), frames._replace(labels=fed), noise)
    losses = frame_losses(spec, settings, frames, fed, evidence)
    if not settings.rollouts:
        return losses, (jnp.zeros(()), jnp.zeros(()))
    return losses, _rollout_error(model, settings, rollout_key, frames.first, states)


def _rollout_error(
    model: Model, settings: Objective, key: PRNGKeyArray, first: Array, states: State
) -> tuple[Array, Array]:
    """The summed distance of mean forecasts from the truth, and the number of points in that sum."""
    time, piece = jnp.arange(len(first)), jnp.cumsum(first)
    future = time[:, None] + 1 + jnp.arange(settings.rollout_frames)
    inside = (future < len(first)) & (piece[future] == piece[:, None])
    age = time - jax.lax.cummax(jnp.where(first, time, 0))
    # A frame with all of its future in the row goes first, so that few generated frames are unscored.
    odds = jnp.where(inside[:, -1], 1, 1e-4 * inside.mean(axis=1)) * (age + 1 >= settings.rollout_context) + 1e-12
    starts = jax.random.choice(key, time, (min(settings.rollouts, len(first)),), replace=False, p=odds)

    def error(start: Array) -> tuple[Array, Array]:
        state = jax.tree.map(lambda leaf: leaf[start], states)
        forecast = imagine(model, state, settings.rollout_frames, None, Noise())[1].frame
        truth = jax.tree.map(lambda leaf: leaf[future[start]], states.previous)
        total = count = jnp.zeros(())
        for kind in model.spec.schema.types:
            name = kind.name
            scored = inside[start][:, None, None] & truth.seen[name] & forecast.seen[name]
            distance = length(
                (forecast.points[name] - truth.points[name]) / target_unit(model.spec, model.scales, kind)
            )
            total, count = total + distance.sum(where=scored), count + scored.sum()
        return total, count

    return jax.vmap(error)(starts)
