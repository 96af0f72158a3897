"""The order of suggestions, for a stand-in model whose doubt about each clip is known."""

import numpy as np

import svrnn_jax
from svrnn_jax.data.recording import Dataset, Level
from svrnn_jax.pipelines.predictor import Predictor
from svrnn_jax.preprocess.fitting import fit_preprocessor
from svrnn_jax.tasks.recognise import Beliefs


class BelievesTheName(Predictor):
    """A clip called `c_0.6` is of the first class with probability 0.6."""

    def recognise_steps(self, recordings):
        shares = [float(recording.name.partition("_")[2]) for recording in recordings]
        beliefs = [{"action": np.tile([share, 1 - share], (12, 1, 1))} for share in shares]
        return [Beliefs(belief, dict(belief)) for belief in beliefs]


def suggested(kinds, labels=None):
    """`kinds` says, by a clip's name, which of three motions it shows."""
    rng, wave = np.random.default_rng(0), np.sin(np.arange(12))[:, None]
    clips = {name: 1 + wave * np.eye(3)[kind] + 0.001 * rng.normal(size=(12, 3)) for name, kind in kinds.items()}
    preprocessor, schema = fit_preprocessor(Dataset.of(svrnn_jax.read(clips), [Level("action", ("a", "b"))]))
    model = BelievesTheName(schema=schema, preprocessor=preprocessor)
    return svrnn_jax.suggest(model, clips, labels, count=3).table.recording.tolist()


def test_the_most_doubtful_of_unlike_clips_comes_first():
    assert suggested({"x_0.95": 0, "y_0.55": 1, "z_0.75": 2}) == ["y_0.55", "z_0.75", "x_0.95"]


def test_a_clip_that_stands_for_many_comes_first_and_its_likes_come_last():
    order = suggested({"lone_0.55": 0, "many1_0.6": 1, "many2_0.6": 1, "many3_0.6": 1})
    assert [name[:4] for name in order] == ["many", "lone", "many"]


def test_a_clip_like_a_labelled_one_comes_last_and_the_labelled_one_never():
    assert suggested({"known_0.55": 0, "like_0.55": 0, "new_0.7": 1}, {"known_0.55": "a"}) == ["new_0.7", "like_0.55"]
