"""The Flax Linen networks, and the tables from which a specification picks them by name.

Dropout comes in as `keep`, one multiplier array per hidden layer or None, so no network draws random numbers.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from svrnn_jax.distributions import LIKELIHOODS, Gaussian, mean_and_scale
from svrnn_jax.model.pooling import pool
from svrnn_jax.model.products import product
from svrnn_jax.model.spec import Pooling, Spec

Keep = Sequence[Array] | None
Carry = tuple[Array, ...]
Activation = Callable[[Array], Array]

Dense = partial(
    nn.Dense,
    kernel_init=nn.initializers.lecun_uniform(),
    dot_general=lambda x, kernel, *_, **__: product(x, kernel),
)
# Small first outputs keep early rollouts near the last frame, and early beliefs near uniform.
Output = partial(Dense, kernel_init=nn.initializers.variance_scaling(0.01, "fan_in", "uniform"))


def _drop(hidden: Array, keep: Keep, layer: int) -> Array:
    return hidden if keep is None else hidden * keep[layer]


class MLP(nn.Module):
    """Hidden layers, followed by a linear one if `outputs` is not 0."""

    layers: tuple[int, ...]
    activation: Activation
    outputs: int = 0

    @nn.compact
    def __call__(self, hidden: Array, keep: Keep) -> Array:
        for layer, width in enumerate(self.layers):
            hidden = _drop(self.activation(Dense(width)(hidden)), keep, layer)
        return Output(self.outputs)(hidden) if self.outputs else hidden


class Cell(nn.Module):
    """A recurrent cell: `(carry, drive) -> carry`.

    `drive` is the input, already projected to `gates × width` values so that most of that product can be done outside
    the scan. The carry is `carries` arrays of `width` values that start at zero, and the last of them is the output.
    """

    width: int
    gates: ClassVar[int]
    carries: ClassVar[int]


class LSTM(Cell):
    gates: ClassVar[int] = 4
    carries: ClassVar[int] = 2

    @nn.compact
    def __call__(self, carry: Carry, drive: Array) -> Carry:
        memory, output = carry
        write, forget, read, new = jnp.split(drive + Dense(4 * self.width, use_bias=False)(output), 4, axis=-1)
        memory = nn.sigmoid(forget + 1) * memory + nn.sigmoid(write) * jnp.tanh(new)
        return memory, nn.sigmoid(read) * jnp.tanh(memory)


class Stack(nn.Module):
    """Stacked cells. The first is driven by the frame's projection and by `inputs`, which only the scan knows."""

    cell: type[Cell]
    layers: tuple[int, ...]

    @nn.compact
    def __call__(self, carries: Sequence[Carry], from_frame: Array, inputs: Array) -> tuple[Carry, ...]:
        updated = []
        for layer, (width, carry) in enumerate(zip(self.layers, carries, strict=True)):
            drive = Dense(self.cell.gates * width, use_bias=layer > 0)(inputs)
            updated.append(self.cell(width)(carry, drive if layer else drive + from_frame))
            inputs = updated[-1][-1]
        return tuple(updated)


class Projection(nn.Module):
    """The first linear layers of several heads that read the same input, joined into one product."""

    widths: tuple[int, ...]
    use_bias: bool = True

    @nn.compact
    def __call__(self, inputs: Array) -> list[Array]:
        ends = [sum(self.widths[: index + 1]) for index in range(len(self.widths))]
        return jnp.split(Dense(ends[-1], use_bias=self.use_bias)(inputs), ends[:-1], axis=-1)


class LabelHead(nn.Module):
    """Logits of one level, with a row for each class of its parent, from the projections of each type it reads."""

    classes: int
    parent_classes: int
    activation: Activation
    scene_pooling: Pooling | None

    @nn.compact
    def __call__(
        self, projections: Sequence[Array], present: Sequence[Bool[Array, "entities"]], keeps: Sequence[Keep]
    ) -> Float[Array, "entities parent_classes classes"]:
        parts = []
        for projection, there, keep in zip(projections, present, keeps, strict=True):
            rows = projection[None]
            if self.parent_classes > 1:
                rows += Dense(rows.shape[-1], use_bias=False)(jnp.eye(self.parent_classes))[:, None]
            hidden = _drop(self.activation(rows), keep, 0).swapaxes(0, 1)
            parts.append(pool(hidden, there, self.scene_pooling) if self.scene_pooling else hidden)
        return Output(self.classes)(jnp.concatenate(parts, axis=-1))


