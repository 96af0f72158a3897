"""Clips as χ² kernels: one for each grid of each modality, and one for the SVRNN's beliefs about a skeleton."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.sparse import csr_array, vstack

from svrnn_jax.data.recording import Recording, Up
from svrnn_jax.kernels.chi_square import chi_square
from svrnn_jax.pipelines.calibration import tempered
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.pipelines.timelines import label_readings
from svrnn_jax.pipelines.video.model import VideoModel
from svrnn_jax.preprocess.preprocessor import fitted
from svrnn_jax.tasks.recognise import clip_belief
from svrnn_jax.video.words import Words, histogram

PoseBeliefs = dict[str, Float[np.ndarray, "time classes"]]
"""By level."""


def pose_beliefs(svrnns: Sequence[Predictor], films: Sequence[Recording], up: Up | None = None) -> list[PoseBeliefs]:
    """The mean of the SVRNNs' beliefs at each frame. With nobody in view, all classes are as likely."""
    levels = svrnns[0].levels
    poses = fitted(svrnns[0].expects, svrnns[0].model.spec.schema, [film.poses for film in films], up)
    totals = {id(one): {level.name: np.full((len(one), len(level.classes)), 1e-9) for level in levels} for one in poses}
    for svrnn in svrnns:
        for line in label_readings(svrnn, poses):
            totals[id(line.recording)][line.level.name][line.rows] += line.current
    return [{name: tempered(total, 1) for name, total in totals[id(one)].items()} for one in poses]


def clip_histograms(model: VideoModel, words: dict[str, Words], poses: PoseBeliefs | None) -> list[csr_array]:
    """A row for each of the model's kernels."""
    rows = [histogram(own, grid) for own in words.values() for grid in model.recipe.grids]
    if model.mirrored:
        others = [histogram(own.mirrored, grid) for own in words.values() for grid in model.recipe.grids]
        rows = [(row + other) / 2 for row, other in zip(rows, others, strict=True)]
    if poses:
        beliefs = np.hstack([clip_belief(own) for own in poses.values()])
        rows.append(csr_array(beliefs[None] / len(poses), dtype=np.float32))
    return rows


def stacked(clips: Sequence[Sequence[csr_array]]) -> list[csr_array]:
    """From each clip's rows to each kernel's."""
    return [vstack(rows, "csr") for rows in zip(*clips, strict=True)]


def kernels(model: VideoModel, clips: Sequence[Sequence[csr_array]]) -> Float[np.ndarray, "kernels clips examples"]:
    pairs = zip(stacked(clips), model.galleries.values(), strict=True)
    return np.array([np.exp(-chi_square(rows, gallery.histograms) / gallery.width) for rows, gallery in pairs])
