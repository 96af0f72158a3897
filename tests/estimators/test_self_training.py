import numpy as np

from svrnn_jax.data.clips import clip_labels
from svrnn_jax.data.datasets import Data, load_dataset
from svrnn_jax.data.splits import Split, with_few_labels
from svrnn_jax.estimators.self_training import model_labelled, surest
from svrnn_jax.pipelines.neighbours import neighbour_graph, propagate
from svrnn_jax.tasks.recognise import Beliefs

DATA = load_dataset(Data("synthetic", scenes=160), None)
LEVEL = DATA.schema.levels[0]
GRAPH = neighbour_graph(DATA.schema, DATA.recordings, mirror=True)


def test_propagation_solves_its_linear_system():
    votes = np.random.default_rng(0).random((160, 2))
    np.testing.assert_allclose(propagate(GRAPH, votes), np.linalg.solve(np.eye(160) - 0.8 * GRAPH, votes), rtol=5e-3)


def test_one_easy_class_cannot_take_every_clip():
    first = np.array([0.99, 0.6, 0.9, 0.7])
    assert surest(np.c_[first, 1 - first], np.array([0.5, 0.5]), 1).tolist() == [0, 1, 0, 1]
    assert surest(np.c_[first, 1 - first], np.array([0.5, 0.5]), 0.5).tolist() == [0, 1, -1, -1]


def test_neighbours_label_clips_that_the_model_knows_nothing_of_and_true_labels_stay():
    few = with_few_labels(DATA.schema.levels, Split(DATA.recordings, []), 0.1, np.random.default_rng(0)).train
    beliefs = [Beliefs({"action": np.full((len(one), 1, 8), 1 / 8)}, {}) for one in few]
    before, after, truth = (
        clip_labels(LEVEL, own) for own in (few, model_labelled(LEVEL, few, beliefs, GRAPH, 0.5), DATA.recordings)
    )
    assert np.bincount(before[before >= 0]).tolist() == [2] * 8
    assert (after[before >= 0] == truth[before >= 0]).all()
    assert abs(np.sum(after >= 0) - (16 + 72)) <= 4
    assert np.mean(after == truth, where=after >= 0) > 0.8
