"""The product of a dense layer, with derivatives in the forms that XLA multiplies fastest."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array


@jax.custom_jvp
def product(x: Array, kernel: Array, tap: Array | None = None) -> Array:
    """x W. The value of `tap` is ignored, and its tangent is added to the result's."""
    return x @ kernel


def through_transpose(x: Array, kernel: Array) -> Array:
    """x W, from a transposed copy of W that the compiler may not fold away.

    Reversed, it is a product with no transposed operand for x, and with one for W. Left to itself, XLA on the CPU
    transposes W at every step of a loop and both operands for its gradient, which takes up to three times as long.
    """
    return jnp.inner(x, jax.lax.optimization_barrier(kernel.T))


@partial(product.defjvp, symbolic_zeros=True)
def _tangent(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (x, kernel, _), (of_x, of_kernel, of_tap) = primals, tangents
    parts = [] if of_tap is None or isinstance(of_tap, SymbolicZero) else [of_tap]
    for pair in ((of_x, kernel), (x, of_kernel)):
        if not any(isinstance(one, SymbolicZero) for one in pair):
            parts.append(through_transpose(*pair))
    return x @ kernel, sum(parts[1:], parts[0])
