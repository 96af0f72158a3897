"""What a model is made of. The paper's four variants are settings here, not classes."""

from typing import Annotated, Literal

import msgspec

from svrnn_jax.data.recording import EntityType, Level, Schema
from svrnn_jax.settings import Count, Settings, Size

Pooling = Literal["sum", "mean", "max"]
Layers = Annotated[tuple[Size, ...], msgspec.Meta(min_length=1)]


class TypeSpec(Settings, frozen=True):
    """How the entities of one type are modelled. They share all their weights."""

    sees: tuple[str, ...] = ()
    """The types whose frames and histories it is given. Its own name means the other entities of its type."""
    pooling: Pooling = "mean"
    likelihood: str = "gaussian"
    predicts: Literal["change", "value"] = "change"
    features: Literal["plain", "centred", "body", "posture"] = "plain"
    """The values standardised; only centred, with no flags for missing ones, which suits many binary features; a
    skeleton's pose and its place beside the skeletons that it sees; or, for untidy recordings, such a pose in the
    body's own size and with short gaps bridged."""
    aligned: bool = False
    """For "posture": turn each body to one heading, in place of keeping the data's axes."""
    twins: tuple[str, ...] = ()
    """Types that hold other values of the same entities. Each entity is given its own, unpooled."""


class Architecture(Settings, frozen=True):
    """The networks. A tuple gives the widths of hidden layers."""

    types: dict[str, TypeSpec] = {}
    encoder: str = "mlp"
    encoder_layers: Layers = (128,)
    mixing_layers: tuple[Size, ...] = (128,)
    """Between an entity's embedding, joined with those that it sees, and everything that reads the frame."""
    cell: str = "lstm"
    cell_layers: Layers = (128,)
    cell_sees_others: bool = False
    """Whether the cell also gets the others' histories. The priors, posteriors and decoder always do."""
    label_width: Size = 64
    scene_pooling: Pooling = "max"
    latent_layers: Layers = (32,)
    latent_size: Size = 16
    decoder: str = "mlp"
    decoder_layers: Layers = (256,)
    decoder_sees_last_frame: bool = True
    """Whether the decoder gets the previous frame's features directly, as well as through the history."""
    activation: Literal["relu", "silu", "gelu", "tanh"] = "relu"
    synthesiser_width: Count = 0
    """If not 0, the model has a synthesiser, which is trained last. See `model/synthesiser.py`."""
    style_size: Size = 8
    """How many random numbers set each entity's style in one synthesised future."""


class Spec(Settings, frozen=True):
    """A schema and the architecture that models it."""

    schema: Schema
    architecture: Architecture

    def __post_init__(self) -> None:
        names = [kind.name for kind in self.schema.types]
        for name, settings in self.architecture.types.items():
            for unknown in {name, *settings.sees, *settings.twins} - set(names):
                raise ValueError(f'The data has no entity type "{unknown}". Use one of: {", ".join(names)}')
        for kind in self.schema.types:
            if kind.skeleton is None and self.of(kind).features in ("body", "posture"):
                raise ValueError(f'"{kind.name}" has no skeleton, so its features must be "plain" or "centred"')
            if self.of(kind).features == "posture" and kind.skeleton and not kind.skeleton.rest:
                raise ValueError(f'"{kind.name}" has no rest pose, which "posture" features need')

    def __hash__(self) -> int:
        return hash(msgspec.json.encode(self, order="sorted"))

    @property
    def without_synthesiser(self) -> "Spec":
        return Spec(self.schema, msgspec.structs.replace(self.architecture, synthesiser_width=0))

    def of(self, kind: EntityType) -> TypeSpec:
        return self.architecture.types.get(kind.name, TypeSpec())

    def levels_of(self, kind: EntityType) -> list[Level]:
        """The levels that an entity of this type informs and is conditioned on: its own and the scene's."""
        return [level for level in self.schema.levels if level.entity_type in (None, kind.name)]
