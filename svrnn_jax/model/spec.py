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
    """How the entities of each type that it sees are pooled."""
    likelihood: str = "gaussian"
    """A name in `distributions.LIKELIHOODS`."""
    predicts: Literal["change", "value"] = "change"
    """Whether the decoder predicts a frame's difference from the one before, or the frame itself."""
    features: str = "plain"
    """A name in `features.FEATURES`."""
    aligned: bool = False
    """For tracked features, such as "posture": turn each body to one heading, in place of keeping the data's axes."""
    twins: tuple[str, ...] = ()
    """Types that hold other values of the same entities. Each entity is given its own, unpooled."""


class Architecture(Settings, frozen=True):
    """The networks. A tuple gives the widths of hidden layers, and a string names a part in a table of `networks`."""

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
    """A schema and the architecture that models it. `networks.check_names` checks the parts that it names."""

    schema: Schema
    architecture: Architecture

    def __post_init__(self) -> None:
        names = self.entity_types.keys()
        for name, settings in self.architecture.types.items():
            if unknown := {name, *settings.sees, *settings.twins} - names:
                raise ValueError(f'The data has no entity type "{min(unknown)}". Use one of: {", ".join(names)}')

    def __hash__(self) -> int:
        return hash(msgspec.json.encode(self, order="sorted"))

    @property
    def entity_types(self) -> dict[str, EntityType]:
        """The schema's entity types, by name."""
        return {entity_type.name: entity_type for entity_type in self.schema.types}

    @property
    def without_synthesiser(self) -> "Spec":
        """The same specification with no synthesiser."""
        return Spec(self.schema, msgspec.structs.replace(self.architecture, synthesiser_width=0))

    def of(self, entity_type: EntityType) -> TypeSpec:
        """Look up the settings of an entity type, or give the defaults if it has none."""
        return self.architecture.types.get(entity_type.name, TypeSpec())

    def levels_of(self, entity_type: EntityType) -> list[Level]:
        """List the levels that an entity of this type informs and is conditioned on: its own and the scene's."""
        return [level for level in self.schema.levels if level.entity_type in (None, entity_type.name)]
