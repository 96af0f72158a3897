"""The frames of a stream, from objects whose keys are the columns of a recording table."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from svrnn_jax.data import names
from svrnn_jax.data.io.poses import mediapipe
from svrnn_jax.data.io.poses.assemble import LARGEST, Detections, unfilled, unsure
from svrnn_jax.data.io.poses.columns import layout
from svrnn_jax.errors import UserError
from svrnn_jax.preprocess.preprocessor import Intake


class Line(NamedTuple):
    time: float | None
    frame: float | None
    entities: dict[str, Float[np.ndarray, "columns"]]
    """In the model's order, with NaN for what is missing."""


class _Plan(NamedTuple):
    """How to read one set of keys. A position past the last number is a missing one."""

    keys: list[str]
    """Of the numbers."""
    roles: dict[str, str]
    joints: list[str]
    points: np.ndarray
    confidences: np.ndarray | None
    wanted: np.ndarray
    """The model's joints, as positions among those above."""
    columns: np.ndarray


def line_reader(intake: Intake, axes: int) -> Callable[[Mapping[str, Any]], Line]:
    """Absent keys are missing values. The reader remembers only MediaPipe's picture size."""
    size: list[float] = []
    centre = np.array([joint == intake.centred_on for joint in intake.joints], bool)

    @lru_cache(64)
    def plan(keys: tuple[str, ...]) -> _Plan:
        return _plan(intake, axes, keys)

    def values(fields: Mapping[str, Any], own: _Plan) -> np.ndarray:
        numbers = _numbers(fields, own.keys)
        if not intake.joints:
            return numbers[own.columns]
        points = numbers[own.points][None]
        if len(own.joints) > len(mediapipe.POSE):
            sides = [own.roles[side] for side in ("width", "height") if side in own.roles]
            size[:] = given if len(given := _numbers(fields, sides)[:-1]) == 2 and (given > 0).all() else size
            found = Detections("", np.zeros(1, int), joints=own.joints, points=points)
            points = mediapipe.converted(found, size).points if mediapipe.is_landmarks(found) else points
        points = points[:, own.wanted]
        zero, missing = unfilled(points)
        missing |= zero & ~(centre & ~zero.all())
        if own.confidences is not None:
            missing |= unsure(numbers[own.confidences][None], intake.confidence)[:, own.wanted]
        points[missing] = np.nan
        return np.concatenate([points.ravel(), numbers[own.columns]])

    def read(line: Mapping[str, Any]) -> Line:
        if not isinstance(line, Mapping):
            raise UserError('Give one JSON object on each line, such as {"time": 0.1, "head_x": 0.5}.')
        own, entities = plan(tuple(line)), line.get("entities")
        if entities is None:
            entities = {
                line[own.roles["entity"]] if isinstance(line.get(own.roles.get("entity", "")), str | int) else "0": line
            }
        if not isinstance(entities, Mapping) or not all(isinstance(one, Mapping | None) for one in entities.values()):
            raise UserError('"entities" must map each name to its values, as in {"a": {"head_x": 0.5}}.')
        clock = {
            role: float(_numbers(line, [own.roles[role]])[0])
            for role in ("time", "milliseconds", "frame")
            if role in own.roles
        }
        for role in (role for role, number in clock.items() if np.isnan(number)):
            raise UserError(f'"{own.roles[role]}" is empty. Give a number, or leave it out of every line.')
        time = clock["milliseconds"] / 1000 if "milliseconds" in clock else None
        found = {str(name): values(fields, plan(tuple(fields))) for name, fields in entities.items() if fields}
        return Line(clock.get("time", time), clock.get("frame"), found)

    return read


def _plan(intake: Intake, axes: int, header: tuple[str, ...]) -> _Plan:
    found = layout(header, "The line")
    joints = mediapipe.renamed_joints(list(found.joints))
    wanted, columns = names.positions(joints, intake.joints), names.positions(list(found.features), intake.columns)
    unknown = [*joints, *(name for name in found.features if name != "entities")]
    if unknown and all(index is None for index in (*wanted, *columns)):
        raise UserError(
            f"The model knows none of {names.listed(unknown)}. Give {names.listed(intake.joints + intake.columns)}."
        )
    if joints and intake.joints and (given := len(next(iter(found.joints.values())))) != axes:
        raise UserError(f"The line is {given}D, and the model was trained on {axes}D. Give joints of that kind.")
    features = [-1 if index is None else list(found.features.values())[index] for index in columns]
    points = [*(found.joints.values() if intake.joints else ()), [-1] * axes]
    sure = [*(found.confidences.get(joint, -1) for joint in found.joints), -1]
    used = sorted({*features, *np.ravel(points).tolist(), *sure} - {-1})

    def among_used(indices: list) -> np.ndarray:
        return np.where(np.array(indices, int) < 0, -1, np.searchsorted(used, indices))

    return _Plan(
        [header[index] for index in used],
        {role: header[index] for role, index in found.roles.items()},
        [*joints, ""],
        among_used(points),
        among_used(sure) if found.confidences else None,
        np.array([-1 if index is None else index for index in wanted], int),
        among_used(features),
    )


def _numbers(fields: Mapping[str, Any], keys: list[str]) -> np.ndarray:
    """With one more, which is NaN."""
    try:
        numbers = np.array([*map(fields.__getitem__, keys), None], float)
    except (ValueError, TypeError, OverflowError):
        numbers = np.array([*(_number(key, fields[key]) for key in keys), np.nan])
    return np.where(np.abs(numbers) < LARGEST, numbers, np.nan)


def _number(key: str, value: Any) -> float:
    try:
        return np.nan if value is None or value == "" else float(value)
    except (ValueError, TypeError, OverflowError) as error:
        raise UserError(f'"{key}" is {names.listed([value])}, which is not a number. Give one, or null.') from error
