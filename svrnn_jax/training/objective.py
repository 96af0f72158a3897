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
from svrnn_jax.model.step import State, StepOutput, initial_state, slots_of
from svrnn_jax.model.trees import at
from svrnn_jax.settings import Amount, Count, Settings, Share, Size
from svrnn_jax.training.rollouts import Distance, Rollout, Sum, choose_rollouts, distance


class Objective(Settings, frozen=True):
    """The weights and the noise of the training loss."""

    bound_weight: Amount = 1.0
    """The weight of the bound per value of a frame. 1 is the paper's α: the number of all features."""
    label_prior: LabelPrior = "history"
    label_smoothing: Share = 0.05
    balance: Share = 0.0
    """How far the posterior is taught to take all classes as equally common, which favours the rare ones."""
    feed_rate: Share = 0.0
    """The chance that a known label is fed to the model, as well as scored."""
    temperature: Amount = 0.0
    """The Gumbel-softmax's temperature. At 0 a hidden label's probabilities go on in place of a sample."""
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


class BatchNoise(NamedTuple):
    """All the randomness of a batch's loss, with a leading axis of rows."""

    noise: Noise
    feed: Array
    """Whether each frame's known labels are fed."""
    rollouts: Rollout | None


def frame_losses(spec: Spec, settings: Objective, frames: Frame, fed: Arrays, outputs: StepOutput) -> Loss:
    """Compute the objective of each frame. Every known label is scored; `fed` holds those that the model was given."""
    present = observation(spec, frames).present
    anyone = jnp.concatenate(list(present.values()), axis=-1).any(axis=-1, keepdims=True)
    levels = {
        level.name: LabelLevel(
            outputs.posterior_logits[level.name],
            outputs.prior_logits[level.name],
            frames.labels[level.name],
            scored=frames.labels[level.name] != UNKNOWN,
            fed=fed[level.name] != UNKNOWN,
            present=present[level.entity_type] if level.entity_type else anyone,
        )
        for level in spec.schema.levels
    }
    entities = [Entities(terms, present[name]) for name, terms in outputs.terms.items()]
    return svrnn_loss(
        entities, levels, spec.schema.parents, label_prior=settings.label_prior, smoothing=settings.label_smoothing
    )


def batch_loss(model: Model, settings: Objective, key: PRNGKeyArray, batch: Frame) -> tuple[Array, Terms]:
    """Compute the mean loss of a frame, and its parts, over a batch of rows × time."""
    return loss_with_noise(model, settings, draw_batch_noise(model.spec, settings, key, batch), batch)


def draw_batch_noise(spec: Spec, settings: Objective, key: PRNGKeyArray, batch: Frame) -> BatchNoise:
    """Draw everything that is random in `batch_loss`."""
    draw = partial(draw_noise, spec, dropout=settings.dropout, input_dropout=settings.input_dropout)

    def row(key: PRNGKeyArray, first: Array) -> BatchNoise:
        noise_key, feed_key, rollout_key = jax.random.split(key, 3)
        noise = draw(noise_key, slots_of(batch), len(first), temperature=settings.temperature)
        # A label fed to the recurrence can be read back from the history, so the classifier stops looking at the frame.
        feed = jax.random.bernoulli(feed_key, settings.feed_rate, (len(first), 1))
        count, frames, context = settings.rollouts, settings.rollout_frames, settings.rollout_context
        return BatchNoise(noise, feed, choose_rollouts(rollout_key, first, count, frames, context) if count else None)

    return jax.vmap(row)(jax.random.split(key, len(batch.first)), batch.first)


def loss_with_noise(model: Model, settings: Objective, noise: BatchNoise, batch: Frame) -> tuple[Array, Terms]:
    """Compute `batch_loss`, with its randomness drawn already."""
    log_counts = {
        level.name: jnp.log1p(jax.nn.one_hot(batch.labels[level.name].ravel(), len(level.classes)).sum(axis=0))
        for level in model.spec.schema.levels
    }
    losses, (error, cross_entropy) = jax.vmap(partial(_row_losses, model, settings, log_counts))(noise, batch)
    seen = jnp.concatenate([mask.reshape(*batch.first.shape, -1) for mask in batch.seen.values()], axis=-1)
    frames = jnp.maximum(seen.any(axis=-1).sum(), 1)
    mean = Loss._make(term.sum() / frames for term in losses)
    alpha = jnp.maximum(seen.sum(), 1) / frames
    rollout = error.mean
    loss = settings.bound_weight * mean.negative_bound / alpha + mean.supervised + settings.rollout_weight * rollout
    if settings.anticipation_weight:
        loss += settings.anticipation_weight * cross_entropy.mean
    return loss, Terms(loss, mean.reconstruction, mean.latent_kl, mean.label, mean.supervised, rollout)


def _row_losses(
    model: Model, settings: Objective, log_counts: Arrays, row_noise: BatchNoise, frames: Frame
) -> tuple[Loss, tuple[Sum, Sum]]:
    """Compute the losses of a row's frames and its `_rollout_errors`. `log_counts` is of each class in the batch."""
    fed = {name: jnp.where(row_noise.feed, labels, UNKNOWN) for name, labels in frames.labels.items()}
    start = initial_state(model.spec, slots_of(frames))
    states, outputs = observe(model, start, frames._replace(labels=fed), row_noise.noise)
    if settings.balance:
        # The loss is handed the classes' frequencies, so the network has no need to learn them.
        logits = {name: array + settings.balance * log_counts[name] for name, array in outputs.posterior_logits.items()}
        outputs = outputs._replace(posterior_logits=logits)
    losses = frame_losses(model.spec, settings, frames, fed, outputs)
    if row_noise.rollouts is None:
        nothing = Sum(jnp.zeros(()), jnp.zeros(()))
        return losses, (nothing, nothing)
    return losses, jax.vmap(partial(_rollout_errors, model, settings, frames.labels, states))(row_noise.rollouts)


def _rollout_errors(
    model: Model, settings: Objective, labels: Arrays, states: State, rollout: Rollout
) -> tuple[Sum, Sum]:
    """Compute the distance of a mean forecast from the truth, and the cross-entropy of the labels that it expects."""
    _, generated = imagine(model, at(states, rollout.start), settings.rollout_frames, None, Noise())
    truth = at(states.previous, rollout.future)
    nats = jnp.zeros(())
    for name, known in at(labels, rollout.future).items():
        log_probs = jnp.log(generated.beliefs[name] + 1e-20)
        nats -= jnp.sum(jax.nn.one_hot(known, log_probs.shape[-1]) * log_probs, where=rollout.inside[:, None, None])
    error = distance(model, generated.frame, truth, rollout.inside, settings.rollout_distance)
    return error, Sum(nats, rollout.inside.sum())
