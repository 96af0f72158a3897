"""Plain methods that a model has to beat. Clips are time × entities × joints × axes."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.interpolate import make_interp_spline
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from svrnn_jax.data.recording import UNKNOWN

SVM_FRAMES = 12
# Both chosen on SBU's validation splits, for data in metres.
RIDGE_PENALTY, POSE_WEIGHT = 3.0, 0.3


def last_frame(pasts: np.ndarray, frames: int) -> np.ndarray:
    """Repeat the last frame seen."""
    return np.repeat(pasts[:, -1:], frames, axis=1)


def linear(train: Sequence[np.ndarray], pasts: np.ndarray, frames: int) -> np.ndarray:
    """Ridge regression from the frames seen to the displacements that follow, fitted on every training window."""
    seen = pasts.shape[1]
    windows = np.array(
        [clip[start : start + seen + frames] for clip in train for start in range(len(clip) - seen - frames + 1)]
    )
    windows = np.concatenate([windows, windows[:, :, ::-1]])

    def inputs(pasts: np.ndarray) -> np.ndarray:
        last = pasts[:, -1:]
        pose = POSE_WEIGHT * (last - last.mean(axis=(2, 3), keepdims=True))
        return np.concatenate([pasts[:, :-1] - last, pose], axis=1).reshape(len(pasts), -1)

    displacements = windows[:, seen:] - windows[:, seen - 1 : seen]
    ridge = Ridge(alpha=RIDGE_PENALTY).fit(inputs(windows[:, :seen]), displacements.reshape(len(windows), -1))
    return pasts[:, -1:] + ridge.predict(inputs(pasts)).reshape(len(pasts), *displacements.shape[1:])


def svm(train: Sequence[np.ndarray], labels: np.ndarray, test: Sequence[np.ndarray]) -> np.ndarray:
    """An RBF SVM on centred clips resampled to one length, trained with the entities in both orders."""

    def inputs(clip: np.ndarray) -> np.ndarray:
        resampled = _resampled(clip)
        pose = resampled - resampled[0].mean(axis=(0, 1))
        return np.concatenate([pose, np.diff(resampled, axis=0)]).ravel()

    examples = [inputs(clip[:, ::order]) for order in (1, -1) for clip in train]
    return _fit_svm(examples, np.tile(labels, 2)).predict([inputs(clip) for clip in test])


def displacement_judge(train: Sequence[np.ndarray], labels: np.ndarray) -> Callable[[Sequence[np.ndarray]], np.ndarray]:
    """An RBF SVM that sees only displacements from the first frame, the left entity first.

    It cannot see the opening pose, which steered motion shares with a clip of another class.
    """

    def inputs(clip: np.ndarray) -> np.ndarray:
        return (_resampled(clip) - clip[0])[1:, np.argsort(clip[0, ..., 0].mean(axis=-1))].ravel()

    classifier = _fit_svm([inputs(clip) for clip in train], labels)
    return lambda clips: classifier.predict([inputs(clip) for clip in clips])


def _resampled(clip: np.ndarray) -> np.ndarray:
    if len(clip) == 1:
        clip = np.repeat(clip, 2, axis=0)
    return make_interp_spline(np.linspace(0, 1, len(clip)), clip, k=1)(np.linspace(0, 1, SVM_FRAMES))


def _fit_svm(examples: Sequence[np.ndarray], labels: np.ndarray) -> Pipeline:
    known = labels != UNKNOWN
    return make_pipeline(StandardScaler(), SVC(C=10)).fit(np.array(examples)[known], labels[known])
