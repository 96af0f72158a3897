"""An estimator of your own, scored under our protocols: a random forest on each frame's recent motion.

svrnn demo --plugin examples/own_estimator.py --config.estimator=forest
svrnn train DATA --labels FILE --plugin examples/own_estimator.py --config.evaluation.baselines=forest
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from svrnn_jax.config.derive import derive
from svrnn_jax.config.schema import Overrides
from svrnn_jax.data.recording import UNKNOWN, Dataset, Recording
from svrnn_jax.estimators import ESTIMATORS, Estimator
from svrnn_jax.pipelines.predictor import Predictor, Recordings
from svrnn_jax.tasks.recognise import Beliefs


def frame_features(recording: Recording) -> np.ndarray:
    """Describe each frame by how far each value has moved in 2 and in 8 frames, at most over the entities."""
    values, rows = np.nan_to_num(next(iter(recording.values.values()))), np.arange(len(recording))
    changes = np.concatenate([values - values[np.maximum(rows - lag, 0)] for lag in (2, 8)], axis=-1)
    return np.hstack([changes.max(axis=1), changes.min(axis=1)])


@dataclass(frozen=True, kw_only=True)
class Forest(Predictor):
    """It overrides only `recognise_steps`, so it is not asked to forecast. It knows one level, of the scene."""

    forest: RandomForestClassifier

    def recognise_steps(self, recordings: Recordings) -> list[Beliefs]:
        [level], beliefs = self.levels, []
        for recording in recordings:
            probabilities = np.zeros((len(recording), 1, len(level.classes)))  # time × holders × classes
            probabilities[:, 0, self.forest.classes_] = self.forest.predict_proba(frame_features(recording))
            beliefs.append(Beliefs(current={level.name: probabilities}, following={level.name: probabilities}))
        return beliefs


def fit_forest(dataset: Dataset, overrides: Overrides, workdir: Path) -> Predictor:
    """Fit on the training side of one fold, with the preprocessing that the SVRNN would get."""
    plan = derive(dataset, overrides)
    [level], recordings = plan.schema.levels, plan.training_steps(dataset.recordings)
    features = np.concatenate([frame_features(recording) for recording in recordings])
    labels = np.concatenate([recording.labels[level.name][:, 0] for recording in recordings])
    forest = RandomForestClassifier(30, min_samples_leaf=3, random_state=plan.config.seed)
    forest.fit(features[labels != UNKNOWN], labels[labels != UNKNOWN])
    return Forest(schema=plan.schema, preprocessor=plan.preprocessor, pipeline=plan.config.pipeline, forest=forest)


ESTIMATORS["forest"] = Estimator(fit_forest)
