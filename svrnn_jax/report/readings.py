"""What was read and what was derived from it, as tables and animations."""

import base64
import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from svrnn_jax.data.missing import nanmedian
from svrnn_jax.data.names import listed
from svrnn_jax.data.recording import UNKNOWN, Level, Recording, Schema
from svrnn_jax.data.segments import runs
from svrnn_jax.preprocess.preprocessor import Intake, sample_poses
from svrnn_jax.preprocess.skeleton import find_up, fit_skeleton, radius, upright
from svrnn_jax.report.animation import play
from svrnn_jax.report.blocks import Animation, Picture, Table

if TYPE_CHECKING:  # `inspect` needs no JAX.
    from svrnn_jax.pipelines.video.model import VideoIntake, VideoRecipe

_SHOWN_FRAMES, _SHOWN_FPS = 120, 15


def overview(readings: Sequence[Recording]) -> pd.DataFrame:
    """A row for each recording. `missing` and `labelled` are shares, and `labels` names the files paired with it."""
    return pd.DataFrame(
        {
            "recording": one.name,
            "format": one.format,
            "frames": len(one),
            "fps": one.fps or np.nan,
            **_contents(one),
            "labelled": (np.hstack([np.full((len(one), 1), UNKNOWN), *one.labels.values()]) != UNKNOWN).any(1).mean(),
            "labels": listed(list(dict.fromkeys(mark.source for mark in one.annotations))),
        }
        for one in readings
    )


def _contents(one: Recording) -> dict[str, object]:
    if one.is_video:
        sizes = {name: "{1} × {0}".format(*own.size) for name, own in one.footage.items()}
        return sizes | ({} if one.skeleton is None else _contents(one.skeleton))
    return {
        "entities": listed(one.entity_names),
        "joints": len(one.joints),
        "axes": one.points.shape[-1],
        "features": len(one.columns),
        "missing": np.hstack([np.isnan(own).mean(axis=(0, 1)) for own in one.values.values()]).mean(),
    }


def overview_table(rows: pd.DataFrame, most: int) -> Table:
    styles = {"fps": "{:.4g}", "missing": "{:.0%}", "labelled": "{:.0%}"}
    optional = rows.filter(["joints", "axes", "features", "labelled", "labels"])
    empty = [name for name in optional if not rows[name].astype(bool).any()]
    shown = rows.drop(columns=empty)[:most]
    cells = [
        ["?" if pd.isna(cell) else styles.get(name, "{}").format(cell) for name, cell in zip(shown, row, strict=True)]
        for row in shown.itertuples(index=False)
    ]
    more = [[f"and {len(rows) - most} more", *[""] * (shown.shape[1] - 1)]] * (len(rows) > most)
    return Table(list(shown), cells + more)


def class_table(levels: Sequence[Level], readings: Sequence[Recording]) -> Table:
    rows = []
    for level in levels:
        found = [
            (index, run) for index, one in enumerate(readings) for own in one.labels[level.name].T for run in runs(own)
        ]
        for label, name in enumerate(level.classes):
            own = [(index, run.length) for index, run in found if run.label == label]
            counts = (sum(length for _, length in own), len(own), len({index for index, _ in own}))
            rows.append([level.name, name, "each entity" if level.entity_type else "the scene", *map(str, counts)])
    return Table(["level", "class", "of", "frames", "bouts", "recordings"], rows)


def anatomy_rows(intake: Intake, schema: Schema) -> list[list[str]]:
    rows, skeleton, clock = [], schema.types[0].skeleton, intake.clock
    if skeleton:
        joints = skeleton.joints
        rows += [
            ["joints", f"{len(joints)} in {skeleton.dimensions}D: {listed(joints, 8)}"],
            ["root", joints[skeleton.root]],
            ["mirror pairs", listed([f"{joints[a]}/{joints[b]}" for a, b in skeleton.mirror_pairs], 3) or "none"],
            ["vertical axis", "none: seen from above, so aligned to the heading" if intake.up == "none" else intake.up],
            ["scale", f"a body's radius is {intake.radius:.4g} in the files' unit"],
        ]
    if intake.columns:
        rows.append(["plain features", f"{len(intake.columns)}, each standardised: {listed(intake.columns)}"])
    rate = f", {schema.fps:.4g} a second" if schema.fps else ""
    return [*rows, ["step", f"{clock.stride * clock.frame_step:.3g} of the files' frames{rate}"]]


def video_rows(intake: "VideoIntake", recipe: "VideoRecipe") -> list[list[str]]:
    clock, (inner, outer) = (
        intake.clock,
        ("{1} × {2} × {0}".format(*own) for own in (recipe.blocks.inner, recipe.blocks.outer)),
    )
    methods = {"mkl": f"multi-kernel SVMs over {len(recipe.grids)} grids", "svrnn": "an SVRNN on word histograms"}
    return [
        ["modalities", listed(intake.modalities)],
        ["frames used", f"one in {clock.stride}" + (f", {clock.fps / clock.stride:.4g} a second" if clock.fps else "")],
        ["blocks", f"{inner}, inside {outer}"],
        ["words", str(recipe.words)],
        ["classifier", methods[recipe.classifier]],
    ]


def film_loops(film: Recording) -> list[Picture]:
    """The first seconds of each modality, as the model sees them."""
    from PIL import Image

    every = max(round((film.fps or _SHOWN_FPS) / _SHOWN_FPS), 1)
    rows, loops = np.arange(0, len(film), every)[: _SHOWN_FRAMES // 2], []
    for name, footage in film.footage.items():
        pictures, file = footage[rows], io.BytesIO()
        if footage.is_depth:
            pictures = (pictures.max() - pictures) / (np.ptp(pictures) or 1)
        first, *rest = map(Image.fromarray, (255 * pictures).astype(np.uint8))
        milliseconds = round(1000 * every / (film.fps or _SHOWN_FPS))
        first.save(file, "WEBP", save_all=True, append_images=rest, duration=milliseconds, quality=50)
        caption = f"{film.name}, {name}, frames {film.frames[0]} to {film.frames[rows[-1]]}"
        loops.append(Picture("data:image/webp;base64," + base64.b64encode(file.getvalue()).decode(), caption, caption))
    return loops


def animation(reading: Recording) -> Animation | None:
    """A few seconds from where most is seen. None if no body is."""
    poses = sample_poses([reading], 500) if reading.joints else np.zeros(0)
    if not len(poses):
        return None
    up = reading.up or find_up(reading.joints, poses)
    # Pictures have y downwards.
    turn = np.diag([1, -1]) if up == "none" else upright(up, poses.shape[-1])
    skeleton = fit_skeleton(reading.joints, poses @ turn / (np.nan_to_num(radius(poses)) or 1), reading.bones)
    every = max(round((reading.fps or 2 * _SHOWN_FPS) / _SHOWN_FPS), 1) if len(reading) > _SHOWN_FRAMES else 1
    points, frames = reading.points[::every], reading.frames[::every]
    seen = np.convolve(np.isfinite(points[..., 0]).sum(axis=(1, 2)), np.ones(min(_SHOWN_FRAMES, len(points))), "valid")
    span = slice(seen.argmax(), seen.argmax() + _SHOWN_FRAMES)
    step = _SHOWN_FPS**-1 if reading.times is None else np.nan_to_num(nanmedian(np.diff(reading.times[::every])), nan=1)
    caption = f"{reading.name}, frames {frames[span][0]} to {frames[span][-1]}"
    return play(skeleton, points[span] @ turn, caption, float(step * len(frames[span])))
