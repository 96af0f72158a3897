"""Continuing someone's own recordings, in their own joints, units and frames."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from svrnn_jax.api.inputs import Data, notes_of, read
from svrnn_jax.api.outputs import check_results, writing_results
from svrnn_jax.api.predict import as_predictor
from svrnn_jax.data import names
from svrnn_jax.data.recording import BODY, Recording, Up, usual_step
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.labelling import prepared
from svrnn_jax.pipelines.live import of_poses
from svrnn_jax.pipelines.saved import AnyModel
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.pipelines.tables import write_csv
from svrnn_jax.preprocess.preprocessor import as_pieces, origin
from svrnn_jax.preprocess.resampling import between_steps
from svrnn_jax.report.futures import future_section
from svrnn_jax.report.render import write_page

MOST_FRAMES = 20_000_000
"""Over all recordings, futures and entities."""
_MOST_STEPS, _MOST_SHOWN = 10_000, 6


class Generation(NamedTuple):
    futures: dict[str, pd.DataFrame]
    """Recording tables, as `<recording>.mean` and `<recording>.sample_<k>`."""
    text: str


class _Start(NamedTuple):
    """One recording where it is continued."""

    reading: Recording
    """As the model takes it."""
    past: Recording
    """In the model's steps, as is `rest`."""
    rest: Recording
    lag: float
    ahead: np.ndarray
    """As in `between_steps`."""


def generate(
    model: AnyModel | str | Path,
    data: Data,
    *,
    observe: int,
    frames: int,
    samples: int = 3,
    label: str | Mapping[str, str] | None = None,
    given: str | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    fps: float | None = None,
    up: Up | None = None,
) -> Generation:
    """The `frames` frames after the first `observe` of each recording: their mean, and `samples` futures.

    Args:
        label: a class to steer to, or one for each of several levels.
        given: an entity that goes on as recorded, for the others to answer.
    """
    predictor = of_poses(as_predictor(model), "generate")
    for flag, count, least in (
        ("--observe", observe, 1),
        ("--frames", frames, 1),
        ("--samples", samples, 0),
        ("--seed", seed, 0),
    ):
        if not least <= count < 2**32:
            raise UserError(f"{flag} is {count}. Give {least} or more.")
    raw = read(data, fps=fps, confidence=predictor.expects.confidence)
    if (total := frames * (1 + samples) * sum(len(one.entity_names) for one in raw)) > MOST_FRAMES:
        raise UserError(f"That is {total:,} frames, and the limit is {MOST_FRAMES:,}. Lower --frames or --samples.")
    starts = [_start(predictor, one, observe, frames, given) for one in prepared(predictor, raw, up)[0]]
    steps = max(math.ceil(one.ahead[-1] / predictor.expects.clock.stride) + 1 for one in starts)
    if steps > _MOST_STEPS:
        raise UserError(f"--frames {frames} is too many. Give at most {frames * _MOST_STEPS // steps}.")
    endings = ["mean", *(f"sample_{number}" for number in range(1, samples + 1))]
    files = ["report.html", *(f"{one.name}.{ending}.csv" for one in raw for ending in endings)]
    if out is not None:
        check_results(Path(out), "--out", [one.place for one in raw], files)
    pasts, known = [one.past for one in starts], [one.rest.only(given) for one in starts] if given else None
    label = _spelled(predictor, label)
    if label:
        means = [own for [own] in predictor.synthesise(pasts, steps, label=label, given=known, spread=0)]
    else:
        means = predictor.forecast(pasts, steps, known)
    drawn = (
        predictor.synthesise(pasts, steps, samples, label=label, given=known, seed=seed) if samples else [[]] * len(raw)
    )
    found = [
        {
            ending: _as_read(predictor, start, observe, own, given)
            for ending, own in zip(endings, [mean, *rest], strict=True)
        }
        for start, mean, rest in zip(starts, means, drawn, strict=True)
    ]
    tables = {
        f"{source.name}.{ending}": _table(source, future)
        for source, futures in zip(raw, found, strict=True)
        for ending, future in futures.items()
    }
    notes = notes_of([one.reading for one in starts])
    if label and not predictor.model.spec.architecture.synthesiser_width:
        notes.append("This model has no synthesiser, so a label changes its motion very little.")
    lead = f"Generated {frames} frames after the first {observe} of {len(raw)} recordings. These are synthetic."
    if out is not None:
        with writing_results(Path(out), "--out") as staging:
            for name, table in tables.items():
                write_csv(table, staging / f"{name}.csv")
            shown = [(one.reading, futures) for one, futures in zip(starts[:_MOST_SHOWN], found, strict=False)]
            write_page(
                staging / "report.html", "Generated motion", lead, notes, [future_section(predictor, shown, observe)]
            )
    return Generation(tables, "\n".join([lead, *notes]))


