"""The Flax Linen networks, and the tables from which a specification picks them by name.

Dropout comes in as `keep`, one multiplier array per hidden layer or None, so no network draws random numbers.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import accumulate
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from svrnn_jax.data.recording import Skeleton
from svrnn_jax.distributions import LIKELIHOODS, Gaussian, mean_and_scale
from svrnn_jax.errors import UserError
from svrnn_jax.model.features import FEATURES, Layout, feature_layout
from svrnn_jax.model.pooling import Arrays, pool
from svrnn_jax.model.recurrence import product, scan
from svrnn_jax.model.spec import Pooling, Spec
from svrnn_jax.model.trees import reset, select

type Carry = tuple[Array, ...]
type Activation = Callable[[Array], Array]
type Keep = Sequence[Array] | None
"""Dropout: an array of entities × width to multiply each hidden layer by, or None for no dropout."""

Dense = partial(
    nn.Dense, kernel_init=nn.initializers.lecun_uniform(), dot_general=lambda x, kernel, *_, **__: product(x, kernel)
)
# Small first outputs keep early rollouts near the last frame, and early beliefs near uniform.
Output = partial(Dense, kernel_init=nn.initializers.variance_scaling(0.01, "fan_in", "uniform"))


def dropout(hidden: Float[Array, "*batch entities width"], keep: Keep, layer: int) -> Array:
    """Apply the dropout mask of a hidden layer, if there are masks."""
    return hidden if keep is None else hidden * keep[layer]


class MLP(nn.Module):
    """Hidden layers, followed by a linear one if `outputs` is not 0."""

    layers: tuple[int, ...]
    activation: Activation
    outputs: int = 0

    @nn.compact
    def __call__(self, hidden: Array, keep: Keep) -> Array:
        """Apply the layers, with the dropout masks in `keep`."""
        for layer, width in enumerate(self.layers):
            hidden = dropout(self.activation(Dense(width)(hidden)), keep, layer)
        return Output(self.outputs)(hidden) if self.outputs else hidden


class Encoder(nn.Module):
    """An encoder that is given the skeleton and may keep state, such as a graph or temporal convolution.

    Define `step`, and `state_shapes` if it has a state. The model starts that state at zero, resets it where a
    recording starts, and holds it while an entity is absent. Fields that you add need defaults. As in a cell,
    `nn.Dense` layers must not be called under a `vmap` or `scan` of your own. See examples/parts.py.
    """

    layers: tuple[int, ...]
    """`Architecture.encoder_layers`. They are also the widths of the dropout masks."""
    activation: Activation
    skeleton: Skeleton | None = None
    """The skeleton of the entity type, or None if that has plain features."""
    layout: Layout = ()
    """The groups that make up the features."""

    def state_shapes(self) -> dict[str, tuple[int, ...]]:
        """Name the arrays that are kept of the past, with their shapes for one entity."""
        return {}

    def step(self, state: Arrays, features: Float[Array, "entities features"], keep: Keep) -> tuple[Arrays, Array]:
        """Encode one frame, treating each entity alike and apart. Define it with `@nn.compact`.

        Args:
            state: An array of entities × shape for each of `state_shapes`.
            features: Standardised, and zero where missing. `split` gives them by group and by joint.
            keep: The dropout masks, which `dropout` applies.

        Returns:
            The next state, and an embedding of entities × any width.
        """
        raise NotImplementedError

    def split(self, features: Float[Array, "*batch features"]) -> dict[str, Float[Array, "*batch points axes"]]:
        """Split features into their groups, with "missing" (a flag for each joint) and "mirrored" among them."""
        groups = {}
        for name, points, axes in self.layout:
            group, features = jnp.split(features, [points * axes], axis=-1)
            groups[name] = group.reshape(*group.shape[:-1], points, axes)
        return groups

    def __call__(self, state: Arrays, features: Array, keep: Keep, present: Array) -> tuple[Arrays, Array]:
        """Call `step`, check what it returns, and hold the state of the entities that are not `present`."""
        updated, embedding = self.step(state, features, keep)
        shapes, expected = jax.tree.map(jnp.shape, (updated, state))
        if shapes != expected or embedding.shape[:-1] != present.shape:
            raise UserError(
                f"{type(self).__name__}.step returned a state of {shapes} and an embedding of {embedding.shape}. "
                f"Return a state of {expected} and an embedding of {len(present)} entities × width."
            )
        return select(present, updated, state), embedding

    def sequence(
        self, state: Arrays, features: Array, keep: Keep, present: Array, first: Bool[Array, "time"]
    ) -> tuple[Arrays, Float[Array, "time entities width"]]:
        """Encode a sequence ahead of the model's scan, and return the state after each frame and each embedding.

        It scans `__call__` from `state`, resetting where `first` is set. Every other argument has a leading axis of
        time. Override it if your encoder has a parallel form that gives the same numbers.
        """
        module, variables = self.unbind()

        def body(variables: Any, state: Arrays, inputs: Any) -> tuple[Arrays, Any]:
            features, keep, present, first = inputs
            state, embedding = module.apply(variables, reset(first, state), features, keep, present)
            return state, (state, embedding)

        return scan(body, variables, state, (features, keep, present, first))[1]


class Cell(nn.Module):
    """A recurrent cell: `(carry, drive) -> carry`.

    `drive` is the input, already projected to `gates × width` values so that most of that product can be done outside
    the scan. The carry is `carries` arrays of `width` values that start at zero, and the last of them is the output.
    """

    width: int
    gates: ClassVar[int]
    carries: ClassVar[int]


class LSTM(Cell):
    """A long short-term memory cell, with a bias of 1 on its forget gate."""

    gates: ClassVar[int] = 4
    carries: ClassVar[int] = 2

    @nn.compact
    def __call__(self, carry: Carry, drive: Array) -> Carry:
        """Take one step. `drive` holds the input's part of the four gates."""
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
        """Update each layer's carry, from the lowest up."""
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
        """Give one projection of each width."""
        *boundaries, total = accumulate(self.widths)
        return jnp.split(Dense(total, use_bias=self.use_bias)(inputs), boundaries, axis=-1)


