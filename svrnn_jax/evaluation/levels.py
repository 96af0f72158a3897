"""The protocol for scenes with several levels of labels: detect each step's labels, and anticipate the next ones."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import confusion_matrix

from svrnn_jax.data.recording import UNKNOWN, Level
from svrnn_jax.evaluation.metrics import Scores, f1
from svrnn_jax.evaluation.protocol import Scored, Trial
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.pipelines.tables import make_tables
from svrnn_jax.tasks.recognise import clip_belief


def check(trial: Trial) -> None:
    if max(map(len, trial.split.test)) <= trial.settings.steps_ahead:
        raise ValueError("has no test recording that is longer than evaluation.steps_ahead. Lower that")


def score(trial: Trial, predictor: Predictor) -> Scored:
    """The details are a confusion matrix for each level."""
    test, settings = trial.split.test, trial.settings
    beliefs = predictor.recognise(test)
    outlooks = predictor.anticipate(test, settings.steps_ahead, settings.futures)
    scores: Scores = {}
    repeated: Scores = {}
    confusions = {}
    for level in trial.dataset.schema.levels:
        labels = [one.labels[level.name] for one in test]
        for ahead in range(1 + (settings.steps_ahead if level.entity_type else 1)):
            expected = [
                outlook[level.name][:-ahead, :, ahead - 1] if ahead else belief.current[level.name]
                for belief, outlook in zip(beliefs, outlooks, strict=True)
            ]
            truth, found = _answers(level, predictor, [own[ahead:] for own in labels], expected)
            scores |= _f1s(level, ahead, truth, found)
            if not ahead:
                confusions[level.name] = confusion_matrix(truth, found, labels=range(len(level.classes)))
            elif level.entity_type:
                earlier = _known([own[ahead:] for own in labels], [own[:-ahead] for own in labels])
                repeated |= _f1s(level, ahead, *earlier)
    return Scored(scores, {"repeat_label": repeated}, make_tables(predictor, test, beliefs), confusions)


def score_name(level: str, ahead: int, average: str = "macro") -> str:
    when = {0: "", 1: "_next"}.get(ahead, f"_ahead_{ahead}")
    return f"{level}{when}{'_micro' * (average == 'micro')}_f1"


def _answers(
    level: Level, predictor: Predictor, labels: Sequence[np.ndarray], probabilities: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The true and the likeliest labels: one for each entity and step, or for each video at a level of the scene."""
    if level.entity_type:
        return _known(labels, [own.argmax(axis=-1) for own in probabilities])
    found = [clip_belief(own[:, 0], predictor.pipeline.clip_frames).argmax() for own in probabilities if len(own)]
    return np.array([own[-1, 0] for own in labels if len(own)]), np.array(found)


def _known(labels: Sequence[np.ndarray], found: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    truth, answers = (np.concatenate([own.ravel() for own in side]) for side in (labels, found))
    return truth[truth != UNKNOWN], answers[truth != UNKNOWN]


def _f1s(level: Level, ahead: int, truth: np.ndarray, found: np.ndarray) -> Scores:
    return {score_name(level.name, ahead, average): f1(truth, found, average) for average in ("macro", "micro")}
