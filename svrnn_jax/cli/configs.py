"""Loading a config file, with its variants and the fields that flags override."""

import re
import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from svrnn_jax.errors import UserError
from svrnn_jax.evaluation.settings import default_config, flatten, override, video_config
from svrnn_jax.pipelines.recipe import Recipe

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
    for name, text in flag_changes(flags).items():
        override(config, name, text)
    return config


def find_config(text: str) -> tuple[Path, str]:
    """The file and the variants of `NAME[:VARIANTS]` or `FILE[:VARIANTS]`."""
    name, variants = re.fullmatch(r"(.*?)(?::([\w, ]*))?", text, re.DOTALL).groups("")  # type: ignore[union-attr]
    if name.endswith(".py"):
        return Path(name), variants
    names = sorted(path.stem for path in bundled_config("demo").parent.glob("*.py"))
    if name.lower() not in names:
        raise UserError(f'There is no config "{name}". Give a .py file, or one of: {", ".join(names)}.')
    return bundled_config(name.lower()), variants


def default_workdir(path: Path, variants: str, validation: bool = False) -> Path:
    return Path("runs", "_".join(filter(None, [path.stem, *variants.split(","), "validation" * validation])))


def flag_changes(flags: Sequence[str]) -> dict[str, str]:
    """The text of each `--config.any.field=VALUE`, by field."""
    changes, words = {}, iter(flags)
    for flag in words:
        if not flag.startswith(_PREFIX):
            raise UserError(f"{flag} is not a flag of this command. See --help.")
        name, equals, text = flag.removeprefix(_PREFIX).partition("=")
        changes[name] = text if equals else next(words, "true")
    return changes


def recipe_changes(config: ConfigDict) -> dict[str, Any]:
    """What a config changes from the defaults, less what belongs to its own data set."""
    if "video" in config:
        usual = flatten(video_config().video.to_dict())
        return {name: value for name, value in flatten(config.video.to_dict()).items() if value != usual.get(name)}
    defaults = flatten(default_config().to_dict())
    return {
        name: value
        for name, value in flatten(config.to_dict()).items()
        if name.partition(".")[0] in Recipe.__struct_fields__ and name in defaults and value != defaults[name]
    }
