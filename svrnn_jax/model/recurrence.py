"""A scan whose weights get their gradients from one large product, in place of a small one at every step.

It serves any cell, because it works on the `nn.Dense` layers that a step calls. Other weights are differentiated as
usual.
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

from svrnn_jax.model.parts import Model
from svrnn_jax.model.products import product, through_transpose

Body = Callable[[Model, Any, Any], tuple[Any, Any]]


def scan[Carry](body: Body, model: Model, carry: Carry, inputs: Any, length: int | None = None) -> tuple[Carry, Any]:
    """`jax.lax.scan` of `body(model, carry, input)`, which must not close over anything that is being traced."""
    return _scan(body, length or len(jax.tree.leaves(inputs)[0]), model, carry, inputs)


def _is_kept(primitive: Any, *operands: Any, **settings: Any) -> bool:
    """Products and transposed weights are stored for the backward loop. The rest is cheaper to work out again."""
    return primitive.name in ("dot_general", "optimization_barrier")


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _scan(body: Body, length: int, model: Model, carry: Any, inputs: Any) -> tuple[Any, Any]:
    return jax.lax.scan(partial(body, model), carry, inputs, length)


@partial(_scan.defjvp, symbolic_zeros=True)
def _scan_tangents(body: Body, length: int, primals: Any, tangents: Any) -> tuple[Any, Any]:
    """A layer y = x W is linearised with W fixed and a tap added to y. The tap's tangent is x dW, for all steps at
    once, so its transpose is the one product."""
    (leaves, structure), changes = jax.tree.flatten(primals), jax.tree.leaves(tangents)
    moving = [index for index, change in enumerate(changes) if not isinstance(change, SymbolicZero)]
    kernels: list[int] = []

    def tapped(own: list[Array], carry: Any, inputs: Any, taps: Iterator[Any]) -> tuple[Any, Any]:
        layer_inputs, places = [], {id(leaf): index for index, leaf in enumerate(own)}
        kernels.clear()

        def intercept(call: Callable[..., Any], arguments: Any, named: Any, context: Any) -> Any:
            layer = context.module
            weights = layer.variables["params"] if type(layer) is nn.Dense and arguments else {}
            if context.method_name != "__call__" or places.get(id(weights.get("kernel"))) not in moving:
                return call(*arguments, **named)
            kernels.append(places[id(weights["kernel"])])
            layer_inputs.append(jax.lax.stop_gradient(arguments[0]))
            outputs = product(arguments[0], jax.lax.stop_gradient(weights["kernel"]), next(taps))
            return outputs + weights["bias"] if layer.use_bias else outputs

        with nn.intercept_methods(intercept):
            carry, outputs = body(jax.tree.unflatten(structure, own)[0], carry, inputs)
        return carry, (outputs, layer_inputs)

    def run(moved: list[Array], taps: list[Array]) -> tuple[Any, list[Array]]:
        own = list((dict(enumerate(leaves)) | dict(zip(moving, moved, strict=True))).values())
        _, carry, inputs = jax.tree.unflatten(structure, own)
        step = jax.checkpoint(
            lambda carry, now: tapped(own, carry, now[0], iter(now[1])), prevent_cse=False, policy=_is_kept
        )
        carry, (outputs, layer_inputs) = jax.lax.scan(step, carry, (inputs, taps), length)
        return (carry, outputs), layer_inputs

    _, carry, inputs = primals
    shapes = jax.eval_shape(lambda: tapped(leaves, carry, jax.tree.map(lambda leaf: leaf[0], inputs), repeat(None)))
    taps = [
        jnp.zeros((length, *x.shape[:-1], leaves[index].shape[-1]))
        for x, index in zip(shapes[1][1], kernels, strict=True)
    ]
    results, linear, layer_inputs = jax.linearize(run, [leaves[index] for index in moving], taps, has_aux=True)
    taps = [through_transpose(x, changes[index]) for x, index in zip(layer_inputs, kernels, strict=True)]
    return results, linear([changes[index] for index in moving], taps)
