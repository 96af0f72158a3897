"""Loading a config file, with its variants and the fields that flags override."""

import ast
import difflib
import runpy
from collections.abc import Sequence
from pathlib import Path

from ml_collections import ConfigDict

from svrnn_jax.errors import UserError

_PREFIX = "--config."


def bundled_config(name: str) -> Path:
    """A config that comes with the project: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return (package if (package / "configs").is_dir() else package.parent) / "configs" / f"{name}.py"


def load_config(path: Path, variants: str = "", flags: Sequence[str] = ()) -> ConfigDict:
    """Call the file's `get_config(variants)`, then apply flags of the form `--config.any.field=VALUE`."""
    if not path.is_file():
        raise UserError(f"There is no config file {path}. Give one such as configs/sbu.py.")
    get_config = runpy.run_path(str(path)).get("get_config")
    if get_config is None:
        raise UserError(f"{path} is not a config. Define get_config(variants) in it, as configs/sbu.py does.")
    config = get_config(variants)
    words = iter(flags)
    for flag in words:
        if not flag.startswith(_PREFIX):
            raise UserError(f"{flag} is not a flag of this command. See --help.")
        name, equals, text = flag.removeprefix(_PREFIX).partition("=")
        _override(config, name, text if equals else next(words, "true"))
    return config


def _override(config: ConfigDict, name: str, text: str) -> None:
    fields = _field_names(config)
    if name not in fields:
        nearest = max(fields, key=lambda field: _likeness(name, field))
        raise UserError(f"{_PREFIX}{name} is not a field of this config. Did you mean {_PREFIX}{nearest}?")
    *groups, field = name.split(".")
    for group in groups:
        config = config[group]
    try:
        value = (
            text if isinstance(config[field], str) else ast.literal_eval(text.capitalize() if text.isalpha() else text)
        )
    except (ValueError, SyntaxError):
        value = text
    if isinstance(config[field], tuple) and not isinstance(value, tuple | list):
        value = (value,)
    # Types and ranges are checked for the whole config at once, by `read_config`.
    with config.ignore_type():
        config[field] = value


def _field_names(config: ConfigDict) -> list[str]:
    return [
        path
        for name, value in config.items()
        for path in ([f"{name}.{inner}" for inner in _field_names(value)] if isinstance(value, ConfigDict) else [name])
    ]


def _likeness(typed: str, field: str) -> float:
    ends = (typed.rpartition(".")[2], field.rpartition(".")[2])
    return sum(difflib.SequenceMatcher(None, *pair).ratio() for pair in ((typed, field), ends))
