"""The scores of detection, motion capture and synthesis, on cases with known answers."""

import numpy as np
import pytest

from svrnn_jax.data.clips import clip_labels, motion_of
from svrnn_jax.data.datasets import Data, load_dataset
from svrnn_jax.data.segments import Segment
from svrnn_jax.data.splits import Split, published_splits, with_few_labels
from svrnn_jax.evaluation import detection, motion, synthesis
from svrnn_jax.evaluation.metrics import energy_score, f1
from svrnn_jax.tasks.detect import Steady
from tests.scenes import CLOSED_PORT, PEOPLE, random_recording


def test_the_majority_is_of_the_first_frames_and_of_actions_only():
    beliefs = np.array([[0.3, 0.1, 0.6], [0.1, 0.9, 0], [0.1, 0.2, 0.7], [0.6, 0.4, 0], [0.5, 0.4, 0.1]])
    assert [detection.majority(beliefs, np.arange(2), percent) for percent in (20, 40, 100)] == [0, 1, 0]


def test_shuffling_keeps_each_actions_own_frames():
    recording = random_recording(PEOPLE.schema, 60, {"person": 1})
    segments = [Segment(label, 10 * label, 11 * label + 3) for label in range(5)]
    spliced, moved = detection.shuffled(recording, segments)
    assert [one.label for one in moved] != list(range(5))
    assert len(spliced) == 25
    for one in moved:
        np.testing.assert_equal(spliced[one.span].values, recording[segments[one.label].span].values)


def test_detection_scores_of_a_hit_a_fragment_and_a_false_alarm():
    live, settled = (np.array(list(map(int, text))) for text in ("999000999991999009", "990000999919990099"))
    scores = detection.detection_scores([Steady(live, settled)], [[Segment(0, 1, 6), Segment(1, 8, 13)]], 9, fps=0.5)
    expected = {"segment_f1": 2 / 5, "noticed": 1, "delay_seconds": 5, "false_alarms_per_minute": 60 / 36}
    assert scores == pytest.approx(expected | {"segments_per_action": 1.5})


def test_few_labels_are_whole_segments_of_every_class():
    recording = random_recording(PEOPLE.schema, 400, {"person": 1})
    recording.labels["action"][:, 0] = np.repeat([0, 1] * 30 + [0, 2] * 10, 5)
    few = with_few_labels(PEOPLE.schema.levels, Split([recording], [recording]), 0.1, np.random.default_rng(0))
    assert np.bincount(few.train[0].labels["action"][:, 0] + 1).tolist() == [360, 20, 15, 5]
    assert (few.test[0].labels["action"] >= 0).all()


def test_the_energy_score_of_a_gaussian_has_its_closed_form():
    draws = np.random.default_rng(0).normal(size=(20000, 4, 1, 1, 1, 1))
    assert energy_score(draws[:, :3], draws[:, 3]) == pytest.approx(np.pi**-0.5, abs=0.015)


def test_the_angle_error_skips_the_root_and_angles_that_stay_still():
    truth = np.zeros((1, 2, 12))
    truth[0, 1, [3, 6, 11]] = 0.1
    forecast = truth + np.array([5, 5, 5, 1, 0, 0, 0.3, 0, 0, 0, 0, 0.4])
    np.testing.assert_allclose(motion.angle_errors(forecast, truth), 0.5)
    np.testing.assert_allclose(motion.angle_errors(forecast[:, :1], truth[:, :1]), 0)


def test_human36ms_windows_are_the_published_ones():
    # The draws fit any takes of about these lengths, because a draw past the limit is simply made again.
    assert motion.first_frames([1500, 1200], (16, 150)) == [1137, 1005, 1195, 382, 710, 354, 251, 104]


def test_the_last_frame_has_its_published_error_on_cmu(real_data_dir):
    dataset, errors = load_dataset(Data("cmu_mocap", url=CLOSED_PORT), real_data_dir("cmu_mocap")), []
    for take in published_splits(dataset)[0].test:
        rows = dataset.rig.rows(take.values["person"][:, 0])
        windows = np.array([rows[start - 1 : start + 25] for start in motion.first_frames([len(take)], (0, 75))])
        errors.append(motion.angle_errors(windows[:, [0] * 25], windows[:, 1:]))
    np.testing.assert_allclose(
        np.mean(errors, axis=(0, 1))[[1, 3, 7, 9, 24]], [0.419, 0.702, 1.205, 1.366, 1.916], atol=1e-3
    )


def test_counting_alone_scores_well_on_utkinect(real_data_dir):
    segments = load_dataset(Data("utkinect", url=CLOSED_PORT), real_data_dir("utkinect")).segments.values()
    order = detection.usual_order(list(segments))
    pairs = [(one.label, order[place]) for own in segments for place, one in enumerate(own)]
    assert order == list(range(10))
    assert f1(*zip(*pairs, strict=True)) > 0.9


def test_the_judge_knows_real_motion_on_sbu(real_data_dir):
    dataset, right = load_dataset(Data("sbu", url=CLOSED_PORT), real_data_dir("sbu")), []
    for split in published_splits(dataset):
        train, test = ([motion_of(dataset.schema, one) for one in side] for side in split)
        labels, truth = (clip_labels(dataset.schema.levels[0], side) for side in split)
        right.append(np.mean(synthesis.displacement_judge(train, labels)(test) == truth))
    assert np.mean(right) > 0.8
