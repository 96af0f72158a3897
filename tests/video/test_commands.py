"""The commands and the configs on synthetic video."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import svrnn_jax
from experiments.example_clips import clip, draw, write_movie
from experiments.example_files import routine
from experiments.plain_tables import write_table
from svrnn_jax.cli.main import main
from svrnn_jax.data.datasets import Data, load_dataset
from svrnn_jax.data.datasets.kinect import SKELETON
from svrnn_jax.errors import UserError
from tests.pages import run_examples
from tests.video.test_readers import write_images, write_xml

SMALL = {"layers.first": 24, "layers.second": 8, "layers.samples": 1500, "layers.most_steps": 20, "words": 60}
SMALL |= {"blocks.most": 25, "blocks.inner": (4, 8, 8), "blocks.outer": (6, 12, 12), "blocks.stride": (2, 4, 4)}
SMALL |= {"grids": ((1, 1, 1), (2, 2, 2))}
TINY_SVRNN = {"training.steps": 60, "training.width": 16, "training.folds": 2}


def flags(settings, prefix=""):
    return [f"--config.{prefix}{name}={value}" for name, value in settings.items()]


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    """Three modalities in `pioneer/`, in that data set's layout, and a model of the colour clips."""
    folder, rng = tmp_path_factory.mktemp("video"), np.random.default_rng(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in (f"{action}/{take}" for action in ("bow", "kick") for take in range(6)):
            grey, depth = draw(points := clip(name[:-2], rng), rng)
            write_movie(folder / f"pioneer/rgb/{name}.mp4", grey)
            write_images(folder / f"pioneer/depth/{name}", depth)
            write_table(folder / f"pioneer/skeleton/{name}.csv", SKELETON.joints, np.arange(len(grey)), points[:, None])
        main(["train", "pioneer/rgb", "--labels", "folders", "--workdir", "runs/clips", *flags(SMALL)])
        yield folder


def test_clips_are_learned_scored_and_shown(folder):
    assert json.loads((folder / "runs/clips/metrics.json").read_text())["mean"]["accuracy"] == 1
    page = (folder / "runs/clips/report.html").read_text()
    assert all(part in page for part in ("Learned filters", "Kernel weights", "Confusion matrix"))
    main(["inspect", "pioneer", "--labels", "folders", "--out", "look"])
    assert all(part in (folder / "look/report.html").read_text() for part in ("image/webp", "<animate", "160 × 120"))


def test_the_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples("video.md", [*flags(SMALL), "--folds", "0"])
    assert set(pd.read_csv("timelines/clips.csv").label) == {"kick"}


def test_another_size_and_rate_give_the_same_labels_and_later_frames_change_none(folder):
    rng = np.random.default_rng(1)
    grey = draw(clip("kick", rng), rng)[0]
    large = svrnn_jax.from_video("large", rgb=grey.repeat(2, axis=0).repeat(2, axis=1).repeat(2, axis=2), fps=30)
    tables = svrnn_jax.predict("runs/clips", {"whole": grey, "early": grey[:15], "large": large}).tables
    beliefs = {name: rows.probability_kick.to_numpy() for name, rows in tables.frames.groupby("recording")}
    np.testing.assert_allclose(beliefs["early"], beliefs["whole"][:15], atol=1e-5)
    np.testing.assert_allclose(beliefs["large"][::2], beliefs["whole"], atol=1e-5)
    assert tables.clips.label[0] == "kick"


@pytest.mark.parametrize(
    ("frames", "message"),
    [(lambda grey: grey[:3], "Too short.*bad"), (lambda grey: grey[[0] * 20], "Nothing moves in.*bad")],
)
def test_a_useless_clip_is_named_before_any_work(frames, message, tmp_path):
    rng = np.random.default_rng(1)
    grey = draw(clip("kick", rng), rng)[0]
    with pytest.raises(UserError, match=message):
        svrnn_jax.train({"good": grey, "bad": frames(grey)}, ["a", "b"], workdir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_model_names_the_modality_that_it_lacks():
    with pytest.raises(UserError, match="gives depth, and the model takes rgb"):
        svrnn_jax.predict("runs/clips", "pioneer/depth")


@pytest.mark.slow
def test_a_skeleton_is_one_more_kernel():
    videos = [replace(one, footage={"depth": one.footage["depth"]}) for one in svrnn_jax.read("pioneer")]
    trained = svrnn_jax.train(videos, "folders", workdir="fused", folds=0, settings=SMALL | TINY_SVRNN)
    assert trained.model.kernel_names[-1] == "skeleton" and len(trained.model.svrnns) == 2
    metrics = svrnn_jax.evaluate("fused", "pioneer", "folders").metrics
    assert metrics["mean"]["accuracy"] == 1 and list(metrics["baselines"]) == ["depth", "skeleton"]


@pytest.mark.slow
def test_untrimmed_video_is_labelled_frame_by_frame():
    rng, videos, rows = np.random.default_rng(0), {}, []
    for name in "abc":
        points, spans = routine(["bow", "kick", "kick", "bow"][:: rng.choice([1, -1])], rng)
        videos[name], rows = draw(points, rng)[0], rows + [(name, *span) for span in spans]
    labels, test = pd.DataFrame(rows, columns=["recording", "start", "end", "label"]), {"c": videos.pop("c")}
    settings = SMALL | TINY_SVRNN | {"components": 8, "training.steps": 150}
    svrnn_jax.train(videos, labels[:8], workdir="online", gaps="none", folds=0, settings=settings)
    found = svrnn_jax.evaluate("online", test, labels[8:])
    assert found.metrics["mean"]["macro_f1"] > 0.6
    early = svrnn_jax.predict("online", test["c"][:61]).tables.frames
    np.testing.assert_allclose(early.probability, found.tables.frames.probability[:61], atol=1e-4)


def test_pioneer_runs_and_never_learns_from_its_test_clips(folder):
    command = [
        "train",
        "--config",
        "pioneer",
        "--data_dir",
        ".",
        "--config.evaluation.folds=1",
        *flags(SMALL, "video."),
    ]
    main([*command, "--workdir", "first"])
    assert {"accuracy_rgb", "accuracy_depth"} < json.loads((folder / "first/metrics.json").read_text())["mean"].keys()
    tested = pd.read_csv("first/fold_1/clips.csv").recording
    assert len(tested) == 8
    for name in tested:
        write_movie(path := folder / f"pioneer/rgb/{name}.mp4", 255 - frames_of(path))
    main([*command, "--workdir", "second"])
    first, second = (svrnn_jax.load_model(f"{name}/fold_1") for name in ("first", "second"))
    np.testing.assert_array_equal(first.codebooks["rgb"].centres, second.codebooks["rgb"].centres)
    np.testing.assert_array_equal(*(one.machines["together"]["action"].weights for one in (first, second)))


def frames_of(path):
    [video] = svrnn_jax.read(path)
    return np.rint(255 * video.footage["rgb"][np.arange(len(video))]).astype(np.uint8)


def test_utkinects_layout_is_cut_into_clips(tmp_path):
    rng = np.random.default_rng(0)
    grey, depth = (frames[:12] for frames in draw(clip("kick", rng), rng))
    write_images(tmp_path / "utkinect/RGB/s01_e01", grey, "colorImg{}.jpg")
    write_xml(tmp_path / "utkinect/depth/s01_e01", depth, range(1, 13))
    (tmp_path / "utkinect/actionLabel.txt").write_text("s01_e01\nwalk: 1 5\ncarry: NaN NaN\npush: 6 12\n")
    dataset = load_dataset(Data("utkinect_rgbd"), tmp_path)
    assert [(len(one), one.labels["action"][0, 0]) for one in dataset.recordings] == [(5, 0), (7, 6)]
    assert dataset.test_folds == [{"s01_e01/1"}, {"s01_e01/6"}]
    np.testing.assert_allclose(
        dataset.recordings[1].footage["depth"][np.arange(7)], 3 * np.log(depth[5:] / 4000), atol=1e-3
    )


def test_weizmann_leaves_one_person_out(real_data_dir):
    dataset = load_dataset(Data("weizmann"), real_data_dir("weizmann"))
    assert [len({name.split("/")[1].split("_")[0] for name in fold}) for fold in dataset.test_folds] == [1] * 9
    assert (len(dataset.recordings), dataset.caveats) == (90, ())
