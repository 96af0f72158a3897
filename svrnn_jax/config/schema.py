"""`Config`, and changing its fields by name."""

import ast
import difflib
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

import msgspec

from svrnn_jax.data.datasets import Data
from svrnn_jax.errors import UserError
from svrnn_jax.model.spec import Architecture, TypeSpec
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.pipelines.video.model import VideoRecipe
from svrnn_jax.settings import Count, Settings, Size
from svrnn_jax.training.update import Training

SVRNN_GROUPS, VIDEO_GROUPS = ("model", "pipeline", "training"), ("video",)
"""The groups of `Config` that serve only poses and sensors, and only video."""

type Overrides = Mapping[str, Any]
"""What a user sets, in order: values or their text by names such as `training.steps`, or whole groups as dicts."""


class Evaluation(Settings, frozen=True):
    """How a model is scored."""

    folds: tuple[Size, ...] = ()
    """Which folds to run, counted from 1. Empty means all."""
    seeds: Size = 1
    """Each fold is trained with this many seeds, counting up from `seed`."""
    observed_frames: Size = 6
    horizons: Annotated[tuple[Size, ...], msgspec.Meta(min_length=1)] = (4, 6, 8, 10)
    """The forecast frames that are scored. Only clips long enough for the last of them are forecast."""
    protocol: str = "clips"
    """One of `PROTOCOLS`."""
    baselines: tuple[str, ...] = ()
    """More of `ESTIMATORS` to score, beside the protocol's own baselines."""
    synthesis: bool = False
    """For clips: also score sampled futures, answers to a partner and steering."""
    supervised_only: bool = False
    """Also train the same network for as many steps on the labelled recordings' label terms alone, as a baseline."""
    futures: Size = 20
    """How many are sampled, for synthesis and for anticipation."""
    steps_ahead: Size = 3
    """For levels: how far anticipation is scored."""
    margins: tuple[Count, Count] = (0, 75)
    """For motion: windows are drawn from between these numbers of frames off a take's start and end."""
    published: dict[str, dict[str, float]] = {}
    """Other people's figures to show in the report: by source, then by the name of the metric."""


class Config(Settings, frozen=True):
    """Every setting of a run."""

    seed: Annotated[Count, msgspec.Meta(lt=2**32)] = 0
    estimator: str = ""
    """One of `ESTIMATORS`. Empty is "bag_of_words" for video, and "svrnn" for all else."""
    data: Data = Data()
    model: Architecture = Architecture()
    pipeline: Pipeline = Pipeline()
    training: Training = Training()
    video: VideoRecipe = VideoRecipe()
    evaluation: Evaluation = Evaluation()


def with_overrides(config: Config, overrides: Overrides) -> Config:
    """Apply a user's settings, and check the name, type and range of every field."""
    fields = msgspec.to_builtins(config)
    for name, value in overrides.items():
        *groups, field = name.split(".")
        if groups[:2] == ["model", "types"] and len(groups) == 3:
            fields["model"]["types"].setdefault(groups[2], msgspec.to_builtins(TypeSpec()))
        group = fields
        for part in groups:
            group = group.get(part) if isinstance(group, dict) else None
        is_field = isinstance(group, dict) and field in group
        if not is_field or (isinstance(group[field], dict) and not isinstance(value, dict)):
            nearest = max(flatten(fields), key=lambda known: _likeness(name, known))
            raise UserError(f"--config.{name} is not a field of this config. Did you mean --config.{nearest}?")
        group[field] = _merged(group[field], value)
    try:
        return msgspec.convert(fields, Config)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$", "`config")
        raise UserError(f"{problem}. Correct that field; docs/reference.md lists the settings.") from error


def flatten(fields: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested dicts into one, with names such as `training.steps`."""
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def _merged(old: Any, new: Any) -> Any:
    """Merge dicts, read text as a Python literal unless the field holds text, and take one value for a tuple."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {name: _merged(old[name], value) if name in old else value for name, value in new.items()}
    if isinstance(new, str) and not isinstance(old, str):
        with suppress(ValueError, SyntaxError):
            new = ast.literal_eval(new.capitalize() if new.isalpha() else new)
    if isinstance(old, tuple | list) and not isinstance(new, tuple | list):
        return tuple(name.strip() for name in new.split(",")) if isinstance(new, str) else (new,)
    return new


def _likeness(typed: str, known: str) -> float:
    last_parts = (typed.rpartition(".")[2], known.rpartition(".")[2])
    return sum(difflib.SequenceMatcher(None, *pair).ratio() for pair in ((typed, known), last_parts))
