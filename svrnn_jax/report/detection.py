"""The report's sections on untrimmed recordings."""

import numpy as np

from svrnn_jax.data.recording import BACKGROUND, UNKNOWN
from svrnn_jax.evaluation.detection import PERCENTS
from svrnn_jax.evaluation.experiment import Results
from svrnn_jax.evaluation.metrics import MIN_OVERLAP
from svrnn_jax.evaluation.runner import Fold
from svrnn_jax.pipelines.timelines import Timeline
from svrnn_jax.report import plots, scores
from svrnn_jax.report.blocks import Picture, Section

_CASES = {"f1": "with history", "shuffled_f1": "actions shuffled", "segmented_f1": "state reset"}


def headline(results: Results) -> list[Section]:
    """Give the tables of the main scores."""
    return [
        Section(
            "Scores",
            "Macro F1 of the majority label over the first N% of each action. `segmented` resets the state where the "
            "action starts, and `shuffled` splices a recording's actions in a random order. `order_only` sees no "
            "frames: it names the action that usually comes in that place.",
            scores.matching(results, r".*f1_at_\d+"),
        ),
        Section(
            "Scores of detection",
            f"A segment is right if it has an action's class and overlaps it by {MIN_OVERLAP} of their union, and a "
            "false alarm if it touches no action of its class. `noticed` is the share of actions that the live label "
            "names before they end, and the delay is over those. `no_patience` takes each frame's likeliest class.",
            scores.matching(results, "segment_f1|noticed|delay_seconds|false_alarms_per_minute|segments_per_action"),
        ),
    ]


def sections(results: Results) -> list[Section]:
    """Give the pictures and the detailed tables."""
    classes, mean = results.dataset.schema.levels[0].classes, results.metrics["mean"]
    actions = [name for name in classes if name != BACKGROUND]
    confusion = plots.confusion(np.sum([fold.scored.details for fold in results.folds], axis=0), actions)
    lines = {title: [mean[f"{case}_at_{percent}"] for percent in PERCENTS] for case, title in _CASES.items()}
    early = plots.lines(PERCENTS, lines, "share of the action seen, %", "macro F1", top=1.02)
    gaps = "" if BACKGROUND in classes else " The model has no label for the gaps, so they are left blank."
    return [
        Section(
            "Recognition",
            pictures=[
                Picture(confusion, "Confusion matrix", "Whole actions by true and predicted label."),
                Picture(early, "F1 against the share seen", "F1 against the share of the action seen."),
            ],
        ),
        Section(
            "Timelines",
            f"For each fold, the test recording with the median share of right frames.{gaps}",
            pictures=[_median_timeline(results, fold) for fold in results.folds],
            min_width=900,
        ),
    ]


def _median_timeline(results: Results, fold: Fold) -> Picture:
    schema, predictions = results.dataset.schema, fold.scored.predictions
    assert schema.fps and predictions
    classes = schema.levels[0].classes

    def bands(timeline: Timeline) -> dict[str, np.ndarray]:
        truth = np.full(len(timeline.recording), classes.index(BACKGROUND) if BACKGROUND in classes else UNKNOWN)
        for segment in results.dataset.segments[timeline.recording.name]:
            truth[segment.span] = segment.label
        found = {"each frame": timeline.current.argmax(axis=1), "segments": timeline.settled}
        masked = {title: np.where(truth == UNKNOWN, UNKNOWN, timeline.at_all_frames(found[title])) for title in found}
        return {"truth": truth} | masked

    def share_right(timeline: Timeline) -> float:
        truth, likeliest, _ = bands(timeline).values()
        return float(np.mean(truth == likeliest, where=truth != UNKNOWN))

    ranked = sorted((first for first, *_ in predictions.timelines), key=share_right)
    median = ranked[len(ranked) // 2]
    caption = f"{median.recording.name}: {share_right(median):.0%} of the frames shown are right."
    return Picture(plots.timeline(bands(median), classes, schema.fps), "Timeline", caption)
