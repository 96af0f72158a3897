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
