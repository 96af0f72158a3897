"""All the randomness of a step, drawn ahead of the scans."""

import math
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
        """Look up the dropout masks of one network."""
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
    """Draw the noise of `frames` steps, along a leading axis.

    Args:
        slots: The number of entities of each type.
        temperature: Of the Gumbel-softmax. At 0 labels are not sampled, and their probabilities go on in their place.
        dropout: The chance that a hidden unit is dropped.
        input_dropout: The chance that a feature is dropped.
    """
    types, levels, sizes = spec.entity_types, spec.schema.levels, spec.architecture
    keys = iter(jax.random.split(key, 2 * len(types) + len(levels)))
    normal = {name: jax.random.normal(next(keys), (frames, slots[name], sizes.latent_size)) for name in types}
    noise = Noise(normal=normal)
    if temperature:
        gumbel = {}
        for level in levels:
            entities = slots[level.entity_type] if level.entity_type else 1
            gumbel[level.name] = jax.random.gumbel(next(keys), (frames, entities, len(level.classes)))
        noise = noise._replace(gumbel=gumbel, temperature=jnp.full(frames, temperature))
    if not (dropout or input_dropout):
        return noise
    masks = {}
    for name, entity_type in types.items():
        layers = {"encoder": sizes.encoder_layers, "mixing": sizes.mixing_layers, "decoder": sizes.decoder_layers}
        for side in SIDES:
            layers[f"{side}_latent"] = sizes.latent_layers
            layers |= {f"{side}_label/{level.name}": (sizes.label_width,) for level in spec.levels_of(entity_type)}
        type_key, shape = next(keys), (frames, slots[name])
        masks[name] = _dropout_masks(type_key, shape, layers, dropout)
        if input_dropout:
            layers = {"input": (feature_count(spec, entity_type),)}
            masks[name] |= _dropout_masks(jax.random.fold_in(type_key, 1), shape, layers, input_dropout)
    return noise._replace(dropout=masks)


def _dropout_masks(key: PRNGKeyArray, shape: tuple[int, ...], layers: dict, rate: float) -> dict[str, list[Array]]:
    """Draw a mask of `shape` × width for each of the widths that `layers` gives by network."""
    # One random byte a unit, four to a draw: random bits are among the dearest things in a step on the CPU.
    ends = np.cumsum([width for widths in layers.values() for width in widths])
    words = jax.random.bits(key, (*shape, math.ceil(ends[-1] / 4)), jnp.uint32)
    draws = jax.lax.bitcast_convert_type(words, jnp.uint8).reshape(*shape, -1)
    threshold = min(round(256 * rate), 255)
    masks = iter(jnp.split((draws >= threshold) * np.float32(256 / (256 - threshold)), ends, axis=-1))
    return {network: [next(masks) for _ in widths] for network, widths in layers.items()}
