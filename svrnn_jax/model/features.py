"""What the networks read and predict, as pure functions of the previous frame, this frame and their masks."""

import math
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from svrnn_jax.data.batching import Frame
from svrnn_jax.data.recording import EntityType, Skeleton
from svrnn_jax.model.geometry import as_points, as_values, length
from svrnn_jax.model.pooling import pool_seen
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.tracking import HOLD, Track, blank_track, follow, from_own, to_own

FEATURE_LIMIT = 5.0
"""Features are clipped at this many standard deviations, because trackers make joints jump."""
_SD_PER_GAP, _LANDMARKS = 1.4, 6


class Observation(NamedTuple):
    """A frame's points by entity type, zero where they were not seen."""

    points: dict[str, Float[Array, "entities points axes"]]
    seen: dict[str, Bool[Array, "entities points"]]
    tracks: dict[str, Track] = {}
    """For the types with "posture" features, once the frame has been `followed`."""

    @property
    def bridged(self) -> "Observation":
        """With the joints that were lost only lately where their tracks have them."""
        points = self.points | {name: own.points * own.known[..., None] for name, own in self.tracks.items()}
        return Observation(points, self.seen | {name: own.known for name, own in self.tracks.items()}, self.tracks)

    @property
    def present(self) -> dict[str, Bool[Array, "entities"]]:
        return {name: seen.any(axis=-1) for name, seen in self.seen.items()}


class Measure(NamedTuple):
    """One group of features before scaling, and where it is defined."""

    points: Float[Array, "entities points axes"]
    valid: Bool[Array, "entities points"]


class Scale(NamedTuple):
    """The normalisation of one group of features, taken from the training set."""

    mean: Float[Array, "points axes"]
    deviation: Float[Array, "points 1"]


Scales = dict[str, dict[str, Scale]]
"""By entity type, then by group of features."""


def observation(spec: Spec, frame: Frame) -> Observation:
    """A joint counts as seen only if all of its coordinates are."""
    points, seen = {}, {}
    for kind in spec.schema.types:
        seen[kind.name] = as_points(kind, frame.seen[kind.name]).all(axis=-1)
        points[kind.name] = jnp.where(seen[kind.name][..., None], as_points(kind, frame.values[kind.name]), 0)
    return Observation(points, seen)


def blank_observation(spec: Spec, slots: dict[str, int]) -> Observation:
    """A frame with room for `slots` entities of each type, and nobody in it."""
    points = {kind.name: as_points(kind, jnp.zeros((slots[kind.name], kind.size))) for kind in spec.schema.types}
    tracks = {
        kind.name: blank_track(kind.skeleton, slots[kind.name])
        for kind in spec.schema.types
        if kind.skeleton and spec.of(kind).features == "posture"
    }
    return Observation(points, {name: jnp.zeros(own.shape[:-1], bool) for name, own in points.items()}, tracks)


def followed(spec: Spec, tracks: dict[str, Track], current: Observation) -> Observation:
    """The frame with the previous one's tracks brought up to date."""
    updated = {
        name: follow(kind.skeleton, spec.of(kind).aligned, tracks[name], current.points[name], current.seen[name])
        for kind in spec.schema.types
        if kind.skeleton and (name := kind.name) in tracks
    }
    return current._replace(tracks=updated)


def measures(spec: Spec, kind: EntityType, previous: Observation, current: Observation) -> dict[str, Measure]:
    """The groups of features of one entity type, in the data's own units."""
    settings = spec.of(kind)
    points, seen = current.points[kind.name], current.seen[kind.name]
    if settings.features == "posture":
        return _posture(spec, kind, previous, current)
    groups = {}
    if settings.features != "body" or settings.predicts == "value":
        groups["value"] = Measure(points, seen)
    if settings.features == "body" or settings.predicts == "change":
        groups["change"] = Measure(points - previous.points[kind.name], seen & previous.seen[kind.name])
    if settings.features == "body":
        root = _root(kind, current)[:, None]
        partner, accompanied = (array[:, None] for array in _partner(spec, kind, current))
        groups["pose"] = Measure(points - root, seen)
        groups["place"] = Measure(partner - root, accompanied)
        groups["reach"] = Measure(length(points - partner)[..., None], seen & accompanied)
    return groups


