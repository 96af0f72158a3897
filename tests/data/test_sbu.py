import shutil
import sys
import zipfile

import numpy as np
import pytest

from svrnn_jax.data.datasets import Data, load_dataset, sbu
from svrnn_jax.errors import UserError
from tests.scenes import CLOSED_PORT, assert_close, serving

FILE = "sbu/s01s02/01/001/skeleton_pos.txt"
ROW = "7," + ",".join(["0.25,0.75,2"] * 30)


def load(folder, url=CLOSED_PORT, **options):
    return load_dataset(Data("sbu", url=url, **options), folder)


def values(dataset):
    return {recording.name: recording.values for recording in dataset.recordings}


@pytest.fixture
def archives(sbu_layout, tmp_path):
    folder = tmp_path / "site"
    folder.mkdir()
    for pair in (sbu_layout / "sbu").iterdir():
        with zipfile.ZipFile(folder / f"{pair.name}.zip", "w") as archive:
            for path in pair.rglob("*.txt"):
                name = path.relative_to(pair.parent).as_posix()
                archive.write(path, name)
                archive.writestr(f"__MACOSX/{name}", b"\0clutter")
                archive.writestr(name.replace("skeleton_pos.txt", "rgb_000055.png"), b"picture")
    return folder


@pytest.fixture
def site(archives, tmp_path, monkeypatch):
    monkeypatch.setenv("SVRNN_CACHE_DIR", str(tmp_path / "cache"))
    with serving(archives) as url:
        yield url


@pytest.mark.parametrize(
    "text",
    [ROW, ROW.replace(",", ";"), ROW.replace(",", "\t"), f"\ufeff{ROW},\r\n\r\n", f"\n{ROW.replace(',', ', ')}\n,,,\n"],
)
def test_a_row_becomes_metres(text, tmp_path):
    (tmp_path / FILE).parent.mkdir(parents=True)
    (tmp_path / FILE).write_bytes(text.encode())
    frames, joints = sbu.parse(sbu.find_set("s01s02", tmp_path, CLOSED_PORT)["s01s02/01/001"])
    assert frames.tolist() == [7]
    assert_close(joints.reshape(30, 3), np.tile([0.64, -0.48, 2.56], (30, 1)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no frames"),
        (f"{ROW}\n8,0.5,0.5", "line 2: expected 91 numbers, with a point for decimals, but found 3"),
        (ROW.replace("0.75", "oops", 1), "line 1: column 3 has 'oops'"),
        (ROW.replace("0.75", "nan", 1), "line 1: column 3 has 'nan'"),
        (f"{ROW}\n{ROW}", "line 2: frame numbers must be whole and rising"),
    ],
)
def test_a_damaged_file_gets_one_line_with_its_place(text, message, sbu_layout, tmp_path):
    folder = shutil.copytree(sbu_layout, tmp_path / "data")
    (folder / FILE).write_text(text)
    with pytest.raises(UserError, match=message) as caught:
        load(folder)
    assert str(caught.value).startswith(str(folder / FILE))
    assert "\n" not in str(caught.value)


def test_archives_give_the_same_as_folders_without_tensorflow(archives, sbu_layout):
    assert_close(values(load(archives)), values(load(sbu_layout)), 0)
    assert "tensorflow" not in sys.modules


def test_missing_sets_are_downloaded_once(site, sbu_layout):
    assert_close(values(load(None, site)), values(load(sbu_layout)), 0)
    assert len(load(None, CLOSED_PORT).recordings) == 42


def test_a_broken_download_is_not_kept(site, archives, tmp_path):
    path = archives / "s01s02.zip"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match=f"Could not download {site}/s01s02.zip.*into {tmp_path}/sbu"):
        load(tmp_path, site)
    assert not list((tmp_path / "cache/downloads/sbu").iterdir())


def test_an_incomplete_copy_says_so(sbu_layout):
    assert load(sbu_layout).caveats == ("This copy has 42 recordings, where the published data has 282.",)


def test_roles_follow_the_papers_list_and_are_declared(sbu_layout):
    plain, with_roles = values(load(sbu_layout)), load(sbu_layout, roles=True)
    assert "active" in with_roles.caveats[0]
    for name, active in (("s01s02/01/001", 1), ("s03s04/02/001", 0), ("s04s02/01/001", 0)):
        assert_close(values(with_roles)[name]["active"][:, 0], plain[name]["person"][:, active], 0)
        assert_close(values(with_roles)[name]["passive"][:, 0], plain[name]["person"][:, 1 - active], 0)


def test_the_real_data_has_its_published_size(real_data_dir):
    dataset = load(real_data_dir("sbu"))
    assert (len(dataset.recordings), sum(map(len, dataset.recordings)), dataset.caveats) == (282, 6822, ())
    assert {name[:6] for name in values(dataset).keys() - sbu.active_people().keys()} == {"s04s02"}
