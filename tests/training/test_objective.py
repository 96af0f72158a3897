from dataclasses import replace

import jax
import numpy as np
import pytest

from svrnn_jax.model.features import target_unit
from svrnn_jax.training.augmentation import Augmentation, augment
from svrnn_jax.training.objective import Objective, batch_loss
from tests.scenes import KITCHEN, PEOPLE, assert_close, at, frames_of, random_model, random_recording

SCHEMA = PEOPLE.schema


def terms(model, settings, frames):
    return jax.jit(batch_loss, static_argnums=1)(model, settings, jax.random.key(0), at(frames, None))[1]


def augmented(schema, settings, frames):
    return jax.device_get(jax.jit(augment, static_argnums=(0, 1))(schema, settings, jax.random.key(0), frames))


def test_the_rollout_of_a_model_that_stands_still_is_the_distance_moved_within_the_clip():
    model = random_model(PEOPLE)
    model = replace(model, params=model.params | {"decoder": jax.tree.map(np.zeros_like, model.params["decoder"])})
    frames = frames_of(SCHEMA, random_recording(SCHEMA, 7, {"person": 2}))
    frames.first[5] = True
    found = terms(model, Objective(rollouts=1, rollout_context=4, rollout_frames=3), frames)
    moved = np.linalg.norm(np.diff(frames.values["person"][3:5], axis=0).reshape(-1, 3), axis=-1).mean()
    assert found.rollout == pytest.approx(moved / target_unit(PEOPLE, model.scales, SCHEMA.types[0])[0, 0], rel=1e-4)


@pytest.mark.parametrize("feed_rate", [0.0, 1.0])
def test_labels_reach_the_decoder_only_when_fed_and_alpha_is_the_number_of_features(feed_rate):
    model, settings = random_model(PEOPLE), Objective(feed_rate=feed_rate, rollouts=0, bound_weight=1.0)
    frames = frames_of(SCHEMA, random_recording(SCHEMA, 7, {"person": 2}))
    first, second = (terms(model, settings, frames._replace(labels={"action": np.full((7, 1), y)})) for y in (0, 1))
    assert first.supervised != second.supervised
    assert (first.reconstruction != second.reconstruction) == bool(feed_rate)
    assert first.loss == pytest.approx(
        (first.reconstruction + first.latent_kl + first.label_bound) / 18 + first.supervised
    )


def test_augmentation_is_constant_within_a_piece_and_differs_between_pieces():
    frames = frames_of(SCHEMA, random_recording(SCHEMA, 8, {"person": 2}))
    frames.values["person"][:] = frames.values["person"][0]
    frames.first[3] = True
    values = augmented(SCHEMA, Augmentation(), frames).values["person"]
    assert_close(values, values[np.array([0, 0, 0, 3, 3, 3, 3, 3])], 0)
    assert np.abs(values[0] - values[3]).max() > 0.05


def test_plain_features_are_shifted_and_scaled_only_on_request():
    frames = frames_of(KITCHEN.schema, random_recording(KITCHEN.schema, 8, {"person": 1, "object": 300}))
    frames.values["object"][:] = np.arange(8)[:, None, None]
    plain, changed = (
        augmented(KITCHEN.schema, settings, frames).values["object"]
        for settings in (Augmentation(), Augmentation(value_offset=0.5, value_stretch=0.25))
    )
    assert_close(plain, frames.values["object"], 0)
    assert changed[0].std() == pytest.approx(0.5, abs=0.03)
    assert np.abs(np.diff(changed, axis=0) - 1).max() == pytest.approx(0.25, abs=0.01)


def test_balance_makes_a_common_class_cheaper_to_miss():
    model, frames = random_model(PEOPLE), frames_of(SCHEMA, random_recording(SCHEMA, 7, {"person": 2}))
    heads = {role: jax.tree.map(np.zeros_like, model.params[role]) for role in ("posterior_label", "prior_label")}
    frames.labels["action"][:] = 0
    found = terms(
        replace(model, params=model.params | heads), Objective(balance=1, label_smoothing=0, rollouts=0), frames
    )
    # The posterior is handed the counts 7, 0 and 0, each raised by one. The prior stays uniform.
    assert found.supervised == pytest.approx(-np.log(8 / 10) + np.log(3), rel=1e-5)


def test_hiding_spares_only_the_root():
    frames = frames_of(SCHEMA, random_recording(SCHEMA, 8, {"person": 2}))
    seen = augmented(SCHEMA, Augmentation(hide=1.0), frames).seen["person"]
    assert (seen == (np.arange(9) < 3)).all()