def _spelled(predictor: Predictor, label: str | Mapping[str, str] | None) -> str | Mapping[str, str] | None:
    """`label` may be in any letter case, or `LEVEL=CLASS`."""
    if not isinstance(label, str):
        return label
    spellings: dict[str, str | dict[str, str]] = {}
    for level in predictor.levels:
        spellings |= {f"{level.name}={name}".casefold(): {level.name: name} for name in level.classes}
        spellings |= {name.casefold(): name for name in level.classes}
    return spellings.get(label.strip().casefold(), label)


def _start(predictor: Predictor, reading: Recording, observe: int, frames: int, given: str | None) -> _Start:
    intake, schema, place = predictor.expects, predictor.model.spec.schema, reading.place
    if len(reading) < observe + bool(given):
        raise UserError(f"{place} has {len(reading)} frames. Give a lower --observe, or leave it out.")
    if given and (given not in reading.entity_names or len(reading.entity_names) < 2):
        raise UserError(
            f"--given {given}: {place} has {names.listed(reading.entity_names)}. Name one of two or more entities."
        )
    seen = as_pieces(intake, schema, reading[:observe])
    past, ticks = seen[-1].recording, intake.clock.ticks(reading)
    if not any(np.isfinite(values[-1]).any() for values in past.values.values()):
        raise UserError(f"{place}: nobody is seen at frame {reading.frames[observe - 1]}. Give another --observe.")
    rest = as_pieces(intake, schema, reading)[len(seen) - 1].recording[len(past) :] if given else past
    lag = ticks[observe - 1] - ticks[observe - len(seen[-1].steps)] - (len(past) - 1) * intake.clock.stride
    return _Start(
        reading, past, rest if len(rest) else past.only()[:1], lag, usual_step(ticks) * (1 + np.arange(frames))
    )


def _as_read(predictor: Predictor, start: _Start, observe: int, future: Recording, given: str | None) -> Recording:
    """The model's steps as frames that go on from `start.reading`."""
    intake, reading, values, count = predictor.expects, start.reading, {}, 1 + np.arange(len(start.ahead))
    frames = reading.frames[observe - 1] + count * max(round(usual_step(reading.frames)), 1)
    for (name, own), kind in zip(reading.values.items(), predictor.model.spec.schema.types, strict=True):
        steps = future.values[kind.name].astype(float)
        if name == BODY:
            points = steps.reshape(-1, kind.point_size) @ np.linalg.inv(intake.turn(kind.point_size))
            steps = (points + origin(intake, reading.points)).reshape(steps.shape)
        values[name] = between_steps(intake.clock, own[observe - 1], start.lag, steps, start.ahead)
        if given:
            rows, slot = (
                np.searchsorted(reading.frames, frames).clip(max=len(reading) - 1),
                reading.entity_names.index(given),
            )
            recorded = reading.frames[rows] == frames
            values[name][recorded, slot] = own[rows[recorded], slot]
    times = None if reading.times is None else reading.times[observe - 1] + count * usual_step(reading.times)
    return replace(reading, frames=frames, times=times, values=values, labels={})


def _table(source: Recording, future: Recording) -> pd.DataFrame:
    """With the unit, axes and names that `source` was read with."""
    count, columns = len(future.entity_names), {"frame": np.repeat(future.frames, len(future.entity_names))}
    if future.times is not None:
        columns["time"] = np.repeat(future.times, count)
    if future.entity_names != ("0",):
        columns["entity"] = np.tile(future.entity_names, len(future))
    points = future.points if future.conversion is None else future.points @ np.linalg.inv(future.conversion)
    for name, index in _in_own_order(source.joints, future.joints):
        columns |= {
            f"{name}_{axis}": points[:, :, index, at].ravel() for at, axis in enumerate("xyz"[: points.shape[-1]])
        }
    columns |= {
        name: future.signals[..., index].ravel() for name, index in _in_own_order(source.columns, future.columns)
    }
    return pd.DataFrame(columns)


def _in_own_order(own: Sequence[str], generated: Sequence[str]) -> list[tuple[str, int]]:
    places = names.positions(own, generated)
    return [(name, places.index(index)) for index, name in enumerate(own) if index in places]
