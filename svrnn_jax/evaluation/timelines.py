"""The protocol for users' recordings: how well each timeline agrees with the labels, by frame, clip and segment."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from svrnn_jax.data.recording import BACKGROUND, UNKNOWN, Level, Recording
from svrnn_jax.data.segments import runs
from svrnn_jax.evaluation.metrics import Scores, segment_scores
from svrnn_jax.evaluation.protocol import Scored, Trial
from svrnn_jax.pipelines.calibration import Calibration, fit_temperature
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.pipelines.timelines import Predictions, Timeline

HEADLINE = ("accuracy", "macro_f1", "frame_accuracy", "segment_f1", "false_alarms_per_minute")


class LevelScores(NamedTuple):
    """The scores of one level of labels."""

    level: Level
    unit: str
    """What is counted: "clips" if every label holds for a whole recording, else "frames"."""
    confusion: Int[np.ndarray, "classes classes+1"]
    """True by found. The last column counts those without a belief, because nobody was seen."""
    scores: Scores


class _Labelled(NamedTuple):
    """The labels of one entity or scene, and the model's timeline if it was ever seen."""

    recording: Recording
    truth: Int[np.ndarray, "time"]
    timeline: Timeline | None

    @property
    def likeliest(self) -> Int[np.ndarray, "time"]:
        if self.timeline is None:
            return np.full(len(self.truth), UNKNOWN)
        return self.timeline.at_all_frames(self.timeline.current.argmax(axis=1))


def score(trial: Trial, predictor: Predictor) -> Scored:
    """Score the predictor's timelines of the test recordings."""
    if not predictor.can("recognise"):
        return Scored({}, details={})
    return score_predictions(trial.dataset.schema.levels, predictor, predictor.predict(trial.split.test))


def score_predictions(levels: Sequence[Level], predictor: Predictor, predictions: Predictions) -> Scored:
    """Score predictions against their recordings' labels.

    Args:
        levels: have the model's classes, and then any that only the labels have.

    Returns:
        Details that list the `LevelScores` of the model, and then of each of its modalities alone, by name.
    """
    details = {
        name: [scored for level in levels if (scored := score_level(level, its_predictions))]
        for name, its_predictions in {predictor.name: predictions, **predictions.by_modality}.items()
    }
    scores = {name: _named_scores(by_level, len(predictor.levels) > 1) for name, by_level in details.items()}
    return Scored(scores.pop(predictor.name), predictions, scores, details)


def score_level(level: Level, predictions: Predictions) -> LevelScores | None:
    """Score one level over its labelled frames. None if there are none."""
    cases = _labelled(level, [predictions])
    if not cases:
        return None
    truth = np.concatenate([case.truth for case in cases])
    found = np.concatenate([case.likeliest for case in cases])
    truth, found, unit = truth[truth != UNKNOWN], found[truth != UNKNOWN], "frames"
    frame_accuracy = float(np.mean(truth == found))
    if _are_clips(cases):
        truth, unit = np.array([case.truth[0] for case in cases]), "clips"
        found = np.array([case.timeline.clip.argmax() if case.timeline else UNKNOWN for case in cases])
    confusion = np.zeros((len(level.classes), len(level.classes) + 1), int)
    np.add.at(confusion, (truth, found), 1)
    precision, recall, f1 = class_scores(confusion)
    scores = {"accuracy": float(np.mean(truth == found)), "macro_f1": float(np.nanmean(f1))}
    scores |= {"frame_accuracy": frame_accuracy} | _segment_scores(level, cases)
    for name, values in (("precision", precision), ("recall", recall)):
        by_class = zip(level.classes, values.tolist(), strict=True)
        scores |= {f"{name}_{label}": value for label, value in by_class if not np.isnan(value)}
    return LevelScores(level, unit, confusion, scores)


def class_scores(confusion: np.ndarray) -> list[Float[np.ndarray, "classes"]]:
    """Compute precision, recall and F1, each NaN for a class that gives it nothing to count."""
    hits, found, true = np.diag(confusion), confusion.sum(axis=0)[:-1], confusion.sum(axis=1)
    return [hits / np.where(total > 0, total, np.nan) for total in (found, true, (found + true) / 2)]


def calibrate(level: Level, held_out: Sequence[Predictions]) -> Calibration:
    """Fit temperatures to what uncalibrated models said of recordings that they did not train on."""
    cases = [case for case in _labelled(level, held_out) if case.timeline]
    timelines = [case.timeline for case in cases if case.timeline]
    truths = [case.truth[timeline.rows] for case, timeline in zip(cases, timelines, strict=True)]
    if not any((truth != UNKNOWN).any() for truth in truths):
        return Calibration()
    beliefs, truth = np.concatenate([timeline.current for timeline in timelines]), np.concatenate(truths)
    bouts = sum(len(runs(labels)) for labels in truths)
    frames = fit_temperature(beliefs[truth != UNKNOWN], truth[truth != UNKNOWN], bouts)
    if not _are_clips(cases):
        return Calibration(frames, frames)
    clips, labels = np.array([timeline.clip for timeline in timelines]), np.array([labels[0] for labels in truths])
    return Calibration(frames, fit_temperature(clips, labels, len(labels)))


def _named_scores(by_level: Sequence[LevelScores], several_levels: bool) -> Scores:
    """With several levels, each score has its level's name in front, and the plain name is the mean over levels."""
    if not several_levels:
        return by_level[0].scores if by_level else {}
    headline = {name: [level.scores[name] for level in by_level if name in level.scores] for name in HEADLINE}
    prefixed = {f"{level.level.name}_{name}": value for level in by_level for name, value in level.scores.items()}
    return {name: float(np.mean(values)) for name, values in headline.items() if values} | prefixed


def _labelled(level: Level, all_predictions: Sequence[Predictions]) -> list[_Labelled]:
    cases = []
    for predictions in all_predictions:
        for recording, timelines in zip(predictions.recordings, predictions.timelines, strict=True):
            by_slot = {timeline.slot: timeline for timeline in timelines if timeline.level.name == level.name}
            for slot, labels in enumerate(recording.labels[level.name].T):
                if (labels != UNKNOWN).any():
                    cases.append(_Labelled(recording, labels, by_slot.get(slot)))
    return cases


def _are_clips(cases: Sequence[_Labelled]) -> bool:
    return all((case.truth == case.truth[0]).all() for case in cases)


def _segment_scores(level: Level, cases: Sequence[_Labelled]) -> Scores:
    """Score the steady label, cut to the labelled frames. Background is no segment."""
    background = level.classes.index(BACKGROUND) if BACKGROUND in level.classes else UNKNOWN
    found, real, minutes = [], [], 0.0
    for case in cases:
        steady, known = np.full(len(case.truth), UNKNOWN), case.truth != UNKNOWN
        for segment in case.timeline.segments if case.timeline else ():
            steady[segment.span] = segment.label
        found.append(runs(np.where(known & (steady != background), steady, UNKNOWN)))
        real.append(runs(np.where(case.truth != background, case.truth, UNKNOWN)))
        minutes += known.sum() / (case.recording.fps or np.nan) / 60
    return segment_scores(found, real, minutes)
