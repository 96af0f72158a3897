"""All the randomness of a step, drawn ahead of the scans."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from svrnn_jax.model.features import feature_count
from svrnn_jax.model.networks import SIDES, Keep
from svrnn_jax.model.spec import Spec


class Noise(NamedTuple):
    """The noise of one frame. Whatever is None is replaced by its mean, so `Noise()` is deterministic."""

    gumbel: dict[str, Array] | None = None
    """By level."""
    temperature: Array | None = None
    normal: dict[str, Array] | None = None
    """By entity type, for the latent."""
    dropout: dict[str, dict[str, list[Array]]] | None = None
    """By entity type, then by network: a multiplier for each hidden layer. "input" has one for the features."""

    def keep(self, entity_type: str, network: str) -> Keep:
        return None if self.dropout is None else self.dropout[entity_type].get(network)


def draw_noise(
    spec: Spec,
    key: PRNGKeyArray,
    slots: dict[str, int],
    frames: int,
    *,
    temperature: float,
    dropout: float = 0.0,
    input_dropout: float = 0.0,
) -> Noise:
    """Noise for `frames` steps of a scene with `slots` entities of each type.

    With a temperature of 0 labels are not sampled, and their probabilities go on in their place.
    """
    schema, sizes = spec.schema, spec.architecture
    keys = iter(jax.random.split(key, 2 * len(schema.types) + len(schema.levels)))
    normal = {
        kind.name: jax.random.normal(next(keys), (frames, slots[kind.name], sizes.latent_size)) for kind in schema.types
    }
    noise = Noise(normal=normal)
    if temperature:
        gumbel = {}
        for level in schema.levels:
            entities = slots[level.entity_type] if level.entity_type else 1
            gumbel[level.name] = jax.random.gumbel(next(keys), (frames, entities, len(level.classes)))
        noise = noise._replace(gumbel=gumbel, temperature=jnp.full(frames, temperature))
    if dropout or input_dropout:
        masks = {}
        for kind in schema.types:
            layers = {"encoder": sizes.encoder_layers, "mixing": sizes.mixing_layers, "decoder": sizes.decoder_layers}
            for side in SIDES:
                layers[f"{side}_latent"] = sizes.latent_layers
                layers |= {f"{side}_label/{level.name}": (sizes.label_width,) for level in spec.levels_of(kind)}
            own, shape = next(keys), (frames, slots[kind.name])
            masks[kind.name] = _dropout_masks(own, shape, layers, dropout)
            if input_dropout:
                inputs: dict[str, tuple[int, ...]] = {"input": (feature_count(spec, kind),)}
                masks[kind.name] |= _dropout_masks(jax.random.fold_in(own, 1), shape, inputs, input_dropout)
        noise = noise._replace(dropout=masks)
    return noise


def _dropout_masks(
    key: PRNGKeyArray, shape: tuple[int, ...], layers: dict[str, tuple[int, ...]], rate: float
) -> dict[str, list[Array]]:
    # One random byte a unit, four to a draw: random bits are among the dearest things in a step on the CPU.
    ends = np.cumsum([width for widths in layers.values() for width in widths])
    words = jax.random.bits(key, (*shape, -(-ends[-1] // 4)), jnp.uint32)
    draws = jax.lax.bitcast_convert_type(words, jnp.uint8).reshape(*shape, -1)
    threshold = min(round(256 * rate), 255)
    masks = iter(jnp.split((draws >= threshold) * np.float32(256 / (256 - threshold)), ends, axis=-1))
    return {network: [next(masks) for _ in widths] for network, widths in layers.items()}
