"""From a folder and a few labels to timelines, through the commands."""

import errno
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import svrnn_jax
from svrnn_jax.cli.main import main
from tests.pages import run_examples

SIZES = [f"--config.model.{name}=32" for name in ("encoder_layers", "mixing_layers", "cell_layers", "decoder_layers")]
TRAIN = ["train", "example/poses", "--labels", "example/labels.csv", "--fps", "15", "--workdir", "runs/example"]
FLAGS = ["--gaps", "none", *SIZES, "--config.training.steps=600", "--config.training.batch.rows=3"]
FLAGS += ["--config.model.synthesiser_width=0"]
NEW = "example/new/synthetic_7.csv"


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("own"))
        run_examples("guide.md", FLAGS)
        yield folder


def refusal(capsys, *words):
    with pytest.raises(SystemExit, match="2"):
        main(list(map(str, words)))
    [line] = capsys.readouterr().err.splitlines()
    return line


def test_it_learns_even_what_a_mirror_would_swap(folder):
    metrics = json.loads((folder / "runs/example/metrics.json").read_text())
    assert json.loads((folder / "runs/example/config.json").read_text())["training"]["augmentation"]["mirror"]
    assert min(metrics["mean"][f"recall_{name}"] for name in ("swipe left", "swipe right", "bow", "kick")) > 0.6
    assert {"macro_f1", "segment_f1", "false_alarms_per_minute"} <= metrics["baselines"]["logistic_regression"].keys()
    assert pd.read_csv(folder / "runs/example/fold_1/clips.csv").recording.nunique() == 1
    assert svrnn_jax.load_model("runs/example").calibration["action"].frames != 1


def test_the_same_command_again_changes_nothing(folder):
    before = (folder / "runs/example/frames.csv").read_bytes()
    main([*TRAIN, *FLAGS])
    assert (folder / "runs/example/frames.csv").read_bytes() == before


def test_the_tables_agree_with_each_other(folder):
    main(["predict", "runs/example", "example/new", "--fps", "15", "--out", "timelines"])
    frames, segments, summary = (pd.read_csv(f"timelines/{name}.csv") for name in ("frames", "segments", "summary"))
    np.testing.assert_array_equal(frames.frame, pd.read_csv(NEW).frame)
    np.testing.assert_allclose(frames.filter(like="probability_").sum(axis=1), 1, atol=1e-4)
    for row in summary.itertuples():
        own = segments[segments.label == row.label]
        assert (row.bouts, row.frames) == (len(own), (own.end - own.start + 1).sum())
        assert (row.seconds, row.latency_seconds) == pytest.approx(
            (row.frames / 15, own.start.min() / 15), abs=1e-4, nan_ok=True
        )
    assert "synthetic_7" in (folder / "timelines/report.html").read_text()


def test_later_frames_units_and_column_order_change_no_belief():
    table = pd.read_csv(NEW)
    other = (1000 * table).assign(frame=table.frame).iloc[:200, ::-1]
    expected, found = (svrnn_jax.predict("runs/example", one).tables.frames.probability for one in (table, other))
    np.testing.assert_allclose(found, expected[:200], atol=1e-3)


def test_data_beyond_memory_gives_the_same_tables(monkeypatch):
    expected = svrnn_jax.predict("runs/example", "example/poses").tables.frames
    monkeypatch.setattr("svrnn_jax.data.memmap.IN_MEMORY", 0)
    assert not any(one.values["body"].flags.writeable for one in svrnn_jax.read("example/poses"))
    pd.testing.assert_frame_equal(svrnn_jax.predict("runs/example", "example/poses").tables.frames, expected)


def test_a_full_disk_leaves_all_the_earlier_results(folder, capsys, monkeypatch):
    def full(path, *text, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    main(["predict", "runs/example", NEW, "--out", "full"])
    before = {path: path.read_bytes() for path in (folder / "full").iterdir()}
    monkeypatch.setattr("pathlib.Path.write_text", full)
    assert "No space left" in refusal(capsys, "predict", "runs/example", "example/poses", "--out", "full")
    assert {path: path.read_bytes() for path in (folder / "full").iterdir()} == before


def test_scores_on_training_files_are_called_flattering(capsys):
    main(["evaluate", "runs/example", "example/poses", "--labels", "example/labels.csv", "--out", "scores"])
    assert "so these scores flatter it" in capsys.readouterr().out


def test_names_stay_text_in_pages_and_tables(folder):
    svrnn_jax.predict("runs/example", {"=1+1<script>": pd.read_csv(NEW)}, out="named")
    assert "<script>" not in (folder / "named/report.html").read_text()
    assert pd.read_csv("named/clips.csv").recording[0] == "'=1+1<script>"


def test_a_table_that_somebody_edited_is_never_replaced(folder, capsys):
    main(["predict", "runs/example", NEW, "--out", "edited"])
    (folder / "edited/segments.csv").write_text("mine")
    assert "would be replaced" in refusal(capsys, "predict", "runs/example", NEW, "--out", "edited")
    assert (folder / "edited/segments.csv").read_text() == "mine"


def test_mistakes_get_one_line(folder, capsys):
    assert "Pass --gaps" in refusal(capsys, *TRAIN)
    assert "different run" in refusal(capsys, *TRAIN, "--gaps", "unlabelled")
    shutil.copytree("example/new", "classes/only")
    assert "only one class" in refusal(capsys, "train", "classes", "--labels", "folders")


def test_inspect_shows_what_was_read(folder, capsys):
    main(["inspect", "example/poses", "--labels", "example/labels.csv", "--out", "look"])
    text = capsys.readouterr().out
    assert all(part in text for part in ("synthetic_6", "left_elbow/right_elbow", "labels.csv", "swipe left"))
    assert "<animate" in (folder / "look/report.html").read_text()


def test_suggestions_are_unlabelled_stretches_whose_gaps_stay_unlabelled(folder, capsys):
    command = [
        "suggest",
        "runs/example",
        "example/poses",
        "--labels",
        "example/labels.csv",
        "--count",
        "6",
        "--out",
        "next.csv",
    ]
    main(command)
    table = pd.read_csv("next.csv").sort_values(["recording", "start"])
    assert len(table) == 6 and set(table.recording) <= {"synthetic_5", "synthetic_6"} and table.label.isna().all()
    assert all((rows.start[1:].to_numpy() > rows.end[:-1]).all() for _, rows in table.groupby("recording"))
    table.assign(label=table.model_guess).to_csv("next.csv", index=False)
    assert "may hold your labels" in refusal(capsys, *command)
    both = svrnn_jax.inspect("example/poses", [folder / "example/labels.csv", folder / "next.csv"], gaps="none").table
    assert (both.labelled * both.frames)[4:].sum() == pytest.approx((table.end - table.start + 1).sum())


@pytest.mark.slow
def test_the_examples_of_live_use_run(folder):
    pytest.importorskip("jax2onnx")
    (folder / "next.csv").unlink(missing_ok=True)
    run_examples("live.md", [*FLAGS, "--folds", "0"])
    assert (folder / "runs/second/model").is_dir() and (folder / "futures/synthetic_7.sample_3.csv").is_file()
