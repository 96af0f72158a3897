"""The SVRNN's objective (Bütepage, Kjellström and Kragic), as pure functions of arrays.

Every function returns one value per frame, to be minimised; the caller reduces. They know nothing of the networks
that made their arguments, and work under `jit`, `grad` and `vmap`. In the formulas x is the frame, y its label,
c that label's parent, z the latent and h the history.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from svrnn_jax.distributions import (
    Gaussian,
    bernoulli_log_prob,
    categorical_kl,
    expectation,
    gaussian_kl,
    gaussian_log_prob,
    gumbel_softmax,
    laplace_log_prob,
)

__all__ = [
    "Entities",
    "FrameTerms",
    "Gaussian",
    "LabelLevel",
    "LabelPrior",
    "Loss",
    "bernoulli_log_prob",
    "categorical_kl",
    "expected_terms",
    "gaussian_kl",
    "gaussian_log_prob",
    "gumbel_softmax",
    "joint_label_weights",
    "labeled_loss",
    "laplace_log_prob",
    "reconstruction_loss",
    "supervised_loss",
    "svrnn_loss",
    "unlabeled_loss",
]

LabelPrior = Literal["history", "uniform"]
"""p(y) in the labelled bound. The paper's is uniform; only the history's p(y | h) bounds the model's likelihood."""


class FrameTerms(NamedTuple):
    """The two terms that every partition of the bound has."""

    reconstruction: Float[Array, "*frames"]
    """-log p(x | y, z, h)"""
    latent_kl: Float[Array, "*frames"]
    """KL(q(z | x, y, h) || p(z | y, h))"""


class Entities(NamedTuple):
    """The frame terms of a group of entities, and which of them are there."""

    terms: FrameTerms
    present: Bool[Array, "*frames entities"]


class LabelLevel(NamedTuple):
    """One level of labels. A level of the whole scene has one entity; a level with no parent has one table row."""

    posterior_logits: Float[Array, "*frames entities parent_classes classes"]
    """q(y | x, c, h), a row for each class of the parent."""
    prior_logits: Float[Array, "*frames entities parent_classes classes"]
    """p(y | c, h)"""
    label: Int[Array, "*frames entities"]
    """Read only where `scored` or `fed`."""
    scored: Bool[Array, "*frames entities"]
    """Where the supervised term applies."""
    fed: Bool[Array, "*frames entities"]
    """Where the true label went into the frame terms, which selects the labelled bound."""
    present: Bool[Array, "*frames entities"]
    """False on padding."""


class Loss(NamedTuple):
    """The parts of the objective, each summed over entities and levels."""

    reconstruction: Float[Array, "*frames"]
    latent_kl: Float[Array, "*frames"]
    label: Float[Array, "*frames"]
    """-log p(y) of the fed labels, and the KL of the hidden ones."""
    supervised: Float[Array, "*frames"]

    @property
    def negative_bound(self) -> Float[Array, "*frames"]:
        """The negative evidence lower bound, without the supervised terms."""
        return unlabeled_loss(FrameTerms(self.reconstruction, self.latent_kl), self.label)

    def total(self, alpha: float | Array) -> Float[Array, "*frames"]:
        """The negative bound plus α times the supervised term (Eq. 2, 6 and 7)."""
        return self.negative_bound + alpha * self.supervised


def reconstruction_loss(
    log_prob: Callable[[Array], Array], value: Float[Array, "*frames size"], seen: Bool[Array, "*frames size"]
) -> Float[Array, "*frames"]:
    """-log p(x | y, z, h) over the values that were seen. The others may be NaN, and reach no gradient.

    >>> frame = jnp.array([0.5, jnp.nan])
    >>> float(reconstruction_loss(lambda x: laplace_log_prob(x, 0.0, 0.5), frame, ~jnp.isnan(frame)))
    1.0
    """
    return -jnp.sum(log_prob(jnp.where(seen, value, 0)), axis=-1, where=seen)


def labeled_loss(terms: FrameTerms, label_log_prior: Float[Array, "*frames"]) -> Float[Array, "*frames"]:
    """Negative bound of frames whose label is known (Eq. 3).

    -log p(x | y, z, h) + KL(q(z | x, y, h) || p(z | y, h)) - log p(y)

    >>> float(labeled_loss(FrameTerms(jnp.array(2.0), jnp.array(0.5)), jnp.array(-1.0)))
    3.5
    """
    return unlabeled_loss(terms, -label_log_prior)


def unlabeled_loss(terms: FrameTerms, label_kl: Float[Array, "*frames"]) -> Float[Array, "*frames"]:
    """Negative bound of frames whose label is hidden (Eq. 5).

    -log p(x | y, z, h) + KL(q(z | x, y, h) || p(z | y, h)) + KL(q(y | x, h) || p(y | h))

    `terms` come from one `gumbel_softmax` sample of the label, or from `expected_terms`.
    """
    return terms.reconstruction + terms.latent_kl + label_kl


def supervised_loss(
    posterior_logits: Float[Array, "*frames classes"],
    prior_logits: Float[Array, "*frames classes"],
    label: Int[Array, "*frames"],
    smoothing: float = 0.0,
) -> Float[Array, "*frames"]:
    """Cross-entropy of both the label posterior and the label prior (Eq. 4).

    -log q(y | x, h) - log p(y | h)

    >>> round(float(supervised_loss(jnp.zeros(2), jnp.zeros(2), jnp.array(1))), 3)
    1.386
    """
    classes = posterior_logits.shape[-1]
    target = (1 - smoothing) * jax.nn.one_hot(label, classes) + smoothing / classes
    return -expectation(target, jax.nn.log_softmax(posterior_logits) + jax.nn.log_softmax(prior_logits))


