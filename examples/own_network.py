"""Another network, trained with `svrnn_jax.losses` alone: a GRU on synthetic waves, of which a fifth have a label.

python examples/own_network.py
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from svrnn_jax import losses

CLASSES, FRAMES, LATENT = 3, 24, 4


def waves(key: Array, count: int) -> tuple[Array, Array]:
    """Sequences × frames × 2 values that circle at their class's speed, and the classes."""
    phase_key, noise_key = jax.random.split(key)
    label = jnp.arange(count) % CLASSES
    angle = jax.random.uniform(phase_key, (count, 1), maxval=6.28) + 0.4 * (1 + label[:, None]) * jnp.arange(FRAMES)
    return jnp.stack([jnp.cos(angle), jnp.sin(angle)], -1) + 0.1 * jax.random.normal(
        noise_key, (count, FRAMES, 2)
    ), label


def head(outputs: int, *inputs: Array) -> Array:
    return nn.Dense(outputs)(nn.tanh(nn.Dense(32)(jnp.concatenate(inputs, -1))))


def gaussian(size: int, *inputs: Array) -> losses.Gaussian:
    mean, raw = jnp.split(head(2 * size, *inputs), 2, -1)
    return losses.Gaussian(mean, 0.05 + nn.softplus(raw))


class Network(nn.Module):
    @nn.compact
    def __call__(self, x: Array, key: Array) -> tuple[losses.FrameTerms, Array, Array]:
        """The terms of the bound, and the logits of q(y | x, h) and p(y | h)."""
        label_key, latent_key = jax.random.split(key)
        # The history of a frame holds only the frames before it.
        history: Any = nn.RNN(nn.GRUCell(32))(jnp.pad(x, ((0, 0), (1, 0), (0, 0)))[:, :-1])
        posterior_logits, prior_logits = head(CLASSES, x, history), head(CLASSES, history)
        label = losses.gumbel_softmax(posterior_logits, jax.random.gumbel(label_key, posterior_logits.shape), 0.5)
        posterior, prior = gaussian(LATENT, x, label, history), gaussian(LATENT, label, history)
        latent = posterior.mean + posterior.scale * jax.random.normal(latent_key, posterior.mean.shape)
        mean, scale = gaussian(2, label, latent, history)
        error = losses.reconstruction_loss(lambda x: losses.gaussian_log_prob(x, mean, scale), x, ~jnp.isnan(x))
        return losses.FrameTerms(error, losses.gaussian_kl(posterior, prior)), posterior_logits, prior_logits


def loss(params: Any, x: Array, label: Array, known: Array, key: Array) -> Array:
    """Known labels are scored and never fed, so every frame takes the unlabelled bound."""
    terms, posterior_logits, prior_logits = Network().apply(params, x, key)  # type: ignore[misc]
    bound = losses.unlabeled_loss(terms, losses.categorical_kl(posterior_logits, prior_logits))
    supervised = losses.supervised_loss(posterior_logits, prior_logits, label[:, None])
    return bound.mean() + 2 * supervised.mean(where=known[:, None])


def train_and_score(steps: int = 300) -> float:
    """The accuracy at the last frame of new sequences."""
    train_key, test_key, key = jax.random.split(jax.random.key(0), 3)
    (x, label), known = waves(train_key, 120), jnp.arange(120) < 24
    params, optimiser = jax.jit(Network().init)(key, x, key), optax.adam(1e-2)

    def step(state: Any, key: Array) -> tuple[Any, None]:
        updates, moments = optimiser.update(jax.grad(loss)(state[0], x, label, known, key), state[1])
        return (optax.apply_updates(state[0], updates), moments), None

    (params, _), _ = jax.lax.scan(step, (params, optimiser.init(params)), jax.random.split(key, steps))
    x, label = waves(test_key, 300)
    return float(jnp.mean(jax.jit(Network().apply)(params, x, key)[1][:, -1].argmax(-1) == label))


if __name__ == "__main__":
    print(f"Accuracy on synthetic waves: {train_and_score():.3f}")
