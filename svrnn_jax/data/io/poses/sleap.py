"""SLEAP's analysis files (`.h5`) and projects (`.slp`)."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from svrnn_jax.data.io.poses.assemble import Detections, from_grid
from svrnn_jax.data.limits import check_size, check_values
from svrnn_jax.errors import UserError, needing_extra

_REMEDY = "In SLEAP, use File > Export Analysis HDF5."


def read_analysis(path: Path) -> Detections:
    # sleap-io refuses an analysis file that has no scores, as those of early versions do not.
    import h5py

    try:
        with h5py.File(path, "r") as file:
            if "tracks" not in file:
                raise UserError(f"{path} is not a SLEAP analysis file. From DeepLabCut, give the CSV (save_as_csv).")
            order = re.findall(r"\w+", str(file["tracks"].attrs.get("dims", ""))) or ["track", "xy", "node", "frame"]
            axes = [order.index(name) for name in ("frame", "track", "node", "xy")]
            check_values(str(path), max(getattr(own, "size", 0) or 0 for own in file.values()))
            points, scores = np.transpose(file["tracks"], axes).astype(float), None
            if "point_scores" in file:
                scores = np.transpose(file["point_scores"], np.argsort(np.argsort(axes[:3])).tolist())
            joints, tracks = ([name.decode() for name in file[key]] for key in ("node_names", "track_names"))
            bones = [(int(start), int(end)) for start, end in file.get("edge_inds", ())]
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise UserError(f"{path} is damaged. {_REMEDY}") from error
    return _detections(points, scores, joints, tracks, bones)


def read_project(path: Path) -> Detections:
    with needing_extra("sleap", f"Recording {path}"):
        import sleap_io
    try:
        project = sleap_io.load_slp(path.resolve(), open_videos=False)
    except (OSError, KeyError, ValueError) as error:
        raise UserError(f"{path} is damaged. {_REMEDY}") from error
    if len({id(frame.video) for frame in project.labeled_frames}) != 1:
        raise UserError(f"{path} does not hold the poses of exactly one video. {_REMEDY}")
    video, skeleton = project.labeled_frames[0].video, project.skeleton
    check_size(str(path), max(frame.frame_idx for frame in project.labeled_frames), 1, len(skeleton) * 3)
    values = project.numpy(video, untracked=not project.tracks, return_confidence=True).astype(float)
    tracks = [track.name for track in project.tracks]
    return _detections(values[..., :2], values[..., 2], skeleton.node_names, tracks, skeleton.edge_inds)


def _detections(
    points: np.ndarray,
    scores: np.ndarray | None,
    joints: Sequence[str],
    tracks: Sequence[str],
    bones: Sequence[tuple[int, int]],
) -> Detections:
    """Numbered tracks are joined anew if there are many more of them than animals, as when tracking often broke."""
    animals = np.isfinite(points[..., 0]).any(axis=-1).sum(axis=1).max(initial=0)
    broken = len(tracks) > 2 * animals and all(re.fullmatch(r"track_\d+", name) for name in tracks)
    entities = None if broken or len(tracks) != points.shape[1] else tracks
    # Points that a person placed have a score of 0, or none.
    scores = None if scores is None else np.where(scores == 0, np.nan, scores)
    frames = np.arange(len(points))
    return from_grid("SLEAP", frames, entities, joints=joints, points=points, confidence=scores, bones=bones)
