"""What the networks read and predict, as pure functions of the previous frame, this frame and their masks.

`FEATURES` is the table of feature sets. Each measures a few groups of points in the data's units, and the rest of this
module standardises, masks and joins them.
"""

from collections import OrderedDict
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.recording import EntityType, Skeleton
from svrnn_jax.errors import UserError
from svrnn_jax.model.geometry import as_points, as_values, length
from svrnn_jax.model.pooling import pool_seen
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.tracking import MAX_GAP, Track, blank_track, to_body_frame, update_track

FEATURE_LIMIT = 5.0
"""Features are clipped at this many standard deviations, because trackers make joints jump."""
_SD_PER_MEAN_DEVIATION = 1.4
_LANDMARKS = 6


class Observation(NamedTuple):
    """A frame's points by entity type, zero where they were not seen."""

    points: dict[str, Float[Array, "entities points axes"]]
    seen: dict[str, Bool[Array, "entities points"]]
    tracks: dict[str, Track] = {}
    """For the types with tracked features, once the frame has been through `with_tracks`."""

    @property
    def bridged(self) -> "Observation":
        """The same frame, with the joints that were lost only lately filled in from their tracks."""
        points = {name: track.points * track.known[..., None] for name, track in self.tracks.items()}
        seen = {name: track.known for name, track in self.tracks.items()}
        return Observation(self.points | points, self.seen | seen, self.tracks)

    @property
    def present(self) -> dict[str, Bool[Array, "entities"]]:
        """Whether any point of each entity was seen."""
        return {name: seen.any(axis=-1) for name, seen in self.seen.items()}


class Group(NamedTuple):
    """One group of features before scaling, and where it is defined."""

    points: Float[Array, "entities points axes"]
    valid: Bool[Array, "entities points"]


class Scale(NamedTuple):
    """The normalisation of one group of features, taken from the training set."""

    mean: Float[Array, "points axes"]
    deviation: Float[Array, "points 1"]


type Groups = dict[str, Group]
type Scales = dict[str, dict[str, Scale]]
"""By entity type, then by group of features."""
type Layout = tuple[tuple[str, int, int], ...]
"""The name, number of points and number of axes of each group, in the order in which `features` joins them."""


class FeatureSet(NamedTuple):
    """An entry of `FEATURES`."""

    measure: Callable[[Spec, EntityType, Observation, Observation], Groups]
    """`(spec, entity_type, previous, current)` -> named groups, in the data's units.

    The names "value" and "change" are kept for the frame's points and their change since the previous frame. The one
    that the decoder predicts sets the scale of its outputs, and is added as the last group if it is not among them.
    """
    needs_skeleton: bool = False
    tracked: bool = False
    """Whether observations carry a `Track` of each body. The decoder then predicts in the body's size and heading."""
    robust: bool = False
    """Whether to scale by the mean absolute deviation and compress large values, for data with outliers."""
    only_centred: bool = False
    """Whether to leave out the scaling and the flags of missing points, which suits many binary features."""


def plain_features(spec: Spec, entity_type: EntityType, previous: Observation, current: Observation) -> Groups:
    """Measure the values as they are."""
    return {"value": Group(current.points[entity_type.name], current.seen[entity_type.name])}


def body_features(spec: Spec, entity_type: EntityType, previous: Observation, current: Observation) -> Groups:
    """Measure a skeleton's change, its pose about the root, and its place beside the skeletons that it sees."""
    points, seen = current.points[entity_type.name], current.seen[entity_type.name]
    groups = {"value": Group(points, seen)} if spec.of(entity_type).predicts == "value" else {}
    groups["change"] = _change(entity_type, previous, current)
    root = _root(entity_type, points, seen)[:, None]
    partner, has_partner = (array[:, None] for array in _mean_partner_root(spec, entity_type, current))
    groups["pose"] = Group(points - root, seen)
    groups["place"] = Group(partner - root, has_partner)
    groups["reach"] = Group(length(points - partner)[..., None], seen & has_partner)
    return groups


