"""Likelihoods, divergences and the Gumbel-softmax, as pure functions of arrays.

Nothing here draws random numbers: a function that samples takes its noise as an argument.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

SCALE_FLOOR = 0.05
"""The least scale that a network can output. Without one, a value that never changes has unbounded likelihood."""


class Gaussian(NamedTuple):
    """A Gaussian with a diagonal covariance. `scale` is the standard deviation."""

    mean: Float[Array, "*batch size"]
    scale: Float[Array, "*batch size"]


def gaussian_log_prob(value: Array, mean: Array, scale: Array) -> Array:
    """log N(value | mean, scale²), per element."""
    return -0.5 * jnp.square((value - mean) / scale) - jnp.log(scale) - 0.5 * math.log(2 * math.pi)


def laplace_log_prob(value: Array, mean: Array, scale: Array) -> Array:
    """-|value - mean| / scale - log(2 scale), per element."""
    return -jnp.abs(value - mean) / scale - jnp.log(2 * scale)


def bernoulli_log_prob(value: Array, logits: Array) -> Array:
    """log Bernoulli(value | sigmoid(logits)), per element."""
    return value * logits - jax.nn.softplus(logits)


def gaussian_kl(posterior: Gaussian, prior: Gaussian) -> Float[Array, "*batch"]:
    """KL(posterior || prior), summed over the last axis.

    >>> float(gaussian_kl(Gaussian(jnp.ones(4), jnp.ones(4)), Gaussian(jnp.zeros(4), jnp.ones(4))))
    2.0
    """
    ratio = posterior.scale / prior.scale
    shift = (posterior.mean - prior.mean) / prior.scale
    return jnp.sum(0.5 * (jnp.square(ratio) + jnp.square(shift) - 1) - jnp.log(ratio), axis=-1)


def expectation(weights: Array, values: Array) -> Array:
    """Σ weights × values over the last axis. A value with no weight is ignored, even an infinite one."""
    return jnp.sum(weights * jnp.where(weights > 0, values, 0), axis=-1)


def categorical_kl(
    posterior_logits: Float[Array, "*batch classes"], prior_logits: Float[Array, "*batch classes"]
) -> Float[Array, "*batch"]:
    """KL(softmax(posterior_logits) || softmax(prior_logits)). A logit of -inf rules a class out."""
    posterior = jax.nn.log_softmax(posterior_logits)
    return expectation(jnp.exp(posterior), posterior - jax.nn.log_softmax(prior_logits))


def gumbel_softmax(
    logits: Float[Array, "*batch classes"], gumbel: Float[Array, "*batch classes"], temperature: float | Array
) -> Float[Array, "*batch classes"]:
    """A differentiable, nearly one-hot sample of softmax(logits), given noise from `jax.random.gumbel`."""
    return jax.nn.softmax((logits + gumbel) / temperature)


def mean_and_scale(outputs: Float[Array, "*batch twice_size"]) -> Gaussian:
    """Read a network's outputs as means followed by unconstrained scales."""
    mean, raw = jnp.split(outputs, 2, axis=-1)
    return Gaussian(mean, SCALE_FLOOR + jax.nn.squareplus(raw))


class Likelihood(NamedTuple):
    """How a decoder's outputs describe a frame."""

    outputs_per_value: int
    log_prob: Callable[[Array, Array], Array]
    """(outputs, value) -> the log-probability of each element."""
    mean: Callable[[Array], Array]


def _located(log_prob: Callable[[Array, Array, Array], Array]) -> Likelihood:
    return Likelihood(
        2,
        lambda outputs, value: log_prob(value, *mean_and_scale(outputs)),
        lambda outputs: mean_and_scale(outputs).mean,
    )


LIKELIHOODS: dict[str, Likelihood] = {
    "gaussian": _located(gaussian_log_prob),
    "laplace": _located(laplace_log_prob),
    "bernoulli": Likelihood(1, lambda outputs, value: bernoulli_log_prob(value, outputs), jax.nn.sigmoid),
}
"""The likelihoods that a specification can name. Add an entry to use your own."""