class LatentHead(nn.Module):
    """The Gaussian over the latent, from a projection and the labels."""

    layers: tuple[int, ...]
    size: int
    activation: Activation

    @nn.compact
    def __call__(self, projection: Array, labels: Sequence[Array], keep: Keep) -> Gaussian:
        if labels:
            projection += Dense(self.layers[0], use_bias=False)(jnp.concatenate(labels, axis=-1))
        hidden = _drop(self.activation(projection), keep, 0)
        return mean_and_scale(MLP(self.layers[1:], self.activation, 2 * self.size)(hidden, keep and keep[1:]))


class Synthesiser(nn.Module):
    """A gain on the decoder's step and an addition to it, from the scene and from what is wished for."""

    cell: type[Cell]
    width: int
    activation: Activation
    outputs: int

    @nn.compact
    def __call__(self, carry: Carry, scene: Array, wishes: Array) -> tuple[Carry, Array, Array]:
        # The few wishes get a layer of their own, so that they start as loud as the many values of the scene.
        hidden = self.activation(Dense(self.width)(scene) + Dense(self.width)(wishes))
        carry = self.cell(self.width)(carry, Dense(self.cell.gates * self.width)(jnp.hstack([hidden, wishes])))
        hidden = self.activation(Dense(self.width)(jnp.hstack([hidden, carry[-1]])) + Dense(self.width)(wishes))
        outputs = Output(1 + self.outputs)(jnp.hstack([hidden, wishes]))
        return carry, 1 + outputs[:, :1], outputs[:, 1:]


ENCODERS: dict[str, Callable[..., nn.Module]] = {"mlp": MLP}
"""Built from `(layers, activation)` and called with `(features, keep)`."""
DECODERS: dict[str, Callable[..., nn.Module]] = {"mlp": MLP}
"""Built from `(layers, activation, outputs)` and called with `(inputs, keep)`."""
CELLS: dict[str, type[Cell]] = {"lstm": LSTM}

SIDES = ("posterior", "prior")


class UnknownPart(ValueError):
    """A specification names a part that is in none of the tables."""


def check_names(spec: Spec) -> None:
    sizes = spec.architecture
    choices: list[tuple[str, str, dict]] = [
        ("encoder", sizes.encoder, ENCODERS),
        ("decoder", sizes.decoder, DECODERS),
        ("cell", sizes.cell, CELLS),
        *(("likelihood", settings.likelihood, LIKELIHOODS) for settings in sizes.types.values()),
    ]
    for part, name, table in choices:
        if name not in table:
            raise UnknownPart(
                f'There is no {part} "{name}". Use one of: {", ".join(table)}. '
                "If it is your own, import the file that adds it, or give that as --plugin"
            )


@cache
def networks(spec: Spec) -> dict[tuple[str, str], nn.Module]:
    """Every network of a model, by its role and the entity type or level that it serves."""
    check_names(spec)
    sizes = spec.architecture
    activation, cell = getattr(nn, sizes.activation), CELLS[sizes.cell]
    modules: dict[tuple[str, str], nn.Module] = {}
    for kind in spec.schema.types:
        heads = (sizes.latent_layers[0], *[sizes.label_width] * len(spec.levels_of(kind)))
        outputs = kind.size * LIKELIHOODS[spec.of(kind).likelihood].outputs_per_value
        modules["encoder", kind.name] = ENCODERS[sizes.encoder](sizes.encoder_layers, activation)
        modules["mixing", kind.name] = MLP(sizes.mixing_layers, activation)
        modules["posterior_from_frame", kind.name] = Projection(heads, use_bias=False)
        modules["cell_from_frame", kind.name] = Dense(cell.gates * sizes.cell_layers[0])
        modules["cell", kind.name] = Stack(cell, sizes.cell_layers)
        modules["decoder", kind.name] = DECODERS[sizes.decoder](sizes.decoder_layers, activation, outputs)
        for side in SIDES:
            modules[f"{side}_from_history", kind.name] = Projection(heads)
            modules[f"{side}_latent", kind.name] = LatentHead(sizes.latent_layers, sizes.latent_size, activation)
    classes = {level.name: len(level.classes) for level in spec.schema.levels}
    for level in spec.schema.levels:
        rows = classes[level.parent] if level.parent else 1
        pooling = None if level.entity_type else sizes.scene_pooling
        for side in SIDES:
            modules[f"{side}_label", level.name] = LabelHead(classes[level.name], rows, activation, pooling)
    for kind in spec.schema.types if sizes.synthesiser_width else ():
        modules["synthesiser", kind.name] = Synthesiser(cell, sizes.synthesiser_width, activation, kind.size)
    return modules
