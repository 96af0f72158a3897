"""What config files start from. A config overrides every setting that it has, and the rest are derived."""

from collections.abc import Sequence

import msgspec
from ml_collections import ConfigDict

from svrnn_jax.config.schema import SVRNN_GROUPS, VIDEO_GROUPS, Config
from svrnn_jax.errors import UserError
from svrnn_jax.model.spec import TypeSpec


def default_config() -> ConfigDict:
    """Give every setting of an experiment on poses or features, at its default."""
    return _defaults_without(VIDEO_GROUPS)


def video_config() -> ConfigDict:
    """Give every setting of an experiment on video, at its default."""
    return _defaults_without(SVRNN_GROUPS)


def derived_config() -> ConfigDict:
    """Give a config that sets nothing of the model, which is then derived as `svrnn train DATA` does."""
    config = _defaults_without(SVRNN_GROUPS + VIDEO_GROUPS)
    config.data.raw = True
    return config


def type_config(**fields: object) -> ConfigDict:
    """Make one entry of `config.model.types`."""
    return ConfigDict(msgspec.to_builtins(TypeSpec()) | fields)


def read_variants(text: str, known: Sequence[str]) -> set[str]:
    """Parse the variants named after a config's colon, such as `paper,motion`."""
    variants = {name.strip().lower() for name in text.split(",")} - {""}
    if unknown := sorted(variants - set(known)):
        raise UserError(f'This config has no variant "{unknown[0]}". It has: {", ".join(known) or "none"}.')
    return variants


def _defaults_without(groups: Sequence[str]) -> ConfigDict:
    return ConfigDict({name: group for name, group in msgspec.to_builtins(Config()).items() if name not in groups})
