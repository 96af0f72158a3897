import json
import shutil
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest

from svrnn_jax import load_model, save_model
from svrnn_jax.errors import UserError
from svrnn_jax.model.geometry import mirror_values
from svrnn_jax.model.noise import Noise
from svrnn_jax.model.scans import observe
from svrnn_jax.model.step import beliefs, initial_state, slots_of
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.pipelines.svrnn import SvrnnPredictor
from svrnn_jax.pipelines.tables import as_tables, write_tables
from svrnn_jax.pipelines.timelines import decode
from svrnn_jax.tasks.filtering import Passes, _filter_chunk
from svrnn_jax.tasks.recognise import Beliefs, clip_belief
from svrnn_jax.training.checkpoints import save_tree
from tests.scenes import KITCHEN, PEOPLE, assert_close, frames_of, imagine, random_model, random_recording


@pytest.fixture(scope="module")
def predictor():
    return SvrnnPredictor.of(random_model(KITCHEN), Pipeline())


@pytest.fixture(scope="module")
def recordings():
    sizes = [(37, 1, 3), (1, 2, 1), (16, 2, 2)]
    return [
        random_recording(KITCHEN.schema, frames, {"person": people, "object": objects}, frames)
        for frames, people, objects in sizes
    ]


def test_recordings_in_a_batch_equal_one_alone_with_its_labels_hidden(predictor, recordings):
    model, recording = predictor.model, recordings[0]
    frames = frames_of(KITCHEN.schema, replace(recording, labels={}))
    states, evidence = jax.jit(observe)(model, initial_state(KITCHEN, slots_of(frames)), frames, Noise())
    expected = jax.vmap(lambda logits: beliefs(KITCHEN, logits))(evidence.posterior_logits)
    assert_close(predictor.recognise(recordings)[0].current, expected)
    future = imagine(model, jax.tree.map(lambda leaf: leaf[-1], states), 3, None, Noise())[1].frame
    found = predictor.forecast(recordings, 3)[0]
    assert_close(found.values["person"], future.points["person"].reshape(3, 1, 9))
    assert found.frames.tolist() == [137, 138, 139]


def test_the_mirrored_pass_is_turned_back_before_it_is_averaged():
    model = random_model(PEOPLE)
    # With the flag's weights at zero the model cannot tell, so a mirrored scene must give the mirrored forecast.
    encoder, decoder = (model.params[role]["person"]["Dense_0"]["kernel"] for role in ("encoder", "decoder"))
    encoder[-1] = decoder[2 * PEOPLE.architecture.cell_layers[-1] + len(encoder) - 1] = 0
    recording, person = random_recording(PEOPLE.schema, 5, {"person": 2}), PEOPLE.schema.types[0]
    image = replace(recording, values={"person": np.asarray(mirror_values(person, recording.values["person"]))})
    one, other = SvrnnPredictor.of(model, Pipeline(passes=Passes(mirror=True))).forecast([recording, image], 3)
    assert_close(mirror_values(person, one.values["person"]), other.values["person"])


def test_sampled_and_smoothed_beliefs_are_causal():
    model, recording = random_model(PEOPLE), random_recording(PEOPLE.schema, 40, {"person": 2})
    sampled = SvrnnPredictor.of(model, Pipeline(smoothing=3, passes=Passes(samples=3)))
    whole, start = (sampled.recognise([one])[0] for one in (recording, recording[:21]))
    assert_close(jax.tree.map(lambda leaf: leaf[:21], whole), start, 0)
    quiet = SvrnnPredictor.of(model, Pipeline(smoothing=3)).recognise([recording])[0]
    assert np.abs(quiet.current["action"] - whole.current["action"]).max() > 1e-3


def test_a_saved_model_predicts_the_same(predictor, recordings, tmp_path):
    save_model(predictor, tmp_path / "model")
    assert_close(load_model(tmp_path).recognise(recordings), predictor.recognise(recordings), 0)
    with pytest.raises(UserError, match="already exists"):
        save_model(predictor, tmp_path / "model")


def test_a_newer_or_damaged_model_is_refused(predictor, tmp_path):
    with pytest.raises(UserError, match="has no model.json"):
        load_model(tmp_path)
    save_model(predictor, tmp_path / "model")
    path = tmp_path / "model" / "model.json"
    text = path.read_text()
    for damaged, message in [
        (json.dumps(json.loads(text) | {"format_version": 99}), "has format 99.*Upgrade"),
        (text[:200], "cannot be read"),
        (text.replace('"lstm"', '"mystery"'), 'no cell "mystery"'),
        (text.replace('"latent_size": 3', '"latent_size": 4'), "does not fit this model"),
    ]:
        path.write_text(damaged)
        with pytest.raises(UserError, match=message):
            load_model(tmp_path)


def test_a_changed_weight_is_noticed_and_an_edited_name_is_not_damage(predictor, tmp_path):
    save_model(predictor, tmp_path / "model")
    path = tmp_path / "model" / "model.json"
    path.write_text(path.read_text().replace('"q"', '"renamed"'))
    assert load_model(tmp_path).levels[-1].classes == ("p", "renamed")
    shutil.rmtree(tmp_path / "model/arrays")
    save_tree(tmp_path / "model/arrays", jax.tree.map(lambda leaf: 1.000001 * leaf, predictor.model.params))
    with pytest.raises(UserError, match="not those that were saved"):
        load_model(tmp_path)


def test_recordings_of_new_lengths_compile_nothing(predictor, recordings):
    predictor.recognise(recordings)
    before = _filter_chunk._cache_size()
    for frames in (5, 23, 70, 300):
        predictor.recognise([*recordings[:2], random_recording(KITCHEN.schema, frames, {"person": 2, "object": 2})])
    assert _filter_chunk._cache_size() == before


def test_a_clips_label_ignores_its_first_third():
    probabilities = np.array([[0.001, 0.999], [0.9, 0.1], [0.4, 0.6]])
    odds = np.sqrt([0.9 * 0.4, 0.1 * 0.6])
    assert_close(clip_belief(probabilities), odds / odds.sum())
    assert_close(clip_belief(probabilities, last_frames=2), np.array([0.65, 0.35]))


def test_tables_skip_absent_frames_and_keep_names_as_text(tmp_path):
    recording = replace(random_recording(PEOPLE.schema, 5, {"person": 1}), name="=1+1")
    recording.values["person"][3] = np.nan
    a, b = [0.8, 0.1, 0.1], [0.2, 0.6, 0.2]
    belief = Beliefs({"action": np.array([a, b, b, a, b])[:, None]}, {"action": np.array([b] * 5)[:, None]})
    write_tables(
        as_tables(list(decode(recording, belief, PEOPLE.schema.levels[0], Pipeline(patience=0), None))), tmp_path
    )
    assert (tmp_path / "segments.csv").read_text().splitlines() == [
        "recording,entity,level,start,end,label,probability",
        "'=1+1,,action,100,100,a,0.8",
        "'=1+1,,action,101,102,b,0.6",
        "'=1+1,,action,104,104,b,0.6",
    ]
    frames = pd.read_csv(tmp_path / "frames.csv")
    first = "recording,frame,entity,level,label,probability,next_label,next_probability,steady_label"
    assert ",".join(frames) == f"{first},probability_a,probability_b,probability_c"
    assert (frames.frame.tolist(), "".join(frames.label + frames.next_label)) == ([100, 101, 102, 104], "abbbbbbb")
