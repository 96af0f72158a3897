"""Bringing what earlier releases stored up to today's format. No other module knows of old formats.

A migration changes the parsed JSON in place, from one format to the next. The arrays have never changed.
"""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from svrnn_jax.errors import UserError
from svrnn_jax.settings import to_json
from svrnn_jax.storage import write_text

type Json = dict[str, Any]


def _add_synthesiser_and_patience(model: Json) -> None:
    model["specification"]["architecture"] |= {"synthesiser_width": 0, "style_size": 8}
    model["pipeline"]["patience"] = 2.0
    for entity_type in model["specification"]["schema"]["types"]:
        entity_type["mirror"] = []


def _add_users_files(model: Json) -> None:
    model |= {"intake": None, "calibration": {}, "trained_on": []}
    model["pipeline"]["revised_forecast"] = False
    for settings in model["specification"]["architecture"]["types"].values():
        settings |= {"aligned": False, "twins": []}
    for entity_type in model["specification"]["schema"]["types"]:
        if entity_type["skeleton"]:
            entity_type["skeleton"] |= {"rest": [], "lengths": []}


def _add_checksum_and_shapes(model: Json) -> None:
    model["checksum"] = None
    if "isa" not in model["stages"]:
        model |= {"shapes": {}, "shapes_for": ""}


def _share_one_preprocessor(model: Json) -> None:
    is_video = "isa" in model.pop("stages")
    intake = model.pop("intake")
    shared = ("format_version", "calibration", "trained_on", "checksum")
    particular = {name: model.pop(name) for name in list(model) if name not in shared}
    preprocessor = intake if is_video or not intake else _with_axes(intake, particular["specification"]["schema"])
    model |= {"preprocessor": preprocessor, "svrnn": None, "video": None}
    model["video" if is_video else "svrnn"] = particular


MIGRATIONS: list[Callable[[Json], None]] = [
    _add_synthesiser_and_patience,  # 1 to 2
    _add_users_files,  # 2 to 3
    _add_checksum_and_shapes,  # 3 to 4
    _share_one_preprocessor,  # 4 to 5
]
FORMAT_VERSION = len(MIGRATIONS) + 1


def migrate_model(model: Json, path: Path) -> Json:
    """Bring the contents of a `model.json` to `FORMAT_VERSION`. `path` is for the message about a newer one."""
    for migration in MIGRATIONS[_known_version(model["format_version"], path) - 1 :]:
        migration(model)
    return model | {"format_version": FORMAT_VERSION}


def migrate_run(run: Json, path: Path) -> Json:
    """Bring the contents of a workdir's `config.json` to `FORMAT_VERSION`. Before format 5 it named no format."""
    if _known_version(run.get("format_version", 4), path) == FORMAT_VERSION:
        return run
    facts: Json = {name: run[name] for name in ("validation", "folds", "subjects", "data_digest") if name in run}
    config = {name: value for name, value in run.items() if name not in (*facts, "intake", "schema", "levels", "up")}
    if "schema" in run:
        facts |= {"preprocessor": _with_axes(run["intake"], run["schema"]), "schema": run["schema"]}
    elif "intake" in run:
        config = {"video": config}
        schema = {"types": [{"name": "picture", "size": 48}], "levels": run["levels"]}
        facts |= {"preprocessor": run["intake"], "schema": schema, "up": run["up"]}
    return {"format_version": FORMAT_VERSION, **config, **facts}


def migrate_workdir(workdir: Path, run: Json) -> None:
    """Add what today's estimators resume from. `run` is the migrated `config.json` of a workdir before format 5."""
    if run.get("preprocessor") and "video" not in run:
        # Every fold was trained with the settings of the final model, and the folds had no synthesiser.
        config = {name: run[name] for name in ("seed", "model", "pipeline", "training")}
        for folder in (workdir, *workdir.glob("fold_*")):
            model = config["model"] if folder == workdir else config["model"] | {"synthesiser_width": 0}
            plan = {"config": config | {"model": model}, "preprocessor": run["preprocessor"], "schema": run["schema"]}
            write_text(folder / "plan.json", to_json(plan))
    elif "video" in run:
        for model_folder in workdir.glob("fold_*/model"):
            shutil.copytree(model_folder, model_folder.parent / "checkpoints/model", dirs_exist_ok=True)


def _known_version(version: int, path: Path) -> int:
    if not 1 <= version <= FORMAT_VERSION:
        raise UserError(f"{path} has format {version}, and this release reads {FORMAT_VERSION}. Upgrade svrnn-jax.")
    return version


def _with_axes(intake: Json, schema: Json) -> Json:
    skeleton = schema["types"][0]["skeleton"]
    return intake | {"axes": skeleton["dimensions"] if skeleton else 0}
