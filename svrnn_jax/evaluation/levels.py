"""The protocol for scenes with several levels of labels: detect each step's labels, and anticipate the next ones."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import confusion_matrix

from svrnn_jax.data.recording import UNKNOWN, Level
from svrnn_jax.evaluation.metrics import Scores, f1
from svrnn_jax.evaluation.protocol import Scored, Trial
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.tasks.recognise import clip_belief


def check(trial: Trial) -> None:
    """Require a recording in which something can be anticipated."""
    if max(map(len, trial.split.test)) <= trial.settings.steps_ahead:
        raise ValueError("has no test recording that is longer than evaluation.steps_ahead. Lower that")


def score(trial: Trial, predictor: Predictor) -> Scored:
    """Score F1 now and at each step ahead. The details are a confusion matrix for each level."""
    test, settings = trial.split.test, trial.settings
    predictions = predictor.predict(test)
    beliefs = predictions.beliefs(predictor.levels)
    outlooks = predictor.anticipate(test, settings.steps_ahead, settings.futures) if predictor.can("anticipate") else []
    scores: Scores = {}
    repeated: Scores = {}
    confusions = {}
    for level in trial.dataset.schema.levels:
        labels = [recording.labels[level.name] for recording in test]
        truth, found = _answers(level, predictor, labels, [belief.current[level.name] for belief in beliefs])
        scores |= _f1_scores(level, 0, truth, found)
        confusions[level.name] = confusion_matrix(truth, found, labels=range(len(level.classes)))
        furthest = settings.steps_ahead if level.entity_type else 1
        for ahead in range(1, 1 + furthest) if outlooks else ():
            later = [array[ahead:] for array in labels]
            expected = [outlook[level.name][:-ahead, :, ahead - 1] for outlook in outlooks]
            scores |= _f1_scores(level, ahead, *_answers(level, predictor, later, expected))
            if level.entity_type:
                repeated |= _f1_scores(level, ahead, *_where_known(later, [array[:-ahead] for array in labels]))
    return Scored(scores, predictions, {"repeat_label": repeated}, confusions)


def score_name(level: str, ahead: int, average: str = "macro") -> str:
    """Name a level's F1 at that many steps ahead."""
    when = {0: "", 1: "_next"}.get(ahead, f"_ahead_{ahead}")
    return f"{level}{when}_micro_f1" if average == "micro" else f"{level}{when}_f1"


def _answers(
    level: Level, predictor: Predictor, labels: Sequence[np.ndarray], probabilities: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Give the true and the likeliest labels: of each entity and step, or of each video at a level of the scene."""
    if level.entity_type:
        return _where_known(labels, [array.argmax(axis=-1) for array in probabilities])
    found = [clip_belief(array[:, 0], predictor.pipeline.clip_frames).argmax() for array in probabilities if len(array)]
    return np.array([array[-1, 0] for array in labels if len(array)]), np.array(found)


def _where_known(labels: Sequence[np.ndarray], found: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    truth, answers = (np.concatenate([array.ravel() for array in side]) for side in (labels, found))
    return truth[truth != UNKNOWN], answers[truth != UNKNOWN]


def _f1_scores(level: Level, ahead: int, truth: np.ndarray, found: np.ndarray) -> Scores:
    return {score_name(level.name, ahead, average): f1(truth, found, average) for average in ("macro", "micro")}