def features(
    spec: Spec, scales: Scales, kind: EntityType, previous: Observation, current: Observation, mirrored: Array
) -> Float[Array, "entities features"]:
    """The encoder's input: the scaled measures, which points are missing, and whether this is a mirror image."""
    parts, centred = [], spec.of(kind).features == "centred"
    for name, (points, valid) in measures(spec, kind, previous, current).items():
        mean, deviation = scales[kind.name][name]
        parts.append(as_values(jnp.where(valid[..., None], (points - mean) / (1 if centred else deviation), 0)))
    missing = ~current.seen[kind.name]
    if kind.name in current.tracks:
        # Far partners and fast moves are squeezed, so that they stay apart within the limit.
        parts, missing = [2 * jnp.arcsinh(part / 2) for part in parts], 1 - current.tracks[kind.name].fresh / (1 + HOLD)
    handedness = jnp.full((len(missing), 1), 2.0 * mirrored - 1)
    return jnp.concatenate([*parts, *[missing] * (not centred), handedness], axis=-1).clip(
        -FEATURE_LIMIT, FEATURE_LIMIT
    )


@cache
def feature_count(spec: Spec, kind: EntityType) -> int:
    """The length of `features`."""
    blank = jax.eval_shape(lambda: blank_observation(spec, {other.name: 1 for other in spec.schema.types}))
    groups = jax.eval_shape(lambda frame: measures(spec, kind, frame, frame), blank).values()
    flags = 0 if spec.of(kind).features == "centred" else kind.size // kind.point_size
    return sum(math.prod(group.points.shape[1:]) for group in groups) + flags + 1


def fit_scales(spec: Spec, previous: Observation, current: Observation) -> Scales:
    """Normalisation from pairs of frames along one leading axis."""

    def fit(kind: EntityType, measure: Measure) -> Scale:
        valid = measure.valid[..., None]
        count = valid.sum(axis=(0, 1))
        mean = jnp.sum(measure.points, axis=(0, 1), where=valid) / jnp.maximum(count, 1)
        squares = jnp.sum(jnp.square(measure.points - mean), axis=(0, 1), where=valid).mean(-1, keepdims=True)
        if spec.of(kind).features == "posture":
            # From the mean distance, because a few jumps of the tracker would dominate the squares.
            gaps = jnp.abs(measure.points - mean).mean(-1, keepdims=True)
            squares = count * jnp.square(_SD_PER_GAP * gaps.sum(where=valid) / jnp.maximum(count.sum(), 1))
        if kind.skeleton:
            # One scale for all joints, or the jitter of a joint that hardly moves would be magnified.
            squares, count = jnp.full_like(squares, squares.sum()), count.sum()
        deviation = jnp.sqrt(squares / jnp.maximum(count, 1))
        return Scale(mean, jnp.where(deviation > 1e-5 * jnp.abs(mean).max(-1, keepdims=True), deviation, 1))

    scales = {}
    for kind in spec.schema.types:
        groups = jax.vmap(lambda *pair, kind=kind: measures(spec, kind, *pair))(previous, current)
        scales[kind.name] = {name: fit(kind, measure) for name, measure in groups.items()}
    return scales


def target_unit(spec: Spec, scales: Scales, kind: EntityType) -> Float[Array, "points 1"]:
    """What one unit of the decoder's output is, in the data's own units."""
    settings = spec.of(kind)
    deviation = scales[kind.name][settings.predicts].deviation
    return jnp.ones_like(deviation) if settings.likelihood == "bernoulli" else deviation


def target(spec: Spec, scales: Scales, kind: EntityType, previous: Observation, current: Observation) -> Measure:
    """What the decoder has to predict of this frame. A change is not defined on a point's first frame."""
    origin, known = _origin(spec, scales, kind, previous)
    points = (current.points[kind.name] - origin) / target_unit(spec, scales, kind)
    if kind.name in previous.tracks:
        points = in_own_frame(kind, previous, points).clip(-4 * FEATURE_LIMIT, 4 * FEATURE_LIMIT)
    return Measure(points, current.seen[kind.name] & known)


def from_target(spec: Spec, scales: Scales, kind: EntityType, previous: Observation, predicted: Array) -> Array:
    """The points that a prediction of `target` stands for."""
    points = in_own_frame(kind, previous, as_points(kind, predicted) * target_unit(spec, scales, kind), back=True)
    return _origin(spec, scales, kind, previous)[0] + points


