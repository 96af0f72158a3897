import jax
import numpy as np
import pytest
from scipy.signal import correlate
from sklearn.cluster import KMeans

from svrnn_jax.video.blocks import Blocks, last_frame
from svrnn_jax.video.stack import Layers, describe, fit_stack
from svrnn_jax.video.vocabulary import fit_vocabulary, nearest
from svrnn_jax.video.words import Words, histogram

BLOCKS = Blocks((2, 4, 4), (4, 6, 6), (2, 2, 2))
VIDEO = np.zeros((80, 20, 30), np.float32)
VIDEO[:, :, :12] = np.random.default_rng(0).random((80, 20, 12))


@pytest.fixture(scope="module")
def stack():
    return fit_stack(jax.random.key(0), BLOCKS, Layers(6, 3, 400, 20), [VIDEO])[0]


def described(stack, video):
    return [np.concatenate(part) for part in zip(*describe(BLOCKS, stack, video), strict=True)]


def test_descriptors_are_those_of_a_dense_convolution(stack):
    places, actual = described(stack, VIDEO)
    padded = np.diff(np.concatenate([*[VIDEO[:1]] * 3, VIDEO]), axis=0)
    responses = np.stack([correlate(padded, kernel, "valid")[::2, ::2, ::2] for kernel in np.array(stack.filters)], -1)
    first = np.sqrt(1e-4 + (responses + np.array(stack.bias)) ** 2)
    inputs = np.array([first[t : t + 2, y : y + 2, x : x + 2].ravel() for t, y, x in places])
    halves = stack.second(inputs), stack.second.whitening(inputs)[:, :3]
    expected = np.hstack([half / np.linalg.norm(half, axis=1, keepdims=True) for half in halves])
    np.testing.assert_allclose(actual, expected, atol=2e-3)


def test_only_blocks_that_move_are_kept_and_brightness_changes_nothing(stack):
    places, actual = described(stack, VIDEO)
    assert places[:, 2].max() == 5 and set(places[:, 0]) == set(range(40))
    np.testing.assert_allclose(described(stack, VIDEO + 0.5)[1], actual, atol=2e-3)


def test_later_frames_never_change_a_descriptor(stack):
    (places, whole), (_, early) = described(stack, VIDEO), described(stack, VIDEO[:21])
    np.testing.assert_allclose(early, whole[last_frame(BLOCKS, places[:, 0]) < 21], atol=1e-5)


def test_k_means_is_as_good_as_scikit_learns():
    rows = np.random.default_rng(0).normal(size=(2000, 5)).astype(np.float32)
    centres = np.array(fit_vocabulary(jax.random.key(0), rows, 30))
    distances = np.square(rows[:, None] - centres).sum(axis=-1)
    np.testing.assert_array_equal(nearest(centres, rows, 2), np.argsort(distances)[:, :2])
    assert distances.min(axis=1).sum() < 1.04 * KMeans(30, random_state=0).fit(rows).inertia_


def test_a_grid_tells_order_but_not_where_the_action_is():
    places = np.repeat([[0, 3, 3], [9, 3, 3]], 5, axis=0)
    words = Words(places, np.repeat([[0], [1]], 5, axis=0), np.arange(2))
    np.testing.assert_allclose(histogram(words, (1, 1, 1)).toarray(), [[0.5, 0.5]])
    np.testing.assert_allclose(histogram(words, (2, 1, 1)).toarray(), [[0.5, 0, 0, 0.5]])
    moved = words._replace(places=places + [40, 7, 9])
    np.testing.assert_allclose(*(histogram(video, (2, 3, 2)).toarray() for video in (words, moved)))
