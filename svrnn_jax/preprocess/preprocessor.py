"""The preprocessor: which columns a model takes, which way up, in what unit and at what rate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from svrnn_jax.data.footage import SKELETON
from svrnn_jax.data.memmap import spill_to_disk
from svrnn_jax.data.missing import nanmean, nanmedian
from svrnn_jax.data.names import join_names, positions
from svrnn_jax.data.recording import BODY, MIN_CONFIDENCE, SIGNALS, Gaps, Recording, Schema, Up
from svrnn_jax.errors import UserError
from svrnn_jax.preprocess.resampling import Clock, Piece, pieces
from svrnn_jax.preprocess.skeleton import Poses, find_up, radius, upright
from svrnn_jax.settings import Count, Positive, Settings, Share, Size

BODY_RADIUS = 0.5
"""Bodies are scaled to this `radius`, which is a person's in metres, so that one recipe serves every unit."""
_SAME_SIZE, _SAME_MAGNITUDE = 1.8, 30.0
"""The largest ratios of bodies' sizes, and of plain features' magnitudes, that count as the same unit."""
_MAX_STEPS_BETWEEN_FRAMES = 10


class Preprocessor(Settings, frozen=True):
    """Turns raw recordings into a model's input. It is fitted on the training side, and saved with the model.

    `conform` makes a recording like the training files, and `to_steps` makes the model's steps of that.
    """

    joints: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    modalities: tuple[str, ...] = ()
    """For a model of video, which has no joints or columns."""
    axes: Count = 0
    """Of each joint: 2 or 3."""
    up: Up = "y"
    radius: Positive = BODY_RADIUS
    """Of a training body, in the files' unit."""
    scale: Positive = 1.0
    """From the files' unit to the model's."""
    any_size: bool = True
    """Whether the features are the same for a body of any size, at any place."""
    always_upright: bool = True
    """Whether every training recording was. If not, one recording cannot show that an axis differs."""
    magnitudes: tuple[float, ...] = ()
    """The mean absolute value of each plain feature."""
    clock: Clock = Clock()
    confidence: Share = MIN_CONFIDENCE
    """A joint with a lower one is missing."""
    gaps: Gaps = "unlabelled"
    """What frames without a label meant in training."""
    entities: Size = 1
    """The most in one training recording."""
    centred_on: str = ""
    """A joint that is always at the origin. Any other is missing there."""
    bout: Count = 0
    """The usual length of a labelled stretch in ticks, or 0 if whole clips were labelled."""

    @property
    def to_model_axes(self) -> Float[np.ndarray, "axes axes"]:
        """`points @ to_model_axes` are upright, and in the model's unit."""
        return self.scale * upright(self.up, self.axes)

    def conform(self, recordings: Sequence[Recording]) -> list[Recording]:
        """Give recordings the joints, unit and vertical of the training files, or raise the reason why they cannot."""
        if self.modalities:
            return [self._select_modalities(recording) for recording in recordings]
        selected = spill_to_disk(map(self._select_columns, recordings))
        for recording in selected:
            self._check_rate(recording)
            self._check_magnitudes(recording)
        if not self.joints:
            return selected
        self._check_vertical([recording for recording in selected if recording.declared_up is None])
        return spill_to_disk(map(self._convert, selected))

    def assume_same_axes(self, recordings: Sequence[Recording]) -> list[Recording]:
        """Declare that recordings have the training files' vertical, as those of one data set do."""
        up = self.up if self.joints else None
        return [replace(recording, declared_up=recording.declared_up or up) for recording in recordings]

    def to_steps(self, recording: Recording, schema: Schema) -> list[Piece]:
        """Resample a conformed recording to the model's steps, units and entity types, in pieces between long gaps."""
        arrays = dict(recording.values)
        if self.joints:
            points = recording.points - self.origin(recording.points)
            arrays[BODY] = (points.reshape(-1, self.axes) @ self.to_model_axes).reshape(arrays[BODY].shape)
        names = [entity_type.name for entity_type in schema.types]
        values = {name: array.astype(np.float32) for name, array in zip(names, arrays.values(), strict=True)}
        entities = dict.fromkeys(values, recording.entity_names)
        unsampled = Recording(recording.name, recording.frames, values, entities, recording.labels, recording.subjects)
        return pieces(self.clock, unsampled, self.clock.ticks(recording))

    def training_steps(self, recordings: Sequence[Recording], schema: Schema) -> list[Recording]:
        """Conform and resample the training recordings, leaving out the pieces in which nobody is seen."""
        conformed = self.conform(self.assume_same_axes(recordings))
        steps = (piece.recording for recording in conformed for piece in self.to_steps(recording, schema))
        return spill_to_disk(recording for recording in steps if not recording.is_empty)

    def restore(self, conformed: Recording, original: Recording) -> Recording:
        """Undo `conform`: give generated frames the unit, axes, spelling and column order of `original`."""
        if self.joints:
            inverse = np.linalg.inv(self._conversion(self._select_columns(original)))
            body = (conformed.points @ inverse).reshape(conformed.values[BODY].shape)
            conformed = replace(conformed, values=conformed.values | {BODY: body}, declared_up=original.declared_up)
        joints = [original.joints[index] for index in _sorted_positions(original.joints, self.joints)]
        columns = [original.columns[index] for index in _sorted_positions(original.columns, self.columns)]
        return select(conformed, joints, columns, "the model")

    def origin(self, points: Float[np.ndarray, "*batch axes"]) -> Float[np.ndarray, "axes"]:
        """Take the first point seen as the origin. Far from zero, as on a map, float32 would round the motion away."""
        flat = points.reshape(-1, self.axes)
        return np.nan_to_num(flat[np.isfinite(flat[:, 0]).argmax()]) if self.any_size else np.zeros(self.axes)

    def unit_power(self, poses: Poses, place: str) -> int:
        """Find the power of ten by which these poses' numbers are larger than the training files'."""
        ratio = np.nan_to_num(radius(poses) / self.radius, nan=1.0)
        power = round(np.log10(ratio))
        if not self.any_size and abs(np.log(ratio / 10.0**power)) > np.log(_SAME_SIZE):
            raise UserError(
                f"{place}: bodies are {ratio:.3g} times the size of those that the model was trained on. "
                "Convert the file to the unit of the training files."
            )
        return power

    def _select_modalities(self, recording: Recording) -> Recording:
        if not set(self.modalities) <= set(recording.modalities):
            raise UserError(
                f"{recording.place} gives {join_names(recording.modalities or ['poses'])}, and the model takes "
                f"{join_names(self.modalities)}. Give each of those, in a folder of its name."
            )
        footage = {name: recording.footage[name] for name in self.modalities if name != SKELETON}
        return replace(recording, footage=footage, skeleton=recording.skeleton if SKELETON in self.modalities else None)

    def _select_columns(self, recording: Recording) -> Recording:
        if recording.is_video and recording.skeleton is None:
            raise UserError(f"{recording.place} is video, and the model was trained on poses or sensors. Give those.")
        selected = select(recording.poses if recording.is_video else recording, self.joints, self.columns, "the model")
        if (axes := selected.points.shape[-1]) != self.axes:
            raise UserError(
                f"{selected.place} is {axes}D, and the model was trained on {self.axes}D. "
                "Train a model on recordings of this kind."
            )
        return selected

    def _conversion(self, recording: Recording) -> Float[np.ndarray, "axes axes"]:
        """Find the matrix from a recording's unit and vertical to those of the training files."""
        up = recording.declared_up or self.up
        if (up == "none") != (self.up == "none") or (self.axes == 2 and "z" in up):
            raise UserError(
                f"--up {up} does not fit a {self.axes}D model that was trained with --up {self.up}. Leave it out."
            )
        power = self.unit_power(sample_poses([recording], 200), recording.place)
        return upright(up, self.axes) @ upright(self.up, self.axes).T / 10.0**power

    def _convert(self, recording: Recording) -> Recording:
        conversion = self._conversion(recording)
        values, notes = recording.values, recording.notes
        if (conversion != np.eye(self.axes)).any():
            values = values | {BODY: (recording.points @ conversion).reshape(values[BODY].shape)}
        if (factor := np.abs(conversion).max()) != 1:
            notes += (f"Coordinates were multiplied by {factor:g}, to match the model's unit.",)
        return replace(recording, values=values, notes=notes, declared_up=self.up)

    def _check_vertical(self, recordings: Sequence[Recording]) -> None:
        if self.up == "none" or not (self.always_upright or len(recordings) >= 5):
            return
        tilted = [(recording, up) for recording in recordings if (up := apparent_up(recording) or self.up) != self.up]
        if tilted and (self.always_upright or len(tilted) == len(recordings)):
            recording, up = tilted[0]
            if up != "none":
                raise UserError(
                    f"{recording.place} seems to have {up} up, and the model was trained with {self.up} up. Pass "
                    f"--up={up} to rotate the files, or --up={self.up} if the body is only lying down."
                )

    def _check_magnitudes(self, recording: Recording) -> None:
        if not self.magnitudes:
            return
        magnitudes, trained = nanmean(np.abs(recording.signals), (0, 1)), np.array(self.magnitudes)
        nonzero = (magnitudes > 0) & (trained > 0)
        ratio = np.exp(nanmedian(np.log(magnitudes[nonzero] / trained[nonzero])))
        # A resting sensor may be far quieter than the training mean, but not louder.
        if ratio > _SAME_MAGNITUDE or ratio < 0.1 / _SAME_MAGNITUDE:
            raise UserError(
                f"{recording.place}: its values are about {ratio:.3g} times those that the model was trained on. "
                "Convert the file to the units of the training files."
            )

    def _check_rate(self, recording: Recording) -> None:
        ticks_apart = nanmedian(np.diff(self.clock.ticks(recording)))
        if ticks_apart > _MAX_STEPS_BETWEEN_FRAMES * self.clock.stride:
            raise UserError(
                f"{recording.place}: its frames are {ticks_apart:.3g} times as far apart as the model's. "
                "Check that `time` is in seconds and `frame` counts frames, or give the right --fps."
            )