def in_own_frame(kind: EntityType, frame: Observation, vectors: Array, back: bool = False) -> Array:
    """From each body's heading and in its size, or `back` from there. Only "posture" features have such a frame."""
    if not kind.skeleton or kind.name not in frame.tracks:
        return vectors
    return (from_own if back else to_own)(kind.skeleton, frame.tracks[kind.name], vectors)


def _origin(spec: Spec, scales: Scales, kind: EntityType, previous: Observation) -> tuple[Array | float, Array | bool]:
    settings = spec.of(kind)
    if settings.predicts == "change":
        return previous.points[kind.name], previous.seen[kind.name]
    return 0.0 if settings.likelihood == "bernoulli" else scales[kind.name]["value"].mean, True


def _posture(spec: Spec, kind: EntityType, previous: Observation, current: Observation) -> dict[str, Measure]:
    assert kind.skeleton
    skeleton, settings, name = kind.skeleton, spec.of(kind), kind.name
    last, track = previous.tracks[name], current.tracks[name]
    root = _root(kind, Observation({name: track.points}, {name: track.known}))[:, None]
    change = to_own(skeleton, last, track.points - last.points)
    groups = {
        "change": Measure(change, track.known & last.known),
        "pose": Measure(to_own(skeleton, track, track.points - root), track.known),
    }
    present = current.present[name]
    if name in settings.sees:
        there = track.known.any(axis=-1)
        others = there & ~jnp.eye(len(there), dtype=bool)
        nearest = jnp.where(others, length(root - root[:, 0]), jnp.inf).argmin(axis=-1)
        accompanied = (present & others.any(axis=-1))[:, None]
        reach = to_own(skeleton, track, track.points - root[nearest])
        groups["place"] = Measure(to_own(skeleton, track, root[nearest] - root), accompanied)
        groups["reach"] = Measure(length(reach)[..., None], track.known & accompanied)
        # Who touches whom, and how violently. In logarithms, because the small distances matter most.
        points, known = track.points[:, _landmarks(skeleton)], track.known[:, _landmarks(skeleton)]
        gaps = length(points[:, :, None] - points[nearest, None]).reshape(len(points), -1, 1)
        both = (known[:, :, None] & known[nearest, None]).reshape(len(points), -1)
        groups["contact"] = Measure(jnp.log(gaps + 0.1), both & accompanied)
        groups["speed"] = Measure(jnp.log(length(change)[..., None] + 0.02), groups["change"].valid)
    return groups


def _landmarks(skeleton: Skeleton) -> np.ndarray:
    """The root, and the few joints that lie farthest from each other."""
    rest, chosen = np.array(skeleton.rest), [skeleton.root]
    while len(chosen) < min(_LANDMARKS, len(rest)):
        chosen.append(int(np.linalg.norm(rest[:, None] - rest[chosen], axis=-1).min(axis=1).argmax()))
    return np.array(chosen)


def _root(kind: EntityType, frame: Observation) -> Float[Array, "entities axes"]:
    """The root joint, or the centre of the joints that were seen if it was not."""
    assert kind.skeleton
    points, seen = frame.points[kind.name], frame.seen[kind.name]
    centre = points.sum(axis=1) / jnp.maximum(seen.sum(axis=1, keepdims=True), 1)
    return jnp.where(seen[:, kind.skeleton.root, None], points[:, kind.skeleton.root], centre)


def _partner(spec: Spec, kind: EntityType, frame: Observation) -> tuple[Array, Bool[Array, "entities"]]:
    """The mean root of the skeletons that each entity sees, and whether it sees any."""
    present = frame.present
    total = jnp.zeros((len(present[kind.name]), kind.point_size + 1))
    for other in spec.schema.types:
        if other.name in spec.of(kind).sees and other.skeleton and other.point_size == kind.point_size:
            counted_roots = jnp.pad(_root(other, frame), ((0, 0), (0, 1)), constant_values=1)
            total += pool_seen(kind.name, other.name, {other.name: counted_roots}, present, "sum")
    return total[:, :-1] / jnp.maximum(total[:, -1:], 1), present[kind.name] & (total[:, -1] > 0)