def posture_features(spec: Spec, entity_type: EntityType, previous: Observation, current: Observation) -> Groups:
    """Measure a skeleton's change, pose and nearest partner in the body's size and heading, with short gaps bridged."""
    assert entity_type.skeleton
    skeleton, name = entity_type.skeleton, entity_type.name
    last, track = previous.tracks[name], current.tracks[name]
    root = _root(entity_type, track.points, track.known)[:, None]
    change = to_body_frame(skeleton, last, track.points - last.points)
    groups = {
        "change": Group(change, track.known & last.known),
        "pose": Group(to_body_frame(skeleton, track, track.points - root), track.known),
    }
    if name in spec.of(entity_type).sees:
        others = track.known.any(axis=-1) & ~jnp.eye(len(root), dtype=bool)
        nearest = jnp.where(others, length(root - root[:, 0]), jnp.inf).argmin(axis=-1)
        has_partner = (current.present[name] & others.any(axis=-1))[:, None]
        reach = to_body_frame(skeleton, track, track.points - root[nearest])
        groups["place"] = Group(to_body_frame(skeleton, track, root[nearest] - root), has_partner)
        groups["reach"] = Group(length(reach)[..., None], track.known & has_partner)
        # Who touches whom, and how violently. In logarithms, because the small distances matter most.
        points, known = track.points[:, _landmarks(skeleton)], track.known[:, _landmarks(skeleton)]
        distances = length(points[:, :, None] - points[nearest, None]).reshape(len(points), -1, 1)
        both_known = (known[:, :, None] & known[nearest, None]).reshape(len(points), -1)
        groups["contact"] = Group(jnp.log(distances + 0.1), both_known & has_partner)
        groups["speed"] = Group(jnp.log(length(change)[..., None] + 0.02), groups["change"].valid)
    return groups


FEATURES: dict[str, FeatureSet] = {
    "plain": FeatureSet(plain_features),
    "centred": FeatureSet(plain_features, only_centred=True),
    "body": FeatureSet(body_features, needs_skeleton=True),
    "posture": FeatureSet(posture_features, needs_skeleton=True, tracked=True, robust=True),
}
"""The feature sets that `TypeSpec.features` can name. Add an entry to use your own."""


def observation(spec: Spec, frame: Frame) -> Observation:
    """Split a frame's values into points. A joint counts as seen only if all of its coordinates are."""
    points, seen = {}, {}
    for name, entity_type in spec.entity_types.items():
        seen[name] = as_points(entity_type, frame.seen[name]).all(axis=-1)
        points[name] = jnp.where(seen[name][..., None], as_points(entity_type, frame.values[name]), 0)
    return Observation(points, seen)


def blank_observation(spec: Spec, slots: dict[str, int]) -> Observation:
    """Make a frame with room for `slots` entities of each type, and nobody in it."""
    points, tracks = {}, {}
    for name, entity_type in spec.entity_types.items():
        points[name] = as_points(entity_type, jnp.zeros((slots[name], entity_type.size)))
        if FEATURES[spec.of(entity_type).features].tracked:
            tracks[name] = blank_track(points[name].shape)
    return Observation(points, {name: jnp.zeros(array.shape[:-1], bool) for name, array in points.items()}, tracks)


def with_tracks(spec: Spec, last_tracks: dict[str, Track], current: Observation) -> Observation:
    """Give a frame the previous frame's tracks, brought up to date."""
    tracks = {}
    for name, entity_type in spec.entity_types.items():
        if entity_type.skeleton and name in last_tracks:
            skeleton, aligned = entity_type.skeleton, spec.of(entity_type).aligned
            tracks[name] = update_track(skeleton, aligned, last_tracks[name], current.points[name], current.seen[name])
    return current._replace(tracks=tracks)


def measure(spec: Spec, entity_type: EntityType, previous: Observation, current: Observation) -> Groups:
    """Measure one entity type with its feature set, and add the group that the decoder predicts if that lacks it."""
    settings = spec.of(entity_type)
    groups = FEATURES[settings.features].measure(spec, entity_type, previous, current)
    for name, (points, valid) in groups.items():
        if points.ndim != 3 or valid.shape != (len(current.seen[entity_type.name]), points.shape[1]):
            raise UserError(
                f'The features "{settings.features}" give "{name}" the shapes {points.shape} and {valid.shape}. '
                "Give points as entities × points × axes, and valid as entities × points."
            )
    if settings.predicts in groups:
        return groups
    if settings.predicts == "change":
        return groups | {"change": _change(entity_type, previous, current)}
    return groups | plain_features(spec, entity_type, previous, current)


