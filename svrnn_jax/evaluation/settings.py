"""The settings of an experiment, and their conversion from and to a config."""

import ast
import difflib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
from ml_collections import ConfigDict

from svrnn_jax.data.datasets import Data, VideoData
from svrnn_jax.data.recording import Schema
from svrnn_jax.errors import UserError
from svrnn_jax.model.networks import check_names
from svrnn_jax.model.spec import Architecture, Spec, TypeSpec
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.pipelines.video.model import VideoRecipe
from svrnn_jax.settings import Count, Settings, Size
from svrnn_jax.training.update import Training


class Evaluation(Settings, frozen=True):
    folds: tuple[Size, ...] = ()
    """Which folds to run, counted from 1. Empty means all."""
    seeds: Size = 1
    """Each fold is trained with this many seeds, counting up from `seed`."""
    observed_frames: Size = 6
    horizons: Annotated[tuple[Size, ...], msgspec.Meta(min_length=1)] = (4, 6, 8, 10)
    """The forecast frames that are scored. Only clips long enough for the last of them are forecast."""
    protocol: Literal["clips", "detection", "levels", "motion"] = "clips"
    """The module in `evaluation/` that scores a fold."""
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


class Experiment(Settings, frozen=True):
    seed: Annotated[Count, msgspec.Meta(lt=2**32)] = 0
    data: Data = Data()
    model: Architecture = Architecture()
    pipeline: Pipeline = Pipeline()
    training: Training = Training()
    evaluation: Evaluation = Evaluation()


class VideoEvaluation(Settings, frozen=True):
    """As in `Evaluation`."""

    folds: tuple[Size, ...] = ()
    published: dict[str, dict[str, float]] = {}


class VideoExperiment(Settings, frozen=True):
    data: VideoData = VideoData()
    video: VideoRecipe = VideoRecipe()
    evaluation: VideoEvaluation = VideoEvaluation()


def video_config() -> ConfigDict:
    """As `default_config`, for an experiment on video."""
    return ConfigDict(msgspec.to_builtins(VideoExperiment()))


def default_config() -> ConfigDict:
    """Every setting at its default, for a config file to change."""
    return ConfigDict(msgspec.to_builtins(Experiment()))


def type_config(**fields: object) -> ConfigDict:
    """One entry of `config.model.types`."""
    return ConfigDict(msgspec.to_builtins(TypeSpec()) | fields)


def read_config(config: ConfigDict) -> Experiment | VideoExperiment:
    return _checked(config, VideoExperiment) if "video" in config else _checked(config, Experiment)


def with_changes[S: Settings](settings: S, changes: Mapping[str, Any]) -> S:
    """`changes` has values, or their text, by names such as `training.steps`."""
    config = ConfigDict(msgspec.to_builtins(settings))
    for name, value in changes.items():
        override(config, name, value)
    return _checked(config, type(settings))


def checked_spec(schema: Schema, architecture: Architecture) -> Spec:
    try:
        spec = Spec(schema, architecture)
        check_names(spec)
    except ValueError as error:
        raise UserError(f"config.model: {error}.") from error
    return spec


def override(config: ConfigDict, name: str, value: Any) -> None:
    """Set one field. Text is read as a Python literal, unless the field holds text."""
    fields = flatten(config.to_dict())
    if name not in fields:
        nearest = max(fields, key=lambda field: _likeness(name, field))
        raise UserError(f"--config.{name} is not a field of this config. Did you mean --config.{nearest}?")
    *groups, field = name.split(".")
    for group in groups:
        config = config[group]
    if isinstance(value, str) and not isinstance(config[field], str):
        with suppress(ValueError, SyntaxError):
            value = ast.literal_eval(value.capitalize() if value.isalpha() else value)
    if isinstance(config[field], tuple) and not isinstance(value, tuple | list):
        value = (value,)
    # Types and ranges are checked for the whole config at once.
    with config.ignore_type():
        config[field] = value


def flatten(fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def read_variants(text: str, known: Sequence[str]) -> set[str]:
    """The variants named after a config's colon, such as `paper,motion`."""
    variants = {name.strip().lower() for name in text.split(",")} - {""}
    for unknown in sorted(variants - set(known)):
        raise UserError(f'This config has no variant "{unknown}". It has: {", ".join(known) or "none"}.')
    return variants


def _checked[S: Settings](config: ConfigDict, kind: type[S]) -> S:
    """Check the name, type and range of every field."""
    try:
        return msgspec.convert(config.to_dict(), kind)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$", "`config")
        raise UserError(f"{problem}. Correct that field; docs/reference.md lists the settings.") from error


def _likeness(typed: str, field: str) -> float:
    ends = (typed.rpartition(".")[2], field.rpartition(".")[2])
    return sum(difflib.SequenceMatcher(None, *pair).ratio() for pair in ((typed, field), ends))
