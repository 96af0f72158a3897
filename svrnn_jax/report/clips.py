"""The report's sections on clips: recognition, forecasts and synthesis."""

from collections.abc import Sequence

import numpy as np

from svrnn_jax.data.clips import SHARES
from svrnn_jax.evaluation.clips import CURVE_SHARES
from svrnn_jax.evaluation.experiment import Results
from svrnn_jax.evaluation.metrics import squared_error_name
from svrnn_jax.evaluation.synthesis import LONG_FRAMES, STEERED_FRAMES, STEERING_CONTEXT, Example
from svrnn_jax.report import plots, scores
from svrnn_jax.report.animation import animate
from svrnn_jax.report.blocks import Animation, Picture, Section
from svrnn_jax.report.timelines import score_sections

_WIDE = 900
_SHOWN_ACTIONS = 4


def headline(results: Results) -> list[Section]:
    """Give the tables of the main scores."""
    seen = results.config.evaluation.observed_frames
    meaning = "`accuracy_at_N` is the belief after N% of a clip's frames."
    if not results.dataset.recordings[0].is_video:
        meaning += (
            f" `error_mm_at_N` is the mean joint distance at forecast frame N, given a clip's first {seen} frames. "
            "`last_frame` stands still, `linear` is ridge regression, and `svm` is an RBF SVM on resampled clips."
        )
    return [
        Section("Scores", meaning, scores.matching(results, r"accuracy.*|error_mm_at_\d+")),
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
    """Give the pictures and the detailed tables, of the tasks that were scored."""
    details = results.folds[0].scored.details
    return [
        *(_recognition(results) if details.by_modality else ()),
        *(_forecasts(results) if "forecast" in details.examples else ()),
        *(_synthesis(results) if "futures" in details.examples else ()),
    ]


def _recognition(results: Results) -> list[Section]:
    details, svm = [fold.scored.details for fold in results.folds], results.metrics["baselines"].get("svm")
    curves = np.array([fold.early_accuracy for fold in details])
    svm_points = {share: svm[f"accuracy_at_{share}"] for share in SHARES} | {100: svm["accuracy"]} if svm else {}
    classes = len(results.dataset.schema.levels[0].classes)
    plot = plots.early_accuracy(results.predictor.name, CURVE_SHARES, curves, svm_points, classes)
    early = Picture(plot, "Accuracy against the share seen", "Accuracy against the share of the clip seen.")
    _, by_class = score_sections([fold.by_modality for fold in details], pictures=True)
    return [by_class._replace(title="Recognition", pictures=[*by_class.pictures, early])]


def _forecasts(results: Results) -> list[Section]:
    evaluation = results.config.evaluation
    units = " The paper does not give the units of its Table 5, so its figures cannot be compared with ours in size."
    return [
        Section(
            "Forecasts",
            "For each action, the clip with the median error, at half speed. The grey frames are given to the model, "
            "and the coloured ones follow.",
            animations=_typical(results, "forecast", results.dataset.schema.levels[0].classes, "at the last frame"),
        ),
        Section(
            "Accumulated squared error",
            f"In m², summed over all joints of the scene and the first {' / '.join(map(str, evaluation.horizons))} "
            f"forecast frames.{units if evaluation.published else ''}",
            scores.by_action(results, squared_error_name),
        ),
    ]


def _synthesis(results: Results) -> list[Section]:
    classes, shown = results.dataset.schema.levels[0].classes, results.folds[0].scored.details.examples
    steered, [long] = shown["steered"], shown["long"]
    seen = results.config.evaluation.observed_frames
    return [
        Section(
            "Many futures",
            "The first samples. For every other action, the clip whose best future has the median error.",
            animations=_typical(results, "futures", classes[::2][:_SHOWN_ACTIONS], "for the best future"),
            min_width=_WIDE,
        ),
        Section(
            "One partner given",
            "The grey person is recorded and the other is generated, a frame at a time. For every other action, the "
            "clip with the median error.",
            animations=_typical(results, "partner", classes[::2][:_SHOWN_ACTIONS], "at the last frame, with one given"),
            min_width=_WIDE,
        ),
        Section(
            "Steering",
            f"The first {STEERING_CONTEXT} frames of the first test clip, {steered[0].recording}, and {STEERED_FRAMES} "
            "more under each label.",
            animations=[_animated(results, clip, f"judged as {clip.action}", STEERING_CONTEXT) for clip in steered],
            min_width=220,
        ),
        Section(
            f"{LONG_FRAMES} frames on",
            "One sample, far past the length of any clip that the model has seen.",
            animations=[_animated(results, long, f"{long.action}, {long.recording}", seen)],
            min_width=300,
        ),
    ]


def _typical(results: Results, task: str, actions: Sequence[str], where: str) -> list[Animation]:
    """For each action, animate the test clip with the median error."""
    examples, found = [example for fold in results.folds for example in fold.scored.details.examples[task]], []
    for action in actions:
        if clips := [example for example in examples if example.action == action]:
            median = sorted(clips, key=lambda example: example.error)[len(clips) // 2]
            caption = f"{action}, {median.recording}: {median.error:.0f} mm {where}"
            found.append(_animated(results, median, caption, results.config.evaluation.observed_frames))
    return found


def _animated(results: Results, shown: Example, caption: str, seen: int) -> Animation:
    schema = results.dataset.schema
    assert schema.types[0].skeleton and schema.fps
    return animate(schema.types[0].skeleton, shown.motions, caption, schema.fps, seen, shown.given)
