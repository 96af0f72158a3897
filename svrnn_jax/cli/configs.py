"""Finding and loading a config file, and reading the flags that override its fields."""

import re
import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from ml_collections import ConfigDict

from svrnn_jax.config.schema import Config, flatten
from svrnn_jax.errors import UserError

_PREFIX = "--config."


def bundled_config(name: str) -> Path:
    """Find a config that comes with the project: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return (package if (package / "configs").is_dir() else package.parent) / "configs" / f"{name}.py"


def find_config(text: str) -> tuple[Path, str]:
    """Parse `NAME[:VARIANTS]` or `FILE[:VARIANTS]` into the file and the variants."""
    name, variants = re.fullmatch(r"(.*?)(?::([\w, ]*))?", text, re.DOTALL).groups("")  # type: ignore[union-attr]
    if name.endswith(".py"):
        return Path(name), variants
    names = sorted(path.stem for path in bundled_config("demo").parent.glob("*.py"))
    if name.lower() not in names:
        raise UserError(f'There is no config "{name}". Give a .py file, or one of: {", ".join(names)}.')
    return bundled_config(name.lower()), variants


def load_config(path: Path, variants: str = "") -> ConfigDict:
    """Call the file's `get_config(variants)`."""
    if not path.is_file():
        raise UserError(f"There is no config file {path}. Give one such as configs/sbu.py.")
    get_config = runpy.run_path(str(path)).get("get_config")
    if get_config is None:
        raise UserError(f"{path} is not a config. Define get_config(variants) in it, as configs/sbu.py does.")
    return get_config(variants)


def default_workdir(path: Path, variants: str, validation: bool = False) -> Path:
    """Name a folder in `runs/` after the config."""
    return Path("runs", "_".join(filter(None, [path.stem, *variants.split(","), "validation" if validation else ""])))


def parse_flags(flags: Sequence[str]) -> dict[str, str]:
    """Give the text of each `--config.any.field=VALUE`, by field."""
    overrides, words = {}, iter(flags)
    for flag in words:
        if not flag.startswith(_PREFIX):
            raise UserError(f"{flag} is not a flag of this command. See --help.")
        name, equals, text = flag.removeprefix(_PREFIX).partition("=")
        overrides[name] = text if equals else next(words, "true")
    return overrides


def model_settings(config: ConfigDict) -> dict[str, Any]:
    """Pick what a config changes from the defaults, less what belongs to its own data set and protocol."""
    defaults = flatten(msgspec.to_builtins(Config()))
    changes = {name: value for name, value in flatten(config.to_dict()).items() if defaults.get(name, value) != value}
    return {name: value for name, value in changes.items() if not name.startswith(("data.", "evaluation."))}
