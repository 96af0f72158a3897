"""The report's sections on motion capture."""

import numpy as np
from scipy.spatial.transform import Rotation

from svrnn_jax.data.recording import Skeleton
from svrnn_jax.data.rig import Tree, forward_kinematics
from svrnn_jax.evaluation.experiment import Results
from svrnn_jax.evaluation.metrics import angle_error_name
from svrnn_jax.evaluation.motion import Window
from svrnn_jax.report import plots, scores
from svrnn_jax.report.animation import animate
from svrnn_jax.report.blocks import Animation, Picture, Section

_VIEW = Rotation.from_euler("y", 60, degrees=True).as_matrix().T
_SHOWN_PAST = 20


def headline(results: Results) -> list[Section]:
    """Give the tables of the main scores."""
    seen = results.config.evaluation.observed_frames
    return [
        Section(
            "Scores",
            f"`angle_error_at_N` is the Euclidean distance of the Euler angles at forecast frame N, given {seen} "
            "frames, over eight windows of each action. `accuracy` is of the action, from the same frames.",
            scores.matching(results, r"angle_error_at_\d+|accuracy"),
        )
    ]


def sections(results: Results) -> list[Section]:
    """Give the pictures and the detailed tables."""
    fold, rig = results.folds[0], results.dataset.rig
    if not fold.scored.details:
        return []
    methods = {results.predictor.name: fold.scored} | fold.baselines
    errors = {name: [window.errors for window in scored.details] for name, scored in methods.items() if scored.details}
    lines = {name: np.mean(rows, axis=0) for name, rows in errors.items()}
    plot = plots.lines(range(1, max(results.config.evaluation.horizons) + 1), lines, "forecast frame", "angle error")
    horizons = " / ".join(map(str, results.config.evaluation.horizons))
    animations, lacking = [], " There are no animations, because the data's folder has no `skeleton.json`."
    if rig and rig.tree:
        for action in results.dataset.schema.levels[0].classes:
            if windows := [window for window in fold.scored.details if window.action == action]:
                median = sorted(windows, key=lambda window: window.errors[-1])[len(windows) // 2]
                animations.append(_animated(results, rig.tree, median))
    return [
        Section(
            "Each action",
            f"The angle error at frames {horizons}.{'' if animations else lacking}",
            scores.by_action(results, angle_error_name),
            [Picture(plot, "Error against the forecast frame", "The mean over all actions.")],
        ),
        Section(
            "Forecasts",
            "For each action, the window with the median error, in place and at half speed. Grey frames are given.",
            animations=animations,
        ),
    ]


def _animated(results: Results, tree: Tree, example: Window) -> Animation:
    past, fps = min(_SHOWN_PAST, results.config.evaluation.observed_frames), results.dataset.schema.fps
    assert fps
    motions = {}
    for title, rows in {"truth": example.truth, "forecast": example.forecast}.items():
        shown = rows[-past - len(example.errors) :].copy()
        # The score leaves out the root, and the data sets disagree on what its columns mean.
        shown[:, 3:6] = 0
        motions[title] = (forward_kinematics(tree, shown) @ _VIEW)[:, None]
    bones = tuple(
        (parent, joint) for joint, parent in enumerate(tree.parents) if parent >= 0 and any(tree.offsets[joint])
    )
    skeleton = Skeleton(tuple(map(str, range(len(tree.parents)))), root=0, bones=bones)
    caption = f"{example.action}, {example.recording}: {example.errors[-1]:.2f} at the last frame"
    return animate(skeleton, motions, caption, fps, past)
