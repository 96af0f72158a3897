"""What was read and what was derived from it, as tables and animations."""

import base64
import io
from collections.abc import Sequence

import numpy as np
import pandas as pd

from svrnn_jax.data.missing import nanmedian
from svrnn_jax.data.names import join_names
from svrnn_jax.data.recording import UNKNOWN, Level, Recording, Schema
from svrnn_jax.data.segments import runs
from svrnn_jax.preprocess.preprocessor import Preprocessor, sample_poses
from svrnn_jax.preprocess.skeleton import find_up, fit_skeleton, radius, upright
from svrnn_jax.report.animation import play
from svrnn_jax.report.blocks import Animation, Picture, Table

_SHOWN_FRAMES, _SHOWN_FPS = 120, 15


def overview(recordings: Sequence[Recording]) -> pd.DataFrame:
    """Make a row for each recording. `missing` and `labelled` are shares, and `labels` names its label files."""
    return pd.DataFrame(
        {
            "recording": recording.name,
            "format": recording.format,
            "frames": len(recording),
            "fps": recording.fps or np.nan,
            **_contents(recording),
            "labelled": (np.hstack([np.full((len(recording), 1), UNKNOWN), *recording.labels.values()]) != UNKNOWN)
            .any(1)
            .mean(),
            "labels": join_names(list(dict.fromkeys(annotation.source for annotation in recording.annotations))),
        }
        for recording in recordings
    )


def _contents(recording: Recording) -> dict[str, object]:
    if recording.is_video:
        sizes = {name: f"{footage.size[1]} × {footage.size[0]}" for name, footage in recording.footage.items()}
        return sizes | ({} if recording.skeleton is None else _contents(recording.skeleton))
    return {
        "entities": join_names(recording.entity_names),
        "joints": len(recording.joints),
        "axes": recording.points.shape[-1],
        "features": len(recording.columns),
        "missing": np.hstack([np.isnan(values).mean(axis=(0, 1)) for values in recording.values.values()]).mean(),
    }


def overview_table(rows: pd.DataFrame, most: int) -> Table:
    """Format the first `most` rows of `overview`, without the columns that are empty."""
    styles = {"fps": "{:.4g}", "missing": "{:.0%}", "labelled": "{:.0%}"}
    optional = rows.filter(["joints", "axes", "features", "labelled", "labels"])
    empty = [name for name in optional if not rows[name].astype(bool).any()]
    shown = rows.drop(columns=empty)[:most]
    cells = [
        ["?" if pd.isna(cell) else styles.get(name, "{}").format(cell) for name, cell in zip(shown, row, strict=True)]
        for row in shown.itertuples(index=False)
    ]
    if len(rows) > most:
        cells.append([f"and {len(rows) - most} more", *[""] * (shown.shape[1] - 1)])
    return Table(list(shown), cells)


def class_table(levels: Sequence[Level], recordings: Sequence[Recording]) -> Table:
    """Count the frames, bouts and recordings of each class."""
    rows = []
    for level in levels:
        columns = [(recording.name, labels) for recording in recordings for labels in recording.labels[level.name].T]
        all_bouts = [(source, run) for source, labels in columns for run in runs(labels)]
        for label, name in enumerate(level.classes):
            bouts = [(source, run.length) for source, run in all_bouts if run.label == label]
            counts = (sum(length for _, length in bouts), len(bouts), len({source for source, _ in bouts}))
            rows.append([level.name, name, "each entity" if level.entity_type else "the scene", *map(str, counts)])
    return Table(["level", "class", "of", "frames", "bouts", "recordings"], rows)


def preprocessor_rows(preprocessor: Preprocessor, schema: Schema) -> list[list[str]]:
    """Describe the skeleton, the plain features and, in the last row, the step that a preprocessor found."""
    rows, skeleton, clock = [], schema.types[0].skeleton, preprocessor.clock
    if skeleton:
        joints = skeleton.joints
        rows += [
            ["joints", f"{len(joints)} in {skeleton.dimensions}D: {join_names(joints, 8)}"],
            ["root", joints[skeleton.root]],
            ["mirror pairs", join_names([f"{joints[a]}/{joints[b]}" for a, b in skeleton.mirror_pairs], 3) or "none"],
            [
                "vertical axis",
                "none: seen from above, so aligned to the heading" if preprocessor.up == "none" else preprocessor.up,
            ],
            ["scale", f"a body's radius is {preprocessor.radius:.4g} in the files' unit"],
        ]
    if preprocessor.columns:
        rows.append(
            ["plain features", f"{len(preprocessor.columns)}, each standardised: {join_names(preprocessor.columns)}"]
        )
    rate = f", {schema.fps:.4g} a second" if schema.fps else ""
    return [*rows, ["step", f"{clock.stride * clock.frame_step:.3g} of the files' frames{rate}"]]


def video_loops(video: Recording) -> list[Picture]:
    """Animate the first seconds of each modality, as the model sees them."""
    from PIL import Image

    every = max(round((video.fps or _SHOWN_FPS) / _SHOWN_FPS), 1)
    rows, loops = np.arange(0, len(video), every)[: _SHOWN_FRAMES // 2], []
    for name, footage in video.footage.items():
        pictures, file = footage[rows], io.BytesIO()
        if footage.is_depth:
            pictures = (pictures.max() - pictures) / (np.ptp(pictures) or 1)
        first, *rest = map(Image.fromarray, (255 * pictures).astype(np.uint8))
        milliseconds = round(1000 * every / (video.fps or _SHOWN_FPS))
        first.save(file, "WEBP", save_all=True, append_images=rest, duration=milliseconds, quality=50)
        caption = f"{video.name}, {name}, frames {video.frames[0]} to {video.frames[rows[-1]]}"
        loops.append(Picture("data:image/webp;base64," + base64.b64encode(file.getvalue()).decode(), caption, caption))
    return loops


def animation(recording: Recording) -> Animation | None:
    """Animate a few seconds from where most is seen. None if no body is."""
    poses = sample_poses([recording], 500) if recording.joints else np.zeros(0)
    if not len(poses):
        return None
    up = recording.up or find_up(recording.joints, poses)
    # Pictures have y downwards.
    turn = np.diag([1, -1]) if up == "none" else upright(up, poses.shape[-1])
    skeleton = fit_skeleton(recording.joints, poses @ turn / (np.nan_to_num(radius(poses)) or 1), recording.bones)
    every = max(round((recording.fps or 2 * _SHOWN_FPS) / _SHOWN_FPS), 1) if len(recording) > _SHOWN_FRAMES else 1
    points, frames = recording.points[::every], recording.frames[::every]
    seen = np.convolve(np.isfinite(points[..., 0]).sum(axis=(1, 2)), np.ones(min(_SHOWN_FRAMES, len(points))), "valid")
    span = slice(seen.argmax(), seen.argmax() + _SHOWN_FRAMES)
    interval = 1 / _SHOWN_FPS if recording.times is None else nanmedian(np.diff(recording.times[::every]))
    caption = f"{recording.name}, frames {frames[span][0]} to {frames[span][-1]}"
    return play(skeleton, points[span] @ turn, caption, float(np.nan_to_num(interval, nan=1) * len(frames[span])))
