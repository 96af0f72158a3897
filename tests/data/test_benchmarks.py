"""The readers of UTKinect, CAD-120 and motion capture."""

import shutil
import tarfile

import numpy as np
import pytest

from svrnn_jax.data.datasets import Data, load_dataset
from svrnn_jax.data.segments import Segment
from svrnn_jax.errors import UserError
from tests.layouts import write_cad120, write_cmu, write_h36m, write_utkinect
from tests.scenes import CLOSED_PORT, serving

FEATURES = "cad120/features_cad120_ground_truth_segmentation/features_binary_svm_format"
WRITERS = {"utkinect": write_utkinect, "cad120": write_cad120, "cmu_mocap": write_cmu, "h36m": write_h36m}


def load(name, folder, url=CLOSED_PORT, **options):
    return load_dataset(Data(name, url=url, **options), folder)


def assert_same(actual, expected):
    np.testing.assert_equal(
        [vars(recording) for recording in actual.recordings], [vars(recording) for recording in expected.recordings]
    )


def test_utkinect_has_gaps_one_row_a_frame_and_trains_on_odd_subjects_first(tmp_path):
    dataset = load("utkinect", write_utkinect(tmp_path))
    recording = dataset.recordings[0]
    assert dataset.test_folds == [{"s02_e01", "s04_e01"}, {"s01_e01", "s03_e01"}]
    assert recording.frames.tolist() == list(range(100, 220, 2))
    assert dataset.segments["s01_e01"] == [Segment(0, 5, 15), Segment(1, 25, 35), Segment(2, 45, 55)]
    assert recording.labels["action"][:17, 0].tolist() == [-1] * 5 + [0] * 10 + [-1] * 2
    other = load("utkinect", tmp_path, background=True, centred=True)
    assert other.schema.levels[0].classes[other.recordings[0].labels["action"][0, 0]] == "none"
    joints = recording.values["person"].reshape(60, 20, 3)
    np.testing.assert_allclose(other.recordings[0].values["person"].reshape(60, 20, 3), joints - joints[:, :1])


def test_utkinects_labels_may_be_retyped(tmp_path):
    clean, path = load("utkinect", write_utkinect(tmp_path)), tmp_path / "utkinect/actionLabel.txt"
    path.write_bytes(("\ufeff" + path.read_text().upper().replace(": ", ":\t").replace("\n", "\r\n\r\n")).encode())
    assert_same(load("utkinect", tmp_path), clean)


def test_cad120_matches_objects_by_id_and_gives_a_change_to_the_later_segment(tmp_path):
    dataset = load("cad120", write_cad120(tmp_path))
    video = next(recording for recording in dataset.recordings if recording.name == "0303")
    person, second = video.values["person"][:, 0], video.values["object"][:, 1]
    assert (len(video), video.subjects, dataset.test_folds[1]) == (5, ("subject_3",), {"0301", "0303"})
    assert video.labels["affordance"][2].tolist() == [3, 4, 5]
    assert np.isnan(person[0, 630:790]).all()
    assert {int(at) + 1: person[2, at] for at in np.flatnonzero(person[2])} == {3: 1, 630 + 3: 1, 790 + 1: 3}
    assert (np.flatnonzero(second[2]) + 1).tolist() == [2, 180 + 3, 220 + 21, 220 + 23, 420 + 12, 420 + 32, 620 + 1]
    flat = load("cad120", tmp_path, hierarchy=False)
    assert [level.name for level in flat.schema.levels] == ["subactivity", "affordance"]


def test_mocap_keeps_even_rows_and_the_columns_that_move(tmp_path):
    dataset = load("h36m", write_h36m(tmp_path))
    rows = np.loadtxt(tmp_path / "h36m/h3.6m/dataset/S5/walkingdog_2.txt", delimiter=",")
    recording = next(recording for recording in dataset.recordings if recording.name == "S5/walkingdog_2")
    assert dataset.schema.types[0].size == 12
    assert dataset.schema.levels[0].classes[recording.labels["action"][0, 0]] == "walkingdog"
    assert {name[:3] for name in dataset.test_folds[0]} == {"S5/"}
    np.testing.assert_allclose(dataset.rig.rows(recording.values["person"][:, 0]), rows[::2], atol=1e-6)
    first = load("cmu_mocap", write_cmu(tmp_path)).recordings[0].values["person"]
    assert np.isnan(first).any(axis=(1, 2)).tolist() == [True] + [False] * 84


