"""Indexing, joining and masking every array of a pytree at once."""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array


def at[Tree](tree: Tree, index: Any) -> Tree:
    """Index every leaf."""
    return jax.tree.map(lambda leaf: leaf[index], tree)


def join[Tree](function: Callable[..., Any], trees: Iterable[Tree], axis: int = 0) -> Tree:
    """Join the matching leaves of several trees with `function`, such as `np.stack` or `jnp.concatenate`."""
    return jax.tree.map(lambda *leaves: function(leaves, axis=axis), *trees)


def select[Tree](condition: Array, chosen: Tree, otherwise: Tree) -> Tree:
    """Apply `jnp.where` to two trees, with a condition on the leading axes of their leaves."""
    return jax.tree.map(
        lambda a, b: jnp.where(jnp.expand_dims(condition, range(condition.ndim, a.ndim)), a, b), chosen, otherwise
    )


def reset[Tree](first: Array, state: Tree) -> Tree:
    """Zero `state` where `first` says that a recording starts."""
    return select(first, jax.tree.map(jnp.zeros_like, state), state)
