import numpy as np
import pytest

from svrnn_jax.data.segments import Segment, frame_labels, runs


def test_runs_and_frame_labels_undo_each_other():
    for labels in np.random.default_rng(0).integers(-1, 2, (50, 9)):
        assert frame_labels(runs(labels), 9).tolist() == labels.tolist()


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([(1, 4), (3, 6)], "900111999"),
        ([(1, 5), (3, 7)], "900??1199"),
        ([(0, 8), (3, 5)], "000??0009"),
    ],
)
def test_overlaps_give_no_doubtful_label(spans, expected):
    labels = frame_labels([Segment(label, *span) for label, span in enumerate(spans)], 9, gap=9)
    assert "".join(map(str, labels)).replace("-1", "?") == expected