def expected_terms(terms: FrameTerms, weights: Float[Array, "*frames labels"]) -> FrameTerms:
    """The exact sum over labels, for a caller who has the terms of every label along the last axis.

    `weights` is q(y | x, h), or `joint_label_weights` for several levels and partly known labels.

    >>> terms = FrameTerms(jnp.array([4.0, 8.0]), jnp.zeros(2))
    >>> float(expected_terms(terms, jnp.array([0.75, 0.25])).reconstruction)
    5.0
    """
    return FrameTerms(*(expectation(weights, term) for term in terms))


def joint_label_weights(
    levels: Mapping[str, LabelLevel], order: Sequence[str], parents: Mapping[str, str] | None = None
) -> Float[Array, "*frames entities labels"]:
    """The probability of each combination of labels: q for hidden levels, and certainty for fed ones.

    Combinations run as in `itertools.product` over the levels in `order`, which must include their parents.
    """
    parents = parents or {}
    sizes = [levels[name].posterior_logits.shape[-1] for name in order]
    classes = dict(zip(order, jnp.indices(sizes).reshape(len(sizes), -1), strict=True))
    weights = jnp.ones(())
    for name in order:
        level = _without_padding(levels[name])
        row = classes[parents[name]] if name in parents else 0
        weights *= _table(level, level.fed)[..., row, classes[name]]
    return weights


def svrnn_loss(
    entities: Sequence[Entities],
    levels: Mapping[str, LabelLevel],
    parents: Mapping[str, str] | None = None,
    *,
    label_prior: LabelPrior = "history",
    smoothing: float = 0.0,
) -> Loss:
    """The objective over any number of entities and label levels (Eq. 2, 6 and 7, and section 7.2).

    Each frame's masks choose its partition. A fed label adds -log p(y | c, h), a hidden one adds
    KL(q(y | x, c, h) || p(y | c, h)), and a scored one adds `supervised_loss`. All are summed exactly over the
    classes of a hidden parent, weighted by its posterior. The supervised term also uses a parent that is only scored.

    Args:
        entities: one group per entity type, with terms shaped like its `present`.
        levels: the label levels by name.
        parents: the name of each child level's parent. A parent has the child's entities, or one for the scene.
        label_prior: see `LabelPrior`.
        smoothing: label smoothing of the supervised term.

    >>> yes = jnp.ones(1, bool)
    >>> person = Entities(FrameTerms(jnp.array([2.0]), jnp.array([0.5])), present=yes)
    >>> logits = jnp.zeros((1, 1, 2))
    >>> action = LabelLevel(logits, logits, jnp.array([1]), scored=yes, fed=~yes, present=yes)
    >>> round(float(svrnn_loss([person], {"action": action}).total(alpha=10)), 2)
    16.36
    """
    if label_prior not in ("history", "uniform"):
        raise ValueError(f'label_prior is "history" or "uniform", not {label_prior!r}.')
    parents = parents or {}
    levels = {name: _without_padding(level) for name, level in levels.items()}
    fed_tables = {name: _table(level, level.fed) for name, level in levels.items()}
    known_tables = {name: _table(level, level.fed | level.scored) for name, level in levels.items()}

    def over_parent(name: str, rows: Array, tables: dict[str, Array], where: Array) -> Array:
        weights = _parent_weights(name, tables, parents)
        if weights.shape[-1] != rows.shape[-1]:
            raise ValueError(f'Level "{name}" has {rows.shape[-1]} table rows, but needs {weights.shape[-1]}.')
        return jnp.sum(expectation(weights * where[..., None], rows), axis=-1)

    zero = jnp.zeros(())
    label = supervised = zero
    for name, level in levels.items():
        label += over_parent(name, _label_cost(level, label_prior), fed_tables, level.present)
        rows = supervised_loss(level.posterior_logits, level.prior_logits, level.label[..., None], smoothing)
        supervised += over_parent(name, rows, known_tables, level.scored)
    reconstruction = sum((jnp.sum(group.terms.reconstruction, -1, where=group.present) for group in entities), zero)
    latent_kl = sum((jnp.sum(group.terms.latent_kl, -1, where=group.present) for group in entities), zero)
    return Loss(*jnp.broadcast_arrays(reconstruction, latent_kl, label, supervised))


def _without_padding(level: LabelLevel) -> LabelLevel:
    # Masking only the result would still let NaN padding into the gradients.
    present = level.present[..., None, None]
    return level._replace(
        posterior_logits=jnp.where(present, level.posterior_logits, 0),
        prior_logits=jnp.where(present, level.prior_logits, 0),
        scored=level.scored & level.present,
        fed=level.fed & level.present,
    )


def _table(level: LabelLevel, known: Array) -> Float[Array, "*frames entities parent_classes classes"]:
    certain = jax.nn.one_hot(level.label[..., None], level.posterior_logits.shape[-1])
    return jnp.where(known[..., None, None], certain, jax.nn.softmax(level.posterior_logits))


def _parent_weights(name: str, tables: dict[str, Array], parents: Mapping[str, str]) -> Array:
    if name not in parents:
        return jnp.ones(1)
    parent = parents[name]
    return jnp.sum(_parent_weights(parent, tables, parents)[..., None] * tables[parent], axis=-2)


def _label_cost(level: LabelLevel, label_prior: LabelPrior) -> Float[Array, "*frames entities parent_classes"]:
    classes = level.prior_logits.shape[-1]
    certain = jax.nn.one_hot(level.label[..., None], classes)
    known = (
        math.log(classes) if label_prior == "uniform" else -expectation(certain, jax.nn.log_softmax(level.prior_logits))
    )
    return jnp.where(level.fed[..., None], known, categorical_kl(level.posterior_logits, level.prior_logits))
