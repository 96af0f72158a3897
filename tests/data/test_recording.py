from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from svrnn_jax.data.recording import Level, Schema
from svrnn_jax.errors import UserError
from svrnn_jax.pipelines.skeleton import smooth
from tests.scenes import PEOPLE, random_recording

RECORDING = random_recording(PEOPLE.schema, 12, {"person": 1}, missing=0.2)


def test_smoothing_is_a_trailing_mean_that_fills_no_gap():
    table = pd.DataFrame(RECORDING.values["person"][:, 0])
    expected = table.rolling(3, min_periods=1).mean().where(table.notna())
    np.testing.assert_allclose(smooth(RECORDING, 3).values["person"][:, 0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("recording", "message"),
    [
        (RECORDING[:0], "has no frames"),
        (replace(RECORDING, values={"person": np.zeros((12, 1, 6))}), r"\(12, 1, 6\).*\(12, 1, 9\)"),
        (replace(RECORDING, labels={"action": np.full((12, 1), 3)}), "Use 0 to 2"),
    ],
)
def test_a_recording_that_does_not_fit_is_refused(recording, message):
    with pytest.raises(UserError, match=message):
        PEOPLE.schema.check(recording)


def test_a_child_cannot_come_before_its_parent():
    with pytest.raises(ValueError, match="earlier level"):
        Schema(PEOPLE.schema.types, (Level("fine", ("a",), parent="coarse"), Level("coarse", ("b",))))
