"""Sharing beliefs between the clips that move most alike."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.sparse import csr_array, diags_array

from svrnn_jax.data.recording import EntityType, Recording, Schema, entity_slots

NEIGHBOURS = 10
_ONWARD, _HOPS = 0.8, 30
"""α: how much of a vote is passed on at each hop, and over how many."""
_APART_WEIGHT = 0.3
"""Of the distance between skeletons, which every one of their joints repeats."""


def neighbour_graph(schema: Schema, recordings: Sequence[Recording], mirror: bool) -> csr_array:
    """Weigh the links between each clip and its nearest, with entities in either order and perhaps mirrored."""
    # Imported late, because it takes a second and prediction never needs it.
    from sklearn.neighbors import NearestNeighbors

    forms = [(order, mirrored) for order in (1, -1) for mirrored in ((False, True) if mirror else (False,))]
    slots = entity_slots(schema, recordings)
    summaries = np.array([describe_motion(schema, clip, slots, *form) for form in forms for clip in recordings])
    clips, count = len(recordings), min(NEIGHBOURS + 1, len(summaries))
    distances, nearest = NearestNeighbors(n_neighbors=count).fit(summaries).kneighbors(summaries[:clips])
    nearest %= clips
    reach = distances[:, -1] + 1e-12
    weights = np.exp(-2 * distances**2 / (reach[:, None] * reach[nearest])) * (nearest != np.arange(clips)[:, None])
    graph = csr_array((weights.ravel(), (np.repeat(np.arange(clips), count), nearest.ravel())), shape=(clips, clips))
    graph = graph.maximum(graph.T)
    scale = diags_array((graph.sum(axis=1) + 1e-12) ** -0.5)
    return scale @ graph @ scale


def propagate(graph: csr_array, votes: Float[np.ndarray, "clips classes"]) -> Float[np.ndarray, "clips classes"]:
    """Add to each clip's votes those that reach it from its neighbours: (I - αS)⁻¹ votes."""
    total = votes
    for _ in range(_HOPS):
        total = votes + _ONWARD * graph @ total
    return total


def describe_motion(
    schema: Schema, recording: Recording, slots: dict[str, int], order: int = 1, mirrored: bool = False
) -> np.ndarray:
    """Summarise a clip by the range, mean and net change of each signal.

    Args:
        slots: room for this many entities of each type, so that all summaries have one length.
        order: 1, or -1 to take the entities in reverse.
    """
    parts = []
    for entity_type in schema.types:
        values = np.ma.masked_invalid(_signals(entity_type, recording.values[entity_type.name][:, ::order], mirrored))
        summary = np.ma.hstack([values.max(axis=0), values.min(axis=0), values.mean(axis=0), values[-1] - values[0]])
        parts.append(np.pad(summary.filled(0), ((0, slots[entity_type.name] - len(summary)), (0, 0))).ravel())
    return np.concatenate(parts)


def _signals(entity_type: EntityType, values: np.ndarray, mirrored: bool) -> Float[np.ndarray, "time entities signals"]:
    """Keep plain values. Of a skeleton, take what no turn changes: each joint's height and reach."""
    if entity_type.skeleton is None:
        return values
    joints = np.arange(len(entity_type.skeleton.joints))
    for pair in entity_type.skeleton.mirror_pairs if mirrored else ():
        joints[list(pair)] = pair[::-1]
    points = values.reshape(*values.shape[:2], -1, entity_type.point_size)
    roots, points = points[:, :, entity_type.skeleton.root, None], points[:, :, joints]
    heights = np.delete(points - roots, entity_type.skeleton.ground, axis=-1).reshape(*points.shape[:2], -1)
    others = np.roll(roots, 1, axis=1)
    reach, apart = (np.linalg.norm(ends - others, axis=-1) for ends in (points, roots))
    return np.concatenate([heights, reach - apart, _APART_WEIGHT * reach], axis=-1)