@pytest.mark.parametrize(
    ("name", "file", "old", "new", "message"),
    [
        ("utkinect", "utkinect/actionLabel.txt", "walk", "run", "line 2: expected a recording"),
        ("utkinect", "utkinect/actionLabel.txt", "110 128", "128 110", "line 2: 128 110 is not a first and a last"),
        ("utkinect", "utkinect/actionLabel.txt", "110 128", "900 910", "line 2: s01_e01 has no frame from 900"),
        ("utkinect", "utkinect/actionLabel.txt", "s04", "s09", "has no labels for s04_e01"),
        ("utkinect", "utkinect/joints/joints_s01_e01.txt", "\n102 ", "\n90 ", "line 3: frame numbers must be"),
        ("cad120", f"{FEATURES}/0103_2.txt", " 180:0", "", "line 2: expected 2 labels and ids, then 180"),
        ("cad120", f"{FEATURES}/0103_2.txt", "\n5 3 ", "\n13 3 ", "line 2: expected 2 labels"),
        ("cad120", f"{FEATURES}/0103_2.txt", "3 6 3", "9 6 3", "line 1: the header must start"),
        ("cad120", "cad120/Subject1_annotations/arranging_objects/activityLabel.txt", "0101", "77", "has no features"),
        ("cmu_mocap", "cmu_mocap/test/running/running_1.txt", "0.1,", "0,1,", "line 1: expected 117 numbers"),
        ("cmu_mocap", "cmu_mocap/skeleton.json", "-1, ", "", "it needs 38 parents"),
    ],
)
def test_a_damaged_file_gets_one_line_with_its_place(name, file, old, new, message, tmp_path):
    path = WRITERS[name](tmp_path) / file
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(UserError, match=message) as caught:
        load(name, tmp_path)
    assert str(caught.value).startswith(str(path))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "file", "message"),
    [
        ("cad120", f"{FEATURES}/0103_3.txt", "0103_3.txt is missing"),
        ("cad120", f"{FEATURES}/0103_1_2.txt", "0103_1_2.txt is missing"),
        ("cmu_mocap", "cmu_mocap/test/running/running_1.txt", 'no test file of "running"'),
    ],
)
def test_a_missing_file_is_named(name, file, message, tmp_path):
    (WRITERS[name](tmp_path) / file).unlink()
    with pytest.raises(UserError, match=message):
        load(name, tmp_path)


def test_the_published_archives_are_downloaded_and_give_the_same(tmp_path, monkeypatch):
    monkeypatch.setenv("SVRNN_CACHE_DIR", str(tmp_path / "cache"))
    data, site = write_cmu(write_cad120(write_utkinect(tmp_path / "data"))), tmp_path / "site"
    shutil.make_archive(site / "joints", "zip", data / "utkinect", "joints")
    shutil.copy(data / "utkinect/actionLabel.txt", site)
    shutil.make_archive(site / "master", "zip", data, "cmu_mocap")
    for folder in (data / "cad120").glob("Subject*"):
        shutil.make_archive(site / folder.name, "gztar", folder.parent, folder.name)
    features = data / FEATURES
    with tarfile.open(site / "features.tar", "w") as outer:
        outer.add(
            shutil.make_archive(tmp_path / "inner", "gztar", features.parent, features.name), f"{features.name}.tar.gz"
        )
    with serving(site) as url:
        for name in ("utkinect", "cad120", "cmu_mocap"):
            assert_same(load(name, None, url), load(name, data))
        with pytest.raises(UserError, match=f"Human3.6M cannot be downloaded. Put your own copy.*{data}/h36m"):
            load("h36m", data, url)


def test_the_real_data_has_its_published_sizes(real_data_dir):
    utkinect, cad120 = load("utkinect", real_data_dir("utkinect")), load("cad120", real_data_dir("cad120"))
    assert sum(map(len, utkinect.segments.values())) == 199
    assert sum(map(len, utkinect.recordings)) == 15860 - 542
    assert (len(cad120.recordings), sum(map(len, cad120.recordings))) == (124, 1186)
    assert sum(recording.labels["affordance"].size for recording in cad120.recordings) == 2729
