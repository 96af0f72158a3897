import numpy as np
import pytest

from svrnn_jax import inspect
from svrnn_jax.api.learners import Choices, learner_for
from svrnn_jax.data.recording import Level


@pytest.mark.parametrize(("frames", "window"), [(30, 0), (3000, 64)])
def test_long_clips_are_cut_into_windows(frames, window):
    readings = inspect(list(np.random.default_rng(0).random((4, frames, 3))), list("abab")).readings
    learner = learner_for(readings, [Level("action", ("a", "b"))], Choices(None, 0.2, "unlabelled", {}))
    assert learner.recipe.training.batch.window == window