class LabelHead(nn.Module):
    """The logits of one level, with a row for each class of its parent, from the projections of each type it reads."""

    classes: int
    parent_classes: int
    activation: Activation
    scene_pooling: Pooling | None

    @nn.compact
    def __call__(
        self, projections: Sequence[Array], present: Sequence[Bool[Array, "entities"]], keeps: Sequence[Keep]
    ) -> Float[Array, "entities parent_classes classes"]:
        """Give the logits of each class, under each class of the parent."""
        parts = []
        for projection, mask, keep in zip(projections, present, keeps, strict=True):
            rows = projection[None]
            if self.parent_classes > 1:
                rows += Dense(rows.shape[-1], use_bias=False)(jnp.eye(self.parent_classes))[:, None]
            hidden = dropout(self.activation(rows), keep, 0).swapaxes(0, 1)
            parts.append(pool(hidden, mask, self.scene_pooling) if self.scene_pooling else hidden)
        return Output(self.classes)(jnp.concatenate(parts, axis=-1))


class LatentHead(nn.Module):
    """The Gaussian over the latent, from a projection and the labels."""

    layers: tuple[int, ...]
    size: int
    activation: Activation

    @nn.compact
    def __call__(self, projection: Array, labels: Sequence[Array], keep: Keep) -> Gaussian:
        """Give the latent's Gaussian, under these labels."""
        if labels:
            projection += Dense(self.layers[0], use_bias=False)(jnp.concatenate(labels, axis=-1))
        hidden = dropout(self.activation(projection), keep, 0)
        return mean_and_scale(MLP(self.layers[1:], self.activation, 2 * self.size)(hidden, keep and keep[1:]))


class Synthesiser(nn.Module):
    """A gain on the decoder's step and an addition to it, from the scene and the conditions: labels and a style."""

    cell: type[Cell]
    width: int
    activation: Activation
    outputs: int

    @nn.compact
    def __call__(self, carry: Carry, scene: Array, conditions: Array) -> tuple[Carry, Array, Array]:
        """Take one step, and give the new carry and the revision of the generated frame."""
        # The few conditions get a layer of their own, so that at first they count as much as the scene's many values.
        hidden = self.activation(Dense(self.width)(scene) + Dense(self.width)(conditions))
        carry = self.cell(self.width)(carry, Dense(self.cell.gates * self.width)(jnp.hstack([hidden, conditions])))
        hidden = self.activation(Dense(self.width)(jnp.hstack([hidden, carry[-1]])) + Dense(self.width)(conditions))
        outputs = Output(1 + self.outputs)(jnp.hstack([hidden, conditions]))
        return carry, 1 + outputs[:, :1], outputs[:, 1:]


