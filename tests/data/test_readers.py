"""One small motion in every format, and the files of other tools where they are at hand."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest

from svrnn_jax import from_array, read
from svrnn_jax.data import names
from svrnn_jax.data.io.poses.assemble import from_grid
from svrnn_jax.data.io.poses.folders import READERS
from svrnn_jax.data.io.poses.mediapipe import POSE
from svrnn_jax.errors import UserError

JOINTS = ("nose", "left_ear", "right_ear")
COLUMNS = [f"{joint}_{axis}" for joint in JOINTS for axis in "xy"]
POINTS = (np.random.default_rng(0).uniform(100, 120, (6, 2, 3, 2)) + [[[0]], [[200]]]).round(2)
CLEAN = pd.DataFrame(POINTS[:, 0].reshape(6, -1), columns=COLUMNS).rename_axis("frame").to_csv()


def from_text(folder, text, name="take.csv", **options):
    (folder / name).write_text(text, encoding="utf-8", newline="")
    return read(folder / name, **options)[0]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ", ").replace("\n", "\r\n"),
        "\ufeff" + CLEAN.upper(),
        "Monday's take\n\n" + CLEAN + "\n,,,,,,\n",
        CLEAN.replace("\n", ",\n"),
        "\n".join([CLEAN.splitlines()[0], *CLEAN.splitlines()[:0:-1]]),
        CLEAN + CLEAN.splitlines()[-1],
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    recording = from_text(tmp_path, text)
    assert [joint.lower() for joint in recording.joints] == list(JOINTS)
    np.testing.assert_array_equal(recording.frames, range(6))
    np.testing.assert_array_equal(recording.points, POINTS[:, :1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(str(POINTS[2, 0, 0, 1]), "1o5"), 'line 4, column "nose_y": .1o5. is not a number'),
        (CLEAN.replace("\n3,", "\n3,1,"), "line 5 has more cells"),
        (CLEAN.replace("\n3,", "\n3.5,"), "line 5.*whole number"),
        (CLEAN.replace("left_ear_x", "nose_x"), '"nose_x" is there twice'),
        (CLEAN + CLEAN.partition("\n")[2], "line 8: the frames start again"),
        (CLEAN.partition("\n")[2], "no header"),
        ("", "no header"),
    ],
)
def test_a_bad_table_is_refused_at_its_place(tmp_path, text, message):
    with pytest.raises(UserError, match=rf"take\.csv.*{message}"):
        from_text(tmp_path, text)


def test_blank_zero_and_unsure_joints_are_missing(tmp_path):
    recording = from_text(tmp_path, "a_x,a_y,a_score,b_x,b_y\n5,6,0.9,7,8\n5,6,0.1,0,0\n,6,0.9,0,8\n")
    np.testing.assert_array_equal(np.isnan(recording.points[:, 0]).all(axis=-1), [[0, 0], [1, 1], [1, 0]])


def test_sensor_columns_are_features_but_timestamps_and_ids_are_not(tmp_path):
    rows = "".join(f"{row / 50},{1e9 + row},7,{row % 3},2,3\n" for row in range(9))
    recording = from_text(tmp_path, "time,timestamp,device_id,acc_x,acc_y,acc_z\n" + rows)
    assert (recording.joints, recording.columns, round(recording.fps)) == ((), ("acc_x", "acc_y", "acc_z"), 50)


def test_names_stay_text(tmp_path):
    recording = from_text(tmp_path, "frame,entity,a_x,a_y,label\n0,007,1,2,NA\n0,null,3,4,NA\n")
    assert recording.entity_names == ("007", "null")
    assert [annotation.label for annotation in recording.annotations] == ["NA"]


def test_arrays_in_files_and_in_memory_agree(tmp_path):
    np.save(tmp_path / "a.npy", POINTS)
    np.savez(tmp_path / "b.npz", points=POINTS, joints=JOINTS, fps=25)
    recordings = [*read(tmp_path), *read(POINTS), from_array("c", POINTS, joints=JOINTS)]
    for recording in recordings:
        np.testing.assert_array_equal(recording.points, POINTS)
    assert (recordings[1].joints, round(recordings[1].fps)) == (JOINTS, 25)


def test_pickled_objects_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(UserError, match="holds Python objects"):
        read(tmp_path)


def test_deeplabcut_keeps_the_animals_names(tmp_path):
    levels = {"scorer": ["net"], "individuals": ["b", "a"], "bodyparts": JOINTS, "coords": ["x", "y", "likelihood"]}
    values = np.concatenate([POINTS, np.ones((6, 2, 3, 1))], axis=-1)
    values[3, 1, 2, 2] = 0.01
    columns = pd.MultiIndex.from_product(levels.values(), names=list(levels))
    recording = from_text(tmp_path, pd.DataFrame(values.reshape(6, -1), columns=columns).to_csv())
    assert (recording.entity_names, recording.joints) == (("b", "a"), JOINTS)
    np.testing.assert_array_equal(recording.points, np.where(values[..., 2:] < 0.2, np.nan, POINTS))


def test_sleap_analysis_files_and_projects_agree(tmp_path):
    sleap_io = pytest.importorskip("sleap_io")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(tracks=POINTS.transpose(1, 3, 2, 0), node_names=np.array(JOINTS, "S"), track_names=[b"m", b"f"])
    skeleton, tracks, video = sleap_io.Skeleton(list(JOINTS)), list(map(sleap_io.Track, "mf")), sleap_io.Video("v.mp4")
    frames = [
        sleap_io.LabeledFrame(
            video, index, [sleap_io.Instance.from_numpy(a, skeleton, b) for a, b in zip(poses, tracks, strict=True)]
        )
        for index, poses in enumerate(POINTS)
    ]
    sleap_io.save_slp(sleap_io.Labels(frames), tmp_path / "b.slp")
    for recording in read(tmp_path):
        assert (recording.entity_names, recording.joints) == (("m", "f"), JOINTS)
        np.testing.assert_allclose(recording.points, POINTS, atol=1e-3)


def test_anonymous_people_are_followed_when_they_swap_leave_and_return(tmp_path):
    people = np.random.default_rng(0).uniform(10, 60, (2, 25, 2)) + [[[0]], [[400]]]
    for frame, order in enumerate([(0, 1), (1, 0), (1,), (), (1, 0)]):
        listed = [{"pose_keypoints_2d": np.c_[people[who] + frame, np.ones(25)].ravel().tolist()} for who in order]
        (tmp_path / f"v_{frame:012d}_keypoints.json").write_text(json.dumps({"people": listed}))
    expected = people + np.arange(5.0)[:, None, None, None]
    expected[2, 0] = expected[3] = np.nan
    np.testing.assert_array_equal(read(tmp_path)[0].points, expected)


def test_ntu_bodies_come_and_go(tmp_path):
    pose = np.random.default_rng(0).uniform(1, 2, (25, 3)).round(3)
    joints = "".join(f"{x} {y} {z} 0 0 0 0 0 0 0 0 2\n" for x, y, z in pose)
    recording = from_text(
        tmp_path, f"3\n1\n77 0\n25\n{joints}0\n1\n77 0\n25\n{joints}", "S001C001P008R001A001.skeleton"
    )
    np.testing.assert_array_equal(recording.points[:, 0], [pose, pose * np.nan, pose])
    assert recording.subjects == ("P008",)
    with pytest.raises(UserError, match="line 2 is missing"):
        from_text(tmp_path, "999999999999\n", "cut.skeleton")


def test_bvh_gives_positions(tmp_path):
    root = "OFFSET 0 0 0\nCHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation"
    head = "JOINT Head\n{\nOFFSET 0 2 0\nCHANNELS 3 Zrotation Xrotation Yrotation\nEnd Site\n{\nOFFSET 0 1 0\n}\n}"
    motion = "Frames: 2\nFrame Time: 0.04\n1 5 1 0 0 0 0 0 0\n1 5 1 90 0 0 0 0 0\n"
    recording = from_text(tmp_path, f"HIERARCHY\nROOT Hips\n{{\n{root}\n{head}\n}}\nMOTION\n{motion}", "a.bvh")
    np.testing.assert_allclose(recording.points[:, 0, 1], [[1, 7, 1], [-1, 5, 1]], atol=1e-6)
    assert round(recording.fps) == 25


def test_mediapipe_is_in_pixels_and_off_picture_joints_are_missing():
    shares = np.random.default_rng(0).uniform(0.2, 0.8, (4, 33, 2))
    shares[:, 32, 1] = 1.3
    table = pd.DataFrame(shares.reshape(4, -1), columns=[f"pose_{axis}{n}" for n in range(33) for axis in "xy"])
    [recording] = read(table.assign(resolution_width=1920, resolution_height=1080))
    assert recording.joints == POSE
    np.testing.assert_allclose(recording.points[:, 0, :32], shares[:, :32] * [1920, 1080])
    assert np.isnan(recording.points[:, 0, 32]).all()


def test_a_new_format_needs_only_a_reader_and_an_entry(tmp_path, monkeypatch):
    def read_track(path):
        track = json.loads(path.read_text())
        points = np.array(track["points"], float)[:, None]
        frames = np.arange(len(points))
        return from_grid("Track", frames, ["0"], joints=track["joints"], points=points, times=frames / track["fps"])

    monkeypatch.setitem(READERS, ".track", read_track)
    with pytest.raises(UserError, match=r"holds no recordings.*\.track"):
        read(tmp_path)
    (tmp_path / "take.track").write_text(json.dumps({"fps": 25, "joints": JOINTS, "points": POINTS[:, 0].tolist()}))
    for [recording] in (read(tmp_path), read(tmp_path / "take.track")):
        assert (recording.name, recording.format, recording.joints) == ("take", "Track", JOINTS)
        assert round(recording.fps) == 25
        np.testing.assert_array_equal(recording.points, POINTS[:, :1])


@pytest.mark.parametrize("pair", ["left_hand,right_hand", "LWrist,RWrist", "Front Paw L,Front Paw R", "lfoot,rfoot"])
def test_sides_are_found_in_any_spelling(pair):
    assert names.mirror_pairs(["rib", "lip", "rear", *pair.split(",")]) == ((3, 4),)


@pytest.mark.parametrize(
    ("folder", "formats"),
    [
        ("bvh", ["BVH", "BVH"]),
        ("openpose", ["OpenPose"]),
        ("deeplabcut", ["DeepLabCut"]),
        ("mediapipe", ["MediaPipe"]),
        ("boris", ["DeepLabCut"]),
        ("sleap", ["SLEAP"]),
    ],
)
def test_other_tools_own_files_are_read(real_data_dir, folder, formats):
    recordings = read(real_data_dir("samples") / "samples" / folder)
    assert [recording.format for recording in recordings] == formats
    for recording in recordings:
        assert np.isfinite(recording.points).mean() > 0.2
        assert not (recording.points[:, :, 1:] == 0).all(-1).any()
