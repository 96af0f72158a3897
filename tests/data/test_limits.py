"""Files whose headers claim more than the limits, and which hold next to nothing."""

import io
import struct
import zipfile
import zlib

import h5py
import numpy as np
import openpyxl
import pytest

from svrnn_jax import read
from svrnn_jax.data.datasets.files import Part, find_part
from svrnn_jax.data.io.labels.files import read_labels
from svrnn_jax.errors import UserError


def png(path, side):
    def chunk(tag, body):
        return struct.pack(">I", len(body)) + tag + body + struct.pack(">I", zlib.crc32(tag + body))

    path.mkdir()
    for frame in range(5):
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
        (path / f"{frame}.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"") + chunk(b"IEND", b""))


def hdf5(path, **shapes):
    with h5py.File(path, "w") as file:
        for name, shape in shapes.items():
            file.create_dataset(name, shape, "f4", chunks=True)


def npy_header(shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": shape})
    return file.getvalue()


def npz(path):
    with zipfile.ZipFile(path, "w") as zipped:
        zipped.writestr("points.npy", npy_header((10**11, 15, 3)))


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("clip", lambda path: png(path, 9_000), "81,000,000 pixels"),
        ("clip", lambda path: png(path, 200_000), "more pixels than the limit"),
        ("a.y4m", lambda path: path.write_bytes(b"YUV4MPEG2 W15000 H15000 F25:1 Cmono\nFRAME\n"), "pixels"),
        ("a.mat", lambda path: hdf5(path, depth=(10**6, 640, 480)), "bytes when unpacked"),
        ("a.h5", lambda path: hdf5(path, tracks=(1, 2, 5, 10**10)), "values, and the limit"),
        ("a.h5", lambda path: hdf5(path, tracks=(1, 2, 5, 9), point_scores=(1, 5, 10**10)), "values, and the limit"),
        ("a.npy", lambda path: path.write_bytes(npy_header((10**11, 15, 3))), "damaged"),
        ("a.npz", npz, "damaged"),
        ("a.npy", lambda path: np.save(path, np.ones((2, 1001, 3))), "1,001 joints"),
        ("a.npy", lambda path: np.save(path, np.ones((2, 65, 3, 3))), "65 individuals"),
        ("a.npy", lambda path: np.lib.format.open_memmap(path, "w+", "i1", (20_000_001, 1)), "20,000,001 frames"),
        ("a.skeleton", lambda path: path.write_text("99999999999\n0\n"), "line 3 is missing"),
    ],
)
def test_it_is_refused_before_it_is_decoded(name, write, message, tmp_path):
    write(tmp_path / name)
    with pytest.raises(UserError, match=message):
        read(tmp_path / name)


def test_a_stray_cell_in_a_workbooks_last_corner_costs_nothing(tmp_path):
    book = openpyxl.Workbook()
    for row in (["recording", "start", "end", "label"], ["a", 1, 2, "wave"]):
        book.active.append(row)
    book.active["XFD1048576"] = " "
    book.save(tmp_path / "labels.xlsx")
    assert [annotation.label for annotation in read_labels(tmp_path / "labels.xlsx")[0]] == ["wave"]


def test_an_archive_is_read_without_writing_any_of_its_files(tmp_path):
    (data := tmp_path / "inner/data").mkdir(parents=True)
    with zipfile.ZipFile(data / "set.zip", "w") as zipped:
        zipped.writestr("../../a.txt", "1")
    assert find_part("set", "Set", Part("set.zip", r"(a)\.txt", "a.txt"), data, "")["a"].text == "1"
    assert [path.name for path in tmp_path.rglob("*.*")] == ["set.zip"]
