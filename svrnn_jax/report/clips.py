"""The report's sections on clips: recognition, forecasts and synthesis."""

from collections.abc import Sequence

import numpy as np

from svrnn_jax.evaluation.clips import CURVE_SHARES
from svrnn_jax.evaluation.experiment import Results
from svrnn_jax.evaluation.metrics import SHARES, squared_error_name
from svrnn_jax.evaluation.synthesis import LONG_FRAMES, STEERED_FRAMES, STEERING_CONTEXT, Shown
from svrnn_jax.report import plots, scores
from svrnn_jax.report.animation import animate
from svrnn_jax.report.blocks import Animation, Picture, Section

_WIDE = 900
_SHOWN_ACTIONS = 4


def headline(results: Results) -> list[Section]:
    seen = results.experiment.evaluation.observed_frames
    return [
        Section(
            "Scores",
            "`accuracy_at_N` is the belief after N% of a clip's frames. `error_mm_at_N` is the mean joint distance at "
            f"forecast frame N, given a clip's first {seen} frames. `last_frame` stands still, `linear` is ridge "
            "regression, and `svm` is an RBF SVM on resampled clips.",
            scores.matching(results, r"accuracy(_at_\d+)?|error_mm_at_\d+"),
        ),
        Section(
            "Scores of synthesis",
            "The best of many whole futures and the energy score are mean joint distances, where lower is better. "
            "Movement (per frame) and travel should be near those of real clips, whose movement includes the "
            "tracker's jitter. Steering is judged by an SVM that sees only displacements. Bone errors are shares of a "
            "bone's length in the last frame given, which the synthesiser keeps by construction. `prior_only` is the "
            "same model without its synthesiser, and `mean_forecast` is given neither partner.",
            scores.matching(results, r"(best_of|energy|movement|travel|partner|steered|bone)_.*"),
        ),
    ]


def sections(results: Results) -> list[Section]:
    classes, svm = results.dataset.schema.levels[0].classes, results.metrics["baselines"]["svm"]
    details, evaluation = [fold.scored.details for fold in results.folds], results.experiment.evaluation
    confusion = plots.confusion(np.sum([own.confusion for own in details], axis=0), classes)
    early = plots.early_accuracy(
        CURVE_SHARES,
        np.array([own.early_accuracy for own in details]),
        {share: svm[f"accuracy_at_{share}"] for share in SHARES} | {100: svm["accuracy"]},
        len(classes),
    )
    units = " The paper does not give the units of its Table 5, so its figures cannot be compared with ours in size."
    return [
        Section(
            "Recognition",
            pictures=[
                Picture(confusion, "Confusion matrix", "Clips by true and predicted label."),
                Picture(early, "Accuracy against the share seen", "Accuracy against the share of the clip seen."),
            ],
        ),
        Section(
            "Forecasts",
            "For each action, the clip with the median error, at half speed. The grey frames are given to the model, "
            "and the coloured ones follow.",
            animations=_typical(results, "forecast", classes, "at the last frame"),
        ),
        *(_synthesis(results) if evaluation.synthesis else []),
        Section(
            "Accumulated squared error",
            f"In m², summed over all joints of the scene and the first {' / '.join(map(str, evaluation.horizons))} "
            f"forecast frames.{units if evaluation.published else ''}",
            scores.by_action(results, squared_error_name),
        ),
    ]


def _synthesis(results: Results) -> list[Section]:
    classes, shown = results.dataset.schema.levels[0].classes, results.folds[0].scored.details.shown
    steered, [long] = shown["steered"], shown["long"]
    seen = results.experiment.evaluation.observed_frames
    return [
        Section(
            "Many futures",
            "The first samples. For every other action, the clip whose best future has the median error.",
            animations=_typical(results, "futures", classes[::2][:_SHOWN_ACTIONS], "for the best future"),
            least_width=_WIDE,
        ),
        Section(
            "One partner given",
            "The grey person is recorded and the other is generated, a frame at a time. For every other action, the "
            "clip with the median error.",
            animations=_typical(results, "partner", classes[::2][:_SHOWN_ACTIONS], "at the last frame, with one given"),
            least_width=_WIDE,
        ),
        Section(
            "Steering",
            f"The first {STEERING_CONTEXT} frames of the first test clip, {steered[0].recording}, and {STEERED_FRAMES} "
            "more under each label.",
            animations=[_animated(results, one, f"judged as {one.action}", STEERING_CONTEXT) for one in steered],
            least_width=220,
        ),
        Section(
            f"{LONG_FRAMES} frames on",
            "One sample, far past the length of any clip that the model has seen.",
            animations=[_animated(results, long, f"{long.action}, {long.recording}", seen)],
            least_width=300,
        ),
    ]


def _typical(results: Results, task: str, actions: Sequence[str], where: str) -> list[Animation]:
    """For each action, the test clip with the median error."""
    shown, found = [one for fold in results.folds for one in fold.scored.details.shown[task]], []
    for action in actions:
        if own := sorted((one for one in shown if one.action == action), key=lambda one: one.error):
            median = own[len(own) // 2]
            caption = f"{action}, {median.recording}: {median.error:.0f} mm {where}"
            found.append(_animated(results, median, caption, results.experiment.evaluation.observed_frames))
    return found


def _animated(results: Results, shown: Shown, caption: str, seen: int) -> Animation:
    schema = results.dataset.schema
    assert schema.types[0].skeleton and schema.fps
    return animate(schema.types[0].skeleton, shown.motions, caption, schema.fps, seen, shown.given)