def features(
    spec: Spec, scales: Scales, entity_type: EntityType, previous: Observation, current: Observation, mirrored: Array
) -> Float[Array, "entities features"]:
    """Join the encoder's input: the scaled groups, which points are missing, and whether this is a mirror image."""
    name, feature_set, parts = entity_type.name, FEATURES[spec.of(entity_type).features], []
    for group, (points, valid) in measure(spec, entity_type, previous, current).items():
        mean, deviation = scales[name][group]
        scaled = points - mean if feature_set.only_centred else (points - mean) / deviation
        parts.append(as_values(jnp.where(valid[..., None], scaled, 0)))
    if feature_set.robust:
        # Far partners and fast moves are compressed, so that they stay apart within the limit.
        parts = [2 * jnp.arcsinh(part / 2) for part in parts]
    if not feature_set.only_centred:
        tracks = current.tracks
        parts.append(1 - tracks[name].frames_left / (1 + MAX_GAP) if feature_set.tracked else ~current.seen[name])
    parts.append(jnp.full((len(parts[0]), 1), 2.0 * mirrored - 1))
    return jnp.concatenate(parts, axis=-1).clip(-FEATURE_LIMIT, FEATURE_LIMIT)


@cache
def feature_layout(spec: Spec, entity_type: EntityType) -> Layout:
    """Describe what `features` joins: the measured groups, then "missing" if there are such flags, then "mirrored"."""
    blank = jax.eval_shape(lambda: blank_observation(spec, dict.fromkeys(spec.entity_types, 1)))
    # JAX would sort the keys of a plain dict.
    groups = jax.eval_shape(lambda frame: OrderedDict(measure(spec, entity_type, frame, frame)), blank)
    layout = [(name, *group.points.shape[1:]) for name, group in groups.items()]
    if not FEATURES[spec.of(entity_type).features].only_centred:
        layout.append(("missing", entity_type.size // entity_type.point_size, 1))
    return (*layout, ("mirrored", 1, 1))


def feature_count(spec: Spec, entity_type: EntityType) -> int:
    """Count the `features` of one entity."""
    return sum(points * axes for _, points, axes in feature_layout(spec, entity_type))


def fit_scales(spec: Spec, previous: Observation, current: Observation) -> Scales:
    """Fit the normalisation of every group to pairs of frames, which lie along one leading axis."""

    def fit(entity_type: EntityType, group: Group) -> Scale:
        valid = group.valid[..., None]
        count = valid.sum(axis=(0, 1))
        mean = jnp.sum(group.points, axis=(0, 1), where=valid) / jnp.maximum(count, 1)
        squares = jnp.sum(jnp.square(group.points - mean), axis=(0, 1), where=valid).mean(-1, keepdims=True)
        if FEATURES[spec.of(entity_type).features].robust:
            # A few jumps of the tracker would dominate the squares.
            total = jnp.abs(group.points - mean).mean(-1, keepdims=True).sum(where=valid)
            squares = count * jnp.square(_SD_PER_MEAN_DEVIATION * total / jnp.maximum(count.sum(), 1))
        if entity_type.skeleton:
            # One scale for all joints, or the jitter of a joint that hardly moves would be magnified.
            squares, count = jnp.full_like(squares, squares.sum()), count.sum()
        deviation = jnp.sqrt(squares / jnp.maximum(count, 1))
        return Scale(mean, jnp.where(deviation > 1e-5 * jnp.abs(mean).max(-1, keepdims=True), deviation, 1))

    scales = {}
    for name, entity_type in spec.entity_types.items():
        groups = jax.vmap(partial(measure, spec, entity_type))(previous, current)
        scales[name] = {key: fit(entity_type, group) for key, group in groups.items()}
    return scales


def target_unit(spec: Spec, scales: Scales, entity_type: EntityType) -> Float[Array, "points 1"]:
    """Give the size of one unit of the decoder's output, in the data's units."""
    deviation = scales[entity_type.name][spec.of(entity_type).predicts].deviation
    return jnp.ones_like(deviation) if spec.of(entity_type).likelihood == "bernoulli" else deviation


def target(spec: Spec, scales: Scales, entity_type: EntityType, previous: Observation, current: Observation) -> Group:
    """Express a frame as what the decoder has to predict. A change is not defined on a point's first frame."""
    origin, known = _origin(spec, scales, entity_type, previous)
    points = (current.points[entity_type.name] - origin) / target_unit(spec, scales, entity_type)
    if entity_type.name in previous.tracks:
        points = in_body_frame(entity_type, previous, points).clip(-4 * FEATURE_LIMIT, 4 * FEATURE_LIMIT)
    return Group(points, current.seen[entity_type.name] & known)


def from_target(
    spec: Spec, scales: Scales, entity_type: EntityType, previous: Observation, predicted: Float[Array, "entities size"]
) -> Float[Array, "entities points axes"]:
    """Turn a prediction of `target` back into points in the data's units."""
    offsets = as_points(entity_type, predicted) * target_unit(spec, scales, entity_type)
    return _origin(spec, scales, entity_type, previous)[0] + in_body_frame(entity_type, previous, offsets, inverse=True)


def in_body_frame(entity_type: EntityType, frame: Observation, vectors: Array, inverse: bool = False) -> Array:
    """Apply `to_body_frame` to the vectors of a tracked type, and leave those of any other as they are."""
    if entity_type.skeleton and entity_type.name in frame.tracks:
        return to_body_frame(entity_type.skeleton, frame.tracks[entity_type.name], vectors, inverse)
    return vectors


def _origin(spec: Spec, scales: Scales, entity_type: EntityType, previous: Observation) -> tuple[Array | float, ...]:
    """Give the points from which the target is measured, and whether they are known."""
    if spec.of(entity_type).predicts == "change":
        return previous.points[entity_type.name], previous.seen[entity_type.name]
    return 0.0 if spec.of(entity_type).likelihood == "bernoulli" else scales[entity_type.name]["value"].mean, True


def _change(entity_type: EntityType, previous: Observation, current: Observation) -> Group:
    name = entity_type.name
    return Group(current.points[name] - previous.points[name], current.seen[name] & previous.seen[name])


def _landmarks(skeleton: Skeleton) -> np.ndarray:
    """Choose the root, and the few joints that lie farthest from each other."""
    rest, chosen = np.array(skeleton.rest), [skeleton.root]
    while len(chosen) < min(_LANDMARKS, len(rest)):
        chosen.append(int(np.linalg.norm(rest[:, None] - rest[chosen], axis=-1).min(axis=1).argmax()))
    return np.array(chosen)


def _root(entity_type: EntityType, points: Array, seen: Array) -> Float[Array, "entities axes"]:
    """Give the root joint, or the centre of the joints that were seen if it was not."""
    assert entity_type.skeleton
    centre = points.sum(axis=1) / jnp.maximum(seen.sum(axis=1, keepdims=True), 1)
    return jnp.where(seen[:, entity_type.skeleton.root, None], points[:, entity_type.skeleton.root], centre)


def _mean_partner_root(spec: Spec, entity_type: EntityType, frame: Observation) -> tuple[Array, Array]:
    """Give the mean root of the skeletons that each entity sees, and whether it sees any."""
    name, present = entity_type.name, frame.present
    total = jnp.zeros((len(present[name]), entity_type.point_size + 1))
    for other in spec.schema.types:
        if other.name in spec.of(entity_type).sees and other.skeleton and other.point_size == entity_type.point_size:
            # A last column of ones counts the roots as they are summed.
            roots = _root(other, frame.points[other.name], frame.seen[other.name])
            roots = jnp.pad(roots, ((0, 0), (0, 1)), constant_values=1)
            total += pool_seen(name, other.name, {other.name: roots}, present, "sum")
    return total[:, :-1] / jnp.maximum(total[:, -1:], 1), present[name] & (total[:, -1] > 0)
