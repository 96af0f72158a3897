"""Fast gradients of dense layers, alone and inside a scan.

`scan` gives each weight its gradient from one large product, in place of a small one at every step. It serves any cell,
because it works on the `nn.Dense` layers that a step calls. Other weights are differentiated as usual.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array

from svrnn_jax.model.trees import at

type Body = Callable[[Any, Any, Any], tuple[Any, Any]]


@jax.custom_jvp
def product(x: Array, kernel: Array, tap: Array | None = None) -> Array:
    """Compute x W, with derivatives in the forms that XLA multiplies fastest.

    The value of `tap` is ignored, and its tangent is added to the result's.
    """
    return x @ kernel


@partial(product.defjvp, symbolic_zeros=True)
def _product_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (x, kernel, _), (x_tangent, kernel_tangent, tap_tangent) = primals, tangents
    terms = [] if tap_tangent is None or isinstance(tap_tangent, SymbolicZero) else [tap_tangent]
    if not isinstance(x_tangent, SymbolicZero):
        terms.append(_through_transpose(x_tangent, kernel))
    if not isinstance(kernel_tangent, SymbolicZero):
        terms.append(_through_transpose(x, kernel_tangent))
    return x @ kernel, sum(terms[1:], terms[0])


def _through_transpose(x: Array, kernel: Array) -> Array:
    """Compute x W from a transposed copy of W that the compiler may not fold away.

    Reversed, it is a product with no transposed operand for x, and with one for W. Left to itself, XLA on the CPU
    transposes W at every step of a loop and both operands for its gradient, which takes up to three times as long.
    """
    return jnp.inner(x, jax.lax.optimization_barrier(kernel.T))


def scan[Carry](body: Body, weights: Any, carry: Carry, inputs: Any, length: int | None = None) -> tuple[Carry, Any]:
    """Scan as `jax.lax.scan` does, with fast gradients for the dense layers.

    Args:
        body: `(weights, carry, input) -> (carry, output)`. It must not close over anything that is being traced.
        weights: Any pytree that holds the layers' weights, such as a `Model`.
        length: The number of steps, which is needed only if `inputs` has no arrays.
    """
    return _scan(body, length or len(jax.tree.leaves(inputs)[0]), weights, carry, inputs)


def _is_saved(primitive: Any, *operands: Any, **settings: Any) -> bool:
    """Save products and transposed weights for the backward loop. The rest is cheaper to work out again."""
    return primitive.name in ("dot_general", "optimization_barrier")


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _scan(body: Body, length: int, weights: Any, carry: Any, inputs: Any) -> tuple[Any, Any]:
    return jax.lax.scan(partial(body, weights), carry, inputs, length)


@partial(_scan.defjvp, symbolic_zeros=True)
def _scan_jvp(body: Body, length: int, primals: Any, tangents: Any) -> tuple[Any, Any]:
    """Linearise each layer y = x W with W fixed and a tap added to y.

    The tap's tangent is x dW, for all steps at once, so its transpose is the one product.
    """
    leaves, structure = jax.tree.flatten(primals)
    tangents = jax.tree.leaves(tangents)
    perturbed = [index for index, tangent in enumerate(tangents) if not isinstance(tangent, SymbolicZero)]
    kernels: list[int] = []  # For each call of a dense layer in a step: the index of its kernel among the leaves.

    def tapped_step(leaves: list[Array], carry: Any, inputs: Any, taps: Iterator[Any]) -> tuple[Any, Any]:
        # Flax hands a layer its kernel and not its path from our root, so only identity tells which leaf it is.
        layer_inputs, index_of = [], {id(leaf): index for index, leaf in enumerate(leaves)}
        kernels.clear()

        def intercept(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
            layer = context.module
            params = layer.variables["params"] if type(layer) is nn.Dense and args else {}
            if context.method_name != "__call__" or index_of.get(id(params.get("kernel"))) not in perturbed:
                return call(*args, **kwargs)
            kernels.append(index_of[id(params["kernel"])])
            layer_inputs.append(jax.lax.stop_gradient(args[0]))
            outputs = product(args[0], jax.lax.stop_gradient(params["kernel"]), next(taps))
            return outputs + params["bias"] if layer.use_bias else outputs

        with nn.intercept_methods(intercept):
            carry, outputs = body(jax.tree.unflatten(structure, leaves)[0], carry, inputs)
        return carry, (outputs, layer_inputs)

    def tapped_scan(traced: dict[int, Array], taps: list[Array]) -> tuple[Any, list[Array]]:
        merged = [traced.get(index, leaf) for index, leaf in enumerate(leaves)]
        _, carry, inputs = jax.tree.unflatten(structure, merged)
        step = jax.checkpoint(
            lambda carry, now: tapped_step(merged, carry, now[0], iter(now[1])), prevent_cse=False, policy=_is_saved
        )
        carry, (outputs, layer_inputs) = jax.lax.scan(step, carry, (inputs, taps), length)
        return (carry, outputs), layer_inputs

    _, (_, shapes) = jax.eval_shape(lambda: tapped_step(leaves, primals[1], at(primals[2], 0), repeat(None)))
    taps = [jnp.zeros((length, *x.shape[:-1], leaves[i].shape[-1])) for x, i in zip(shapes, kernels, strict=True)]
    results, linear, layer_inputs = jax.linearize(tapped_scan, {i: leaves[i] for i in perturbed}, taps, has_aux=True)
    tap_tangents = [_through_transpose(x, tangents[i]) for x, i in zip(layer_inputs, kernels, strict=True)]
    return results, linear({i: tangents[i] for i in perturbed}, tap_tangents)
