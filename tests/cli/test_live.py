"""The stream, generation and ONNX on an untrained model with everything that a user's own can have."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from msgspec import structs

import svrnn_jax
from svrnn_jax.cli.main import main
from svrnn_jax.data.recording import Dataset, Level
from svrnn_jax.errors import UserError
from svrnn_jax.model.spec import Spec, TypeSpec
from svrnn_jax.pipelines.calibration import Calibration
from svrnn_jax.pipelines.skeleton import Pipeline
from svrnn_jax.pipelines.svrnn import SvrnnPredictor
from svrnn_jax.preprocess.fitting import fit_preprocessor
from svrnn_jax.preprocess.resampling import Clock
from svrnn_jax.tasks.filtering import Passes
from tests.scenes import SMALL, random_model


def two_mice(frames=90):
    """Seen from above, far from the origin, with missing joints and a time in which one or both are unseen."""
    rng = np.random.default_rng(0)
    turns = np.exp(1j * rng.normal(0, 0.3, (frames, 2, 1)).cumsum(axis=0))
    points = (
        turns * [20, 5 + 8j, 5 - 8j, -20]
        + (3 * turns).cumsum(axis=0)
        + 1e6 * (1 + 1j)
        + rng.normal(size=(frames, 2, 4))
    )
    values = np.stack([points.real, points.imag], axis=-1)
    values[rng.random(points.shape) < 0.1] = values[20:40, 1] = values[30:34] = np.nan
    columns = [f"{joint}_{axis}" for joint in ("nose", "left_ear", "right_ear", "tail") for axis in "xy"]
    table = pd.DataFrame(values.reshape(2 * frames, -1), columns=columns)
    return table.assign(
        frame=np.arange(frames).repeat(2), time=np.arange(frames).repeat(2) / 30, entity=["a", "b"] * frames
    )


TABLE = two_mice()


@pytest.fixture(scope="module")
def model():
    levels = [Level("scene", ("x", "y", "z")), Level("own", ("p", "q"), "body")]
    preprocessor, schema = fit_preprocessor(Dataset.of(svrnn_jax.read(TABLE, up="none"), levels))
    types = {"body": TypeSpec(("body",), likelihood="laplace", features="posture", aligned=True)}
    weights = random_model(Spec(schema, structs.replace(SMALL, types=types, synthesiser_width=4)))
    pipeline = Pipeline(passes=Passes(mirror=True), patience=0.05, revised_forecast=True)
    predictor = SvrnnPredictor.of(weights, pipeline, structs.replace(preprocessor, clock=Clock(30, stride=3)))
    return replace(predictor, calibration={"own": Calibration(0.5)})


@pytest.fixture(scope="module")
def stream(model):
    return svrnn_jax.Stream(model, forecast=5)


def lines(table, start=0.0):
    return [
        {"time": start + time, "entities": rows.set_index("entity").drop(columns=["frame", "time"]).to_dict("index")}
        for time, rows in table.groupby("time")
    ]


def test_the_stream_agrees_with_predict_through_dropped_frames_and_a_long_gap(model, stream):
    table = TABLE[~TABLE.frame.isin([7, 50, 51, 52, 53])].assign(time=lambda rows: rows.time + 9 * (rows.frame >= 70))
    expected = svrnn_jax.predict(model, table).tables.frames.set_index(["frame", "level", "entity"])
    answers, count = dict(zip(table.frame.unique(), map(stream, lines(table)), strict=True)), 0
    for frame, answer in answers.items():
        for belief in answer["beliefs"]:
            row, count = expected.loc[frame, belief["level"], belief["entity"]], count + 1
            assert all(belief[name] == row[name] for name in ("label", "steady_label", "next_label"))
            assert all(abs(row[f"probability_{name}"] - own) < 1e-3 for name, own in belief["probabilities"].items())
    assert count == len(expected) - 4 and expected.steady_label.nunique() > 2
    assert [frame for frame, answer in answers.items() if "note" in answer] == [30, 31, 32, 33]
    assert [frame for frame, answer in answers.items() if frame and "reset" in answer] == [70]


def test_recognise_takes_raw_recordings_and_agrees_with_predict(model):
    in_other_unit = TABLE.assign(**(1000 * TABLE.filter(regex="_[xy]")))
    [beliefs] = model.recognise(svrnn_jax.read(in_other_unit))
    frames = svrnn_jax.predict(model, TABLE).tables.frames.query("level == 'own' and entity == 'b'")
    np.testing.assert_allclose(beliefs.current["own"][frames.frame, 1, 0], frames.probability_p, atol=1e-3)
    assert frames.probability_p.std() > 0.01


@pytest.mark.parametrize(("ahead", "steps"), [(6, 2), (7, 3)])
def test_ahead_counts_frames_and_rounds_up_to_the_models_steps(model, ahead, steps):
    frames = svrnn_jax.predict(model, TABLE, ahead=ahead).tables.frames.query("level == 'scene'")
    [outlook] = model.anticipate(svrnn_jax.read(TABLE), steps, futures=8)
    seen = frames[frames.frame < 30]
    expected = outlook["scene"][seen.frame, 0].max(axis=-1)
    np.testing.assert_allclose(seen.next_probability, expected[:, -1], atol=1e-5)
    assert np.abs(expected[:, -1] - expected[:, -2]).max() > 1e-3


def test_a_column_with_no_name_is_ignored(stream):
    [line] = lines(TABLE[:2], 500)
    assert len(stream({"": 7, "time": 500} | line["entities"]["a"])["beliefs"]) == 2


def test_a_bad_frame_changes_nothing_and_a_jump_is_a_surprise(stream):
    clean = [stream(line) for line in lines(TABLE[:30], 100)]
    for line, expected in zip(lines(TABLE[:30], 200), clean, strict=True):
        assert stream(line)["beliefs"] == expected["beliefs"]
        crowd = line | {"entities": dict.fromkeys("abc", line["entities"]["a"])}
        for bad in (
            [1],
            line | {"time": line["time"] - 1},
            {"time": 1, "nose_x": "far", "nose_y": 1},
            {"a_x": 1, "a_y": 1},
            crowd,
        ):
            with pytest.raises(UserError):
                stream(bad)
    jumped = TABLE[30:38].assign(nose_x=TABLE.nose_x + 500)
    assert [stream(line) for line in lines(jumped, 200)][-1]["surprise"] > clean[-1]["surprise"] + 0.1


def test_the_streams_forecast_is_that_of_generate(model, stream):
    forecast = [stream(line) for line in lines(TABLE[:28], 300)][-1]["forecast"]
    expected = svrnn_jax.generate(model, TABLE, observe=14, frames=5, samples=0).futures["0.mean"]
    found = pd.DataFrame([values for frame in forecast for values in frame["entities"].values()])
    np.testing.assert_allclose(found, expected[found.columns], rtol=0, atol=0.05)


def test_the_command_answers_each_line_and_carries_on(model, tmp_path, monkeypatch, capsysbinary):
    svrnn_jax.save_model(model, tmp_path / "model")
    first, second = (json.dumps(line) for line in lines(TABLE[:4]))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"{first}\n{{oops\n\n{second}\n".encode())))
    main(["stream", str(tmp_path)])
    found = [json.loads(line) for line in capsysbinary.readouterr().out.splitlines()]
    assert [len(one.get("beliefs", ())) for one in found] == [3, 0, 3] and "Line 2 is not JSON" in found[1]["error"]


def test_futures_are_in_the_inputs_units_and_a_given_partner_stays(model, tmp_path):
    columns = list(TABLE.filter(regex="_[xy]"))
    scaled = TABLE.assign(**(1000 * TABLE[columns])).rename(columns={"left_ear_x": "LEar_x", "left_ear_y": "LEar_y"})
    options = {"observe": 14, "frames": 5, "samples": 2, "given": "a"}
    plain = svrnn_jax.generate(model, {"take": TABLE}, **options).futures
    svrnn_jax.generate(model, {"take": scaled}, out=tmp_path, **options)
    found = {one.name: one for one in svrnn_jax.read(tmp_path)}
    assert list(found) == list(plain) == ["take.mean", "take.sample_1", "take.sample_2"]
    for name, one in found.items():
        assert one.joints[1] == "LEar" and one.frames.tolist() == [14, 15, 16, 17, 18]
        np.testing.assert_allclose(one.points.reshape(10, -1) / 1000, plain[name][columns], rtol=0, atol=0.05)
        np.testing.assert_allclose(plain[name][columns][::2], TABLE[columns][28:38:2], rtol=0, atol=1e-6)
    assert not plain["take.sample_1"].equals(plain["take.sample_2"])
    assert "<animate" in (tmp_path / "report.html").read_text()


def test_onnx_gives_what_step_does_over_a_whole_recording(model, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    svrnn_jax.export(model, tmp_path / "step.onnx")
    session, live = onnxruntime.InferenceSession(tmp_path / "step.onnx"), svrnn_jax.streaming(model)
    state, exported = live.init(), np.zeros(live.init().shape, np.float32)
    for frame in (TABLE[list(live.columns)].to_numpy() - 1e6).astype(np.float32).reshape(-1, 2, 8):
        state, (beliefs, surprise) = live.step(state, frame)
        exported, *found = session.run(None, {"state": exported, "frame": frame})
        for own, expected in zip(found, [surprise, *beliefs["scene"], *beliefs["own"]], strict=True):
            np.testing.assert_allclose(own, expected, rtol=1e-3, atol=1e-3)
