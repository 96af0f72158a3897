"""Each derived setting, on data for which its rule in docs/method.md gives a known answer."""

from dataclasses import replace

import numpy as np
import pytest

from experiments.example_files import ACTIONS, routine
from svrnn_jax import from_array
from svrnn_jax.config.derive import derive
from svrnn_jax.data.datasets.kinect import SKELETON
from svrnn_jax.data.recording import Dataset, Level

POINTS = routine(list(ACTIONS), np.random.default_rng(0))[0][:40]


def plan(labels, values=None, entities=1, classes=("a", "b"), overrides=None, up=None, **names):
    """Derive from one recording for each array of labels. Noise changes so fast that every frame is a step."""
    rng, recordings = np.random.default_rng(0), []
    for index, column in enumerate(labels):
        noise = rng.random((len(column), 3)) if entities == 1 else rng.random((len(column), entities, 5, 3))
        recording = from_array(str(index), noise if values is None else values, **names)
        recordings.append(replace(recording, labels={"action": np.array(column)[:, None]}, declared_up=up))
    return derive(Dataset.of(recordings, [Level("action", classes)]), overrides or {})


def clips(frames, count=4):
    return [np.full(frames, index % 2) for index in range(count)]


def bouts(length, frames=600):
    return [np.arange(frames) // length % 2]


@pytest.mark.parametrize(
    ("labels", "rows", "frames", "window"),
    [
        (clips(10), 14, 48, 0),
        (clips(30), 11, 60, 0),
        (clips(90), 7, 96, 0),
        (clips(3000), 7, 96, 64),
        (bouts(9), 7, 96, 64),
    ],
)
def test_short_clips_are_packed_whole_and_all_else_in_windows(labels, rows, frames, window):
    batch = plan(labels).config.training.batch
    assert (batch.rows, batch.frames, batch.window) == (rows, frames, window)


def test_entities_see_each_other_and_share_a_batch():
    alone, four = plan(clips(10)).config, plan(clips(10), entities=4).config
    assert (alone.model.types["signals"].sees, four.model.types["body"].sees) == ((), ("body",))
    assert four.training.batch.rows == alone.training.batch.rows // 2


@pytest.mark.parametrize(("labelled_frames", "steps"), [(100, 400), (2500, 900), (10_000, 1500)])
def test_steps_grow_with_the_root_of_the_labelled_frames(labelled_frames, steps):
    assert plan([*bouts(9, labelled_frames), np.full(5000, -1)]).config.training.steps == steps


@pytest.mark.parametrize(("unlabelled", "rounds", "steps"), [(4, 0, 400), (5, 2, 200)])
def test_clips_self_train_when_most_have_no_label(unlabelled, rounds, steps):
    training = plan(clips(10) + [np.full(10, -1)] * unlabelled).config.training
    assert (training.self_training, training.steps) == (rounds, steps)


@pytest.mark.parametrize(("length", "patience"), [(3, 1), (15, 2.5), (100, 6)])
def test_patience_is_a_sixth_of_a_short_bout(length, patience):
    assert plan(bouts(length)).config.pipeline.patience == patience


@pytest.mark.parametrize(("classes", "balance", "stretches"), [(("a", "b"), 0, 0.7), (("a", "none"), 0.6, 0.5)])
def test_a_background_class_is_balanced(classes, balance, stretches):
    training = plan(bouts(9), classes=classes).config.training
    assert (training.objective.balance, training.batch.stretches) == (balance, stretches)


@pytest.mark.parametrize(
    ("options", "mirror", "turn", "aligned"),
    [
        ({"values": POINTS, "joints": SKELETON.joints}, 0.5, 0.6, False),
        ({"values": POINTS}, 0, 0.6, False),
        ({"values": POINTS[..., :2], "joints": SKELETON.joints}, 0.5, 0.1, False),
        ({"values": POINTS[..., :2], "joints": SKELETON.joints, "up": "none"}, 0.5, 3.14, True),
    ],
)
def test_a_body_is_mirrored_and_turned_as_its_names_and_view_allow(options, mirror, turn, aligned):
    config = plan(clips(40), **options).config
    augmentation, body = config.training.augmentation, config.model.types["body"]
    assert (augmentation.mirror, augmentation.turn, body.aligned, body.features) == (mirror, turn, aligned, "posture")
    assert config.pipeline.passes.mirror == bool(mirror)


def test_plain_features_are_only_stretched():
    augmentation = plan(clips(10)).config.training.augmentation
    assert (augmentation.mirror, augmentation.value_stretch) == (0, 0.1)


@pytest.mark.parametrize(("length", "stride"), [(20, 1), (100, 5), (200, 10)])
def test_slow_motion_gets_twenty_steps_to_a_bout(length, stride):
    slow = np.sin(np.arange(2000)[:, None] / [300, 400, 500])
    found = plan(bouts(length, 2000), slow).preprocessor
    assert (found.clock.stride, found.bout) == (stride, length)


def test_what_the_user_sets_overrides_only_that():
    config = plan(bouts(15), overrides={"training.steps": "7", "model.types.signals.likelihood": "gaussian"}).config
    assert (config.training.steps, config.model.types["signals"].likelihood) == (7, "gaussian")
    assert (config.pipeline.patience, config.training.batch.window) == (2.5, 64)
