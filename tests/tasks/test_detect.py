import numpy as np

from svrnn_jax.data.segments import runs
from svrnn_jax.tasks.detect import steady_labels

NOISY = np.random.default_rng(0).dirichlet([0.2] * 3, 500)


def test_a_blip_is_ignored_and_a_change_is_moved_back_to_its_start():
    live, settled = steady_labels(np.eye(3)[[2, 0, 0, 0, 0, 1, 0, 0, 1, 1, 1, 1]], patience=2)
    assert live.tolist() == [2, 2, 2, 0, 0, 0, 0, 0, 0, 0, 1, 1]
    assert settled.tolist() == [0] * 8 + [1] * 4


def test_no_segment_of_noise_is_as_short_as_the_patience():
    lengths = [run.length for run in runs(steady_labels(NOISY, patience=2).settled)]
    assert len(lengths) > 10
    assert min(lengths) > 2


def test_the_live_label_is_causal_and_with_no_patience_the_likeliest():
    assert steady_labels(NOISY[:200], 2).live.tolist() == steady_labels(NOISY, 2).live[:200].tolist()
    assert (np.array(steady_labels(NOISY, 0)) == NOISY.argmax(axis=1)).all()