ENCODERS: dict[str, Callable[..., nn.Module]] = {"mlp": MLP}
"""Built from `(layers, activation)`. Either an `Encoder`, or any module that is called with `(features, keep)`."""
DECODERS: dict[str, Callable[..., nn.Module]] = {"mlp": MLP}
"""Built from `(layers, activation, outputs)` and called with `(inputs, keep)`."""
CELLS: dict[str, type[Cell]] = {"lstm": LSTM}

SIDES = ("posterior", "prior")


class UnknownPart(ValueError):
    """A specification names a part that is in none of the tables."""


def check_names(spec: Spec) -> None:
    """Raise `UnknownPart` for a name that is in no table, and `ValueError` for features that the data cannot give."""
    _look_up("encoder", spec.architecture.encoder, ENCODERS)
    _look_up("decoder", spec.architecture.decoder, DECODERS)
    _look_up("cell", spec.architecture.cell, CELLS)
    for name, entity_type in spec.entity_types.items():
        skeleton, settings = entity_type.skeleton, spec.of(entity_type)
        _look_up("likelihood", settings.likelihood, LIKELIHOODS)
        feature_set = _look_up("feature set", settings.features, FEATURES)
        if feature_set.needs_skeleton and not skeleton:
            usable = " or ".join(f'"{other}"' for other in FEATURES if not FEATURES[other].needs_skeleton)
            raise ValueError(f'"{name}" has no skeleton, so its features must be {usable}')
        if feature_set.tracked and not (skeleton and skeleton.rest):
            raise ValueError(f'"{name}" has no rest pose, which "{settings.features}" features need')


def _look_up[Part](part: str, name: str, table: Mapping[str, Part]) -> Part:
    if name not in table:
        raise UnknownPart(
            f'There is no {part} "{name}". Use one of: {", ".join(table)}. '
            "If it is your own, import the file that adds it, or give that as --plugin"
        )
    return table[name]


@cache
def networks(spec: Spec) -> dict[tuple[str, str], nn.Module]:
    """Build every network of a model, by its role and the entity type or level that it serves.

    A network's place in this order seeds its first weights.
    """
    check_names(spec)
    sizes = spec.architecture
    activation, cell = getattr(nn, sizes.activation), CELLS[sizes.cell]
    modules: dict[tuple[str, str], nn.Module] = {}
    for name, entity_type in spec.entity_types.items():
        heads = (sizes.latent_layers[0], *(sizes.label_width for _ in spec.levels_of(entity_type)))
        outputs = entity_type.size * LIKELIHOODS[spec.of(entity_type).likelihood].outputs_per_value
        encoder = ENCODERS[sizes.encoder](sizes.encoder_layers, activation)
        if isinstance(encoder, Encoder):
            encoder = encoder.clone(skeleton=entity_type.skeleton, layout=feature_layout(spec, entity_type))
        modules["encoder", name] = encoder
        modules["mixing", name] = MLP(sizes.mixing_layers, activation)
        modules["posterior_from_frame", name] = Projection(heads, use_bias=False)
        modules["cell_from_frame", name] = Dense(cell.gates * sizes.cell_layers[0])
        modules["cell", name] = Stack(cell, sizes.cell_layers)
        modules["decoder", name] = DECODERS[sizes.decoder](sizes.decoder_layers, activation, outputs)
        for side in SIDES:
            modules[f"{side}_from_history", name] = Projection(heads)
            modules[f"{side}_latent", name] = LatentHead(sizes.latent_layers, sizes.latent_size, activation)
    classes = {level.name: len(level.classes) for level in spec.schema.levels}
    for level in spec.schema.levels:
        rows = classes[level.parent] if level.parent else 1
        pooling = None if level.entity_type else sizes.scene_pooling
        for side in SIDES:
            modules[f"{side}_label", level.name] = LabelHead(classes[level.name], rows, activation, pooling)
    if width := sizes.synthesiser_width:
        for name, entity_type in spec.entity_types.items():
            modules["synthesiser", name] = Synthesiser(cell, width, activation, entity_type.size)
    return modules
