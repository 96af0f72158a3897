import numpy as np
import pytest

from svrnn_jax.data.batching import Packing, make_store, packed_batch
from svrnn_jax.data.recording import EntityType, Level, Recording, Schema

SCHEMA = Schema((EntityType("clock", 2),), (Level("clip", ("0", "1", "2")),))


def clock(number, frames):
    """Each frame holds its clip's number and its own time."""
    values = np.stack([np.full(frames, number), np.arange(frames)], axis=-1)[:, None].astype(np.float32)
    labels = {"clip": np.full((frames, 1), number)}
    return Recording(str(number), np.arange(frames), {"clock": values}, {"clock": ("c",)}, labels)


@pytest.mark.parametrize("window", [0, 5])
def test_packed_rows_have_no_padding_and_never_blend_two_clips(window):
    lengths = [1, 9, 70]
    store = make_store(SCHEMA, [clock(number, frames) for number, frames in enumerate(lengths)])
    batch = packed_batch(store, Packing(40, 24, late_start=0.2, speed=0.4, window=window), np.random.default_rng(0))
    assert batch.seen["clock"].all()
    assert batch.first[:, 0].all()
    rows = np.c_[batch.values["clock"].reshape(-1, 2), batch.labels["clip"].ravel()]
    for piece in np.split(rows, np.flatnonzero(batch.first)[1:]):
        number, time, label = piece.T
        np.testing.assert_allclose(number, label, atol=1e-6)
        assert len(set(label)) == 1
        assert len(piece) <= (window or 24)
        assert time[0] <= 0.2 * lengths[int(label[0])]
        assert np.all(np.abs(np.log(np.diff(time))) < 0.401)
    assert set(batch.labels["clip"].ravel()) == {0, 1, 2}


def test_windows_are_whole_start_anywhere_and_keep_only_their_last_labels():
    packing = Packing(200, 16, late_start=1.0, speed=0.0, window=16, labelled_frames=3)
    batch = packed_batch(make_store(SCHEMA, [clock(1, 20)]), packing, np.random.default_rng(0))
    assert set(batch.values["clock"][:, 0, 0, 1]) == {0, 1, 2, 3, 4}
    assert (batch.labels["clip"][..., 0] == [-1] * 13 + [1] * 3).all()


def test_by_length_gives_long_recordings_their_share_of_windows():
    store, packing = make_store(SCHEMA, [clock(0, 10), clock(1, 90)]), Packing(2000, 4, 1.0, window=4, by_length=True)
    assert packed_batch(store, packing, np.random.default_rng(0)).labels["clip"].mean() == pytest.approx(0.9, abs=0.02)


def untrimmed():
    """Class 0 for 30 frames and class 1 for 5, among unlabelled ones."""
    recording = clock(0, 200)
    recording.labels["clip"][:, 0] = [-1] * 50 + [0] * 30 + [-1] * 70 + [1] * 5 + [-1] * 45
    return make_store(SCHEMA, [recording])


def test_stretches_give_every_class_as_many_frames():
    packing = Packing(4, 5000, late_start=0.0, speed=0.0, stretches=1.0)
    labels = packed_batch(untrimmed(), packing, np.random.default_rng(0)).labels["clip"]
    assert (labels.min(), labels.mean()) == (0, pytest.approx(0.5, abs=0.04))


def test_stretches_start_on_time_or_early_and_are_spliced_without_a_reset():
    packing = Packing(20, 200, late_start=1.0, speed=0.0, stretches=1.0, lead_in=4, splice=1.0)
    batch = packed_batch(untrimmed(), packing, np.random.default_rng(0))
    times = batch.values["clock"][..., 0, 1]
    assert set(times[np.diff(times, prepend=0) != 1]) == {*range(46, 51), *range(146, 151)}
    assert (batch.first == (np.arange(200) == 0)).all()


def test_a_share_of_frames_loses_its_labels():
    batch = packed_batch(make_store(SCHEMA, [clock(1, 20)]), Packing(50, 40, unlabelled=0.25), np.random.default_rng(0))
    assert np.mean(batch.labels["clip"] == -1) == pytest.approx(0.25, abs=0.03)