def sample_poses(recordings: Sequence[Recording], count: int = 2000) -> Poses:
    """Take about `count` poses, evenly spread, of entities that are in view."""
    total = sum(len(recording) * len(recording.entity_names) for recording in recordings)
    # An odd interval, so that two entities take turns.
    interval = max(total // count, 1) | 1
    samples = []
    for index, recording in enumerate(recordings):
        poses = recording.points.reshape(-1, *recording.points.shape[2:])
        seen = np.flatnonzero(np.isfinite(poses[..., 0]).any(axis=-1))
        offset = index % max(min(interval, len(seen)), 1)
        samples.append(poses[seen[offset::interval]])
    return np.concatenate(samples).astype(float)


def apparent_up(recording: Recording) -> Up | None:
    """Find the vertical that a recording's format or poses show. None if no body is seen."""
    poses = sample_poses([recording], 100)
    return (recording.up or find_up(recording.joints, poses)) if radius(poses) > 0 else None


def select(recording: Recording, joints: Sequence[str], columns: Sequence[str], wanted_by: str) -> Recording:
    """Keep these joints and plain features, in this order, matched by name. `wanted_by` is for the message."""
    joint_indices = _find(recording.place, "joints", recording.joints, joints, wanted_by)
    column_indices = _find(recording.place, "columns", recording.columns, columns, wanted_by)
    values = {}
    for name, array, indices in ((BODY, recording.points, joint_indices), (SIGNALS, recording.signals, column_indices)):
        if indices:
            kept = array if indices == list(range(array.shape[2])) else array[:, :, indices]
            values[name] = kept.reshape(*array.shape[:2], -1)
    new_index = {old: new for new, old in enumerate(joint_indices)}
    bones = tuple((new_index[a], new_index[b]) for a, b in recording.bones if a in new_index and b in new_index)
    entities = dict.fromkeys(values, recording.entity_names)
    return replace(
        recording, values=values, entities=entities, joints=tuple(joints), columns=tuple(columns), bones=bones
    )


def _find(place: str, what: str, names: Sequence[str], wanted: Sequence[str], wanted_by: str) -> list[int]:
    indices = positions(names, wanted)
    if lacking := [name for name, index in zip(wanted, indices, strict=True) if index is None]:
        others = [name for index, name in enumerate(names) if index not in indices]
        remedy = f"It has {join_names(others)}. Rename those that are the same" if others else "Add them"
        raise UserError(
            f"{place} lacks {what} that {wanted_by} has: {join_names(lacking)}. "
            f"{remedy}, or train on files with these {what} alone."
        )
    return [index for index in indices if index is not None]


def _sorted_positions(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    return sorted(index for index in positions(names, wanted) if index is not None)
