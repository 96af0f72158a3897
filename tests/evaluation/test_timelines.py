from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score

from svrnn_jax import from_array
from svrnn_jax.data.copies import related_groups
from svrnn_jax.data.recording import Dataset, Level
from svrnn_jax.data.splits import held_out_splits
from svrnn_jax.errors import UserError
from svrnn_jax.evaluation.timelines import score_level
from svrnn_jax.pipelines.calibration import fit_temperature, tempered
from svrnn_jax.pipelines.timelines import Predictions, Timeline

LEVEL = Level("action", ("a", "b", "none"))


def labelled(name, seed, subject="", labels=None):
    labels = np.arange(60) // 10 % 2 if labels is None else np.array(labels)
    one = from_array(name, np.random.default_rng(seed).random((len(labels), 4)), fps=1)
    return replace(one, labels={"action": labels[:, None]}, subjects=(subject,) * bool(subject))


def hold_out(recordings, levels, folds):
    return held_out_splits(Dataset.of(recordings, levels), folds)


def test_whole_subjects_are_held_out_once_each():
    unit, splits = hold_out([labelled(str(index), index, f"s{index % 5}") for index in range(15)], [LEVEL], 5)
    held = [{one.subjects for one in split.test} for split in splits]
    assert unit == "subjects" and sorted(map(len, held)) == [1] * 5 and len(set.union(*held)) == 5
    assert all(one.subjects not in own for own, split in zip(held, splits, strict=True) for one in split.train)


def test_copies_by_name_or_by_content_stay_together():
    recordings = [labelled("1DLC_net", 1), labelled("1DLC_net_filtered", 2), labelled("x", 3), labelled("y", 3)]
    sides = [[one.name for one in split.test] for split in hold_out(recordings, [LEVEL], 2)[1]]
    assert sorted(sides) == [["1DLC_net", "1DLC_net_filtered"], ["x", "y"]]
    with pytest.raises(UserError, match="only 2 recordings"):
        hold_out(recordings, [LEVEL], 3)


def test_clips_that_share_only_a_background_are_no_copies():
    values = np.zeros((6, 40, 48))
    values[np.arange(6), :, np.arange(6)] = np.arange(40) % 7
    assert (
        related_groups([from_array(str(index), own) for index, own in enumerate(values)], by_subject=False).max() == 5
    )


def test_one_recording_is_cut_into_whole_stretches():
    unit, [split] = hold_out([labelled("a", 0, labels=np.arange(1000) // 25 % 2)], [LEVEL], None)
    assert unit == "stretches of time" and [len(one) for one in split.test] == [100, 100]
    np.testing.assert_array_equal(
        np.sort(np.concatenate([one.frames for one in split.train + split.test])), range(1000)
    )


def test_scores_count_labelled_frames_segments_and_false_alarms():
    truth = np.repeat([0, 2, 1, 2, -1], [15, 15, 15, 15, 10])
    found = np.repeat([0, 2, 1, 2, 0], [12, 30, 8, 5, 15])
    one, beliefs = labelled("a", 0, labels=truth), np.eye(3)[found]
    line = Timeline(one, LEVEL, 0, "", beliefs[0], np.arange(70), beliefs, beliefs, found, found, np.zeros(70, bool))
    scores = score_level(LEVEL, Predictions([one], [[line]])).scores
    assert scores["macro_f1"] == pytest.approx(f1_score(truth[:60], found[:60], average="macro"))
    assert (scores["recall_a"], scores["precision_b"]) == (12 / 15, 3 / 8)
    assert (scores["segment_f1"], scores["false_alarms_per_minute"]) == pytest.approx((2 / 5, 1))


def test_calibration_undoes_a_known_overconfidence():
    rng = np.random.default_rng(0)
    true = rng.dirichlet(np.ones(3), 10_000)
    labels = rng.multinomial(1, true).argmax(axis=1)
    assert fit_temperature(tempered(true, 0.5), labels, len(labels)) == pytest.approx(2, rel=0.06)
