"""Parse the lines of a stream: JSON objects whose keys are the columns of a recording table."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from svrnn_jax.data import names
from svrnn_jax.data.io.poses import mediapipe
from svrnn_jax.data.io.poses.assemble import LARGEST, Detections, unfilled, unsure
from svrnn_jax.data.io.poses.columns import layout
from svrnn_jax.errors import UserError
from svrnn_jax.preprocess.preprocessor import Preprocessor


class Line(NamedTuple):
    """One frame of a stream."""

    time: float | None
    """In seconds."""
    frame: float | None
    entities: dict[str, Float[np.ndarray, "columns"]]
    """By name: the joints' coordinates and then the plain features, in the model's order. NaN is a missing value."""


class _Plan(NamedTuple):
    """How to read the objects that have one set of keys.

    `points`, `confidences` and `columns` index the numbers under `keys`. There, as among the joints, -1 is an extra
    entry that is always missing.
    """

    keys: list[str]
    roles: dict[str, str]
    """The key that holds the time, the entity's name and so on, by role."""
    joints: list[str]
    points: np.ndarray
    confidences: np.ndarray | None
    model_joints: np.ndarray
    """The index of each of the model's joints among `joints`."""
    columns: np.ndarray


def line_reader(preprocessor: Preprocessor) -> Callable[[Mapping[str, Any]], Line]:
    """Make the function that parses each line of one stream. It remembers only MediaPipe's picture size.

    A line holds one entity's values, or several entities' by name under `entities`. Absent keys are missing values.
    """
    plan_for = lru_cache(64)(partial(_plan, preprocessor))
    is_centre = np.array([joint == preprocessor.centred_on for joint in preprocessor.joints], bool)
    picture_size: list[float] = []

    def read_entity(fields: Mapping[str, Any]) -> np.ndarray:
        plan = plan_for(tuple(fields))
        numbers = _numbers(fields, plan.keys)
        if not preprocessor.joints:
            return numbers[plan.columns]
        points = numbers[plan.points][None]
        if len(plan.joints) > len(mediapipe.POSE):
            size = _numbers(fields, [plan.roles[side] for side in ("width", "height") if side in plan.roles])[:-1]
            if len(size) == 2 and (size > 0).all():
                picture_size[:] = size
            detections = Detections("", np.zeros(1, int), joints=plan.joints, points=points)
            if mediapipe.is_landmarks(detections):
                points = mediapipe.converted(detections, picture_size).points
        points = points[:, plan.model_joints]
        zero, missing = unfilled(points)
        # Trackers write a lost joint as zeros, but the joint that poses are centred on really is there.
        missing |= zero if zero.all() else zero & ~is_centre
        if plan.confidences is not None:
            missing |= unsure(numbers[plan.confidences][None], preprocessor.confidence)[:, plan.model_joints]
        points[missing] = np.nan
        return np.concatenate([points.ravel(), numbers[plan.columns]])

    def read_line(line: Mapping[str, Any]) -> Line:
        if not isinstance(line, Mapping):
            raise UserError('Give one JSON object on each line, such as {"time": 0.1, "head_x": 0.5}.')
        roles = plan_for(tuple(line)).roles
        entities = _entities(line, roles)
        time, milliseconds, frame = (_clock(line, roles.get(role)) for role in ("time", "milliseconds", "frame"))
        if time is None and milliseconds is not None:
            time = milliseconds / 1000
        return Line(time, frame, {str(name): read_entity(fields) for name, fields in entities.items() if fields})

    return read_line


def _entities(line: Mapping[str, Any], roles: Mapping[str, str]) -> Mapping:
    """Give the fields of each entity on a line, by name."""
    if (entities := line.get("entities")) is None:
        name = line[roles["entity"]] if "entity" in roles else None
        return {name if isinstance(name, str | int) else "0": line}
    if not isinstance(entities, Mapping) or not all(isinstance(fields, Mapping | None) for fields in entities.values()):
        raise UserError('"entities" must map each name to its values, as in {"a": {"head_x": 0.5}}.')
    return entities


def _clock(line: Mapping[str, Any], key: str | None) -> float | None:
    """Read a time or a frame number, if the line has a key for it."""
    number = float(_numbers(line, [key])[0]) if key else None
    if number is not None and np.isnan(number):
        raise UserError(f'"{key}" is empty. Give a number, or leave it out of every line.')
    return number


def _plan(preprocessor: Preprocessor, header: tuple[str, ...]) -> _Plan:
    given, axes = layout(header, "The line"), preprocessor.axes
    joints = mediapipe.renamed_joints(list(given.joints))
    model_joints = names.positions(joints, preprocessor.joints)
    model_columns = names.positions(list(given.features), preprocessor.columns)
    given_names = [*joints, *(name for name in given.features if name != "entities")]
    if given_names and all(index is None for index in model_joints + model_columns):
        expected = names.join_names(preprocessor.joints + preprocessor.columns)
        raise UserError(f"The model knows none of {names.join_names(given_names)}. Give {expected}.")
    if joints and preprocessor.joints and (given_axes := len(next(iter(given.joints.values())))) != axes:
        raise UserError(f"The line is {given_axes}D, and the model was trained on {axes}D. Give joints of that kind.")
    columns = [-1 if index is None else list(given.features.values())[index] for index in model_columns]
    points = [*(given.joints.values() if preprocessor.joints else ()), [-1] * axes]
    confidences = [*(given.confidences.get(joint, -1) for joint in given.joints), -1]
    used = sorted({*columns, *np.ravel(points).tolist(), *confidences} - {-1})

    def among_used(indices: list) -> np.ndarray:
        return np.where(np.array(indices, int) < 0, -1, np.searchsorted(used, indices))

    return _Plan(
        keys=[header[index] for index in used],
        roles={role: header[index] for role, index in given.roles.items()},
        joints=[*joints, ""],
        points=among_used(points),
        confidences=among_used(confidences) if given.confidences else None,
        model_joints=np.array([-1 if index is None else index for index in model_joints], int),
        columns=among_used(columns),
    )


def _numbers(fields: Mapping[str, Any], keys: list[str]) -> np.ndarray:
    """Read the numbers under these keys, and add a NaN at the end for the index -1."""
    try:
        numbers = np.array([*map(fields.__getitem__, keys), None], float)
    except (ValueError, TypeError, OverflowError):
        numbers = np.array([*(_number(key, fields[key]) for key in keys), np.nan])
    return np.where(np.abs(numbers) < LARGEST, numbers, np.nan)


def _number(key: str, value: Any) -> float:
    try:
        return np.nan if value is None or value == "" else float(value)
    except (ValueError, TypeError, OverflowError) as error:
        raise UserError(f'"{key}" is {names.join_names([value])}, which is not a number. Give one, or null.') from error
