"""SLEAP's analysis files (`.h5`) and projects (`.slp`)."""

import re
from pathlib import Path

import numpy as np

from svrnn_jax.data.io import as_user_error
from svrnn_jax.data.io.poses.assemble import Detections, from_grid
from svrnn_jax.data.limits import check_size, check_values
from svrnn_jax.errors import UserError, needing_extra

_REMEDY = "In SLEAP, use File > Export Analysis HDF5."


def read_analysis(path: Path) -> Detections:
    """Read an analysis file. Its axes are in MATLAB's order, unless its `dims` say otherwise."""
    # sleap-io refuses an analysis file that has no scores, as those of early versions do not.
    import h5py

    causes = (OSError, KeyError, ValueError, TypeError, RuntimeError)
    with as_user_error(f"{path} is damaged. {_REMEDY}", *causes), h5py.File(path, "r") as file:
        if "tracks" not in file:
            raise UserError(f"{path} is not a SLEAP analysis file. From DeepLabCut, give the CSV (save_as_csv).")
        dims = re.findall(r"\w+", str(file["tracks"].attrs.get("dims", ""))) or ["track", "xy", "node", "frame"]
        axes = [dims.index(name) for name in ("frame", "track", "node", "xy")]
        check_values(str(path), max(getattr(member, "size", 0) or 0 for member in file.values()))
        points = np.transpose(file["tracks"], axes).astype(float)
        score_axes = [sorted(axes[:3]).index(axis) for axis in axes[:3]]
        scores = np.transpose(file["point_scores"], score_axes) if "point_scores" in file else None
        joints, tracks = ([name.decode() for name in file[key]] for key in ("node_names", "track_names"))
        bones = [(int(start), int(end)) for start, end in file.get("edge_inds", ())]
    return _detections(points, scores, joints, tracks, bones)


def read_project(path: Path) -> Detections:
    """Read a project that holds the poses of one video. This needs the extra `sleap`."""
    with needing_extra("sleap", f"Reading {path}"):
        import sleap_io
    with as_user_error(f"{path} is damaged. {_REMEDY}", OSError, KeyError, ValueError):
        project = sleap_io.load_slp(path.resolve(), open_videos=False)
    frames = project.labeled_frames
    if not frames or any(frame.video is not frames[0].video for frame in frames):
        raise UserError(f"{path} does not hold the poses of exactly one video. {_REMEDY}")
    check_size(str(path), max(frame.frame_idx for frame in frames), 1, len(project.skeleton) * 3)
    values = project.numpy(frames[0].video, untracked=not project.tracks, return_confidence=True).astype(float)
    tracks = [track.name for track in project.tracks]
    return _detections(values[..., :2], values[..., 2], project.skeleton.node_names, tracks, project.skeleton.edge_inds)


def _detections(
    points: np.ndarray, scores: np.ndarray | None, joints: list[str], tracks: list[str], bones: list[tuple[int, int]]
) -> Detections:
    """Make detections of frames × tracks. Where tracking often broke, numbered tracks are made anonymous."""
    animals = np.isfinite(points[..., 0]).any(axis=-1).sum(axis=1).max(initial=0)
    broken = len(tracks) > 2 * animals and all(re.fullmatch(r"track_\d+", name) for name in tracks)
    entities = None if broken or len(tracks) != points.shape[1] else tracks
    # Points that a person placed have a score of 0, or none.
    scores = None if scores is None else np.where(scores == 0, np.nan, scores)
    frames = np.arange(len(points))
    return from_grid("SLEAP", frames, entities, joints=joints, points=points, confidence=scores, bones=bones)
