"""One small video in every format."""

import tracemalloc

import av
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from experiments.example_clips import clip, draw, write_movie
from svrnn_jax import from_video, read
from svrnn_jax.errors import UserError

GREY, DEPTH = (frames[:12] for frames in draw(clip("kick", np.random.default_rng(0)), np.random.default_rng(0)))


def pictures(video):
    [footage] = video.footage.values()
    return footage[np.arange(len(video))]


def write_images(folder, frames, name="frame{}.png"):
    folder.mkdir(parents=True)
    for number, pixels in enumerate(frames, 1):
        Image.fromarray(pixels).save(folder / name.format(number))


def write_xml(folder, frames, numbers):
    folder.mkdir(parents=True)
    for number, pixels in zip(numbers, frames, strict=True):
        data = f"<width>160</width><height>120</height><data>{' '.join(map(str, pixels.ravel().tolist()))}</data>"
        text = f"<opencv_storage><depthImg{number}>{data}</depthImg{number}></opencv_storage>"
        (folder / f"depthImg{number}.xml").write_text(text)


def test_colour_reads_the_same_in_every_format(tmp_path):
    colour = np.repeat(GREY[..., None], 3, axis=-1)
    write_movie(tmp_path / "a.mp4", GREY)
    write_images(tmp_path / "b", colour)
    np.save(tmp_path / "c.npy", colour.repeat(3, axis=1).repeat(3, axis=2))
    savemat(tmp_path / "d.mat", {"video": np.moveaxis(GREY / 255, 0, -1)})
    videos = [*read(tmp_path), *read(colour)]
    assert [video.modalities for video in videos] == [("rgb",)] * 5 and round(videos[0].fps) == 15
    assert all(np.abs(pictures(video) - GREY / 255).mean() < 0.005 for video in videos)


def test_depth_reads_the_same_in_every_format_and_unit(tmp_path):
    write_images(tmp_path / "a", DEPTH)
    write_xml(tmp_path / "b", DEPTH, range(6, 30, 2))
    savemat(tmp_path / "c.mat", {"depth": np.moveaxis(DEPTH, 0, -1)})
    np.save(tmp_path / "d.npy", DEPTH / 1000)
    videos = read(tmp_path)
    assert [video.modalities for video in videos] == [("depth",)] * 4 and videos[1].frames[0] == 6
    for video in videos:
        np.testing.assert_allclose(pictures(video), 3 * np.log(DEPTH / 4000), atol=1e-3)


def test_holes_in_depth_are_no_edges():
    holed = DEPTH * (np.random.default_rng(0).random(DEPTH.shape) > 0.1)
    holed[:, 10:60, :20] = 0
    assert not pictures(from_video("a", depth=holed))[:, :, :30].any()


def test_a_rotated_phone_video_comes_out_upright(tmp_path):
    with av.open(tmp_path / "phone.mov", "w") as container:
        stream = container.add_stream("mpeg4", 60, bit_rate=20_000_000, width=480, height=640)
        stream.set_display_rotation(-90)
        for pixels in np.rot90(GREY.repeat(4, axis=1).repeat(4, axis=2), axes=(1, 2)):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels.copy(), "gray")))
        container.mux(stream.encode())
    [video] = read(tmp_path)
    assert round(video.fps) == 60 and np.abs(pictures(video) - GREY / 255).mean() < 0.005


def test_folders_of_modalities_are_one_recording(tmp_path):
    for name in ("kick/a", "kick/b"):
        write_movie(tmp_path / f"RGB/{name}.avi", GREY)
        write_images(tmp_path / f"depth/{name}_depth", DEPTH)
    expected = [("kick/a", ("rgb", "depth")), ("kick/b", ("rgb", "depth"))]
    assert [(video.name, video.modalities) for video in read(tmp_path)] == expected
    (tmp_path / "RGB/kick/b.avi").unlink()
    with pytest.raises(UserError, match="b_depth has no rgb of the same name"):
        read(tmp_path)


def test_a_trackers_videos_are_left_beside_its_poses(tmp_path):
    write_movie(tmp_path / "a_color.mp4", GREY)
    (tmp_path / "aDLC_net.csv").write_text("a_x,a_y\n1,2\n")
    assert [recording.format for recording in read(tmp_path)] == ["table"]


def test_a_bad_clip_is_named(tmp_path):
    write_movie(tmp_path / "whole.avi", np.tile(GREY, (5, 1, 1)))
    contents = (tmp_path / "whole.avi").read_bytes()
    (tmp_path / "half.avi").write_bytes(contents[: len(contents) // 2])
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "text.mat").write_text("not an array")
    np.save(tmp_path / "tiny.npy", GREY[:, :12, :12])
    for name in ("half.avi", "text.mp4", "text.mat", "tiny.npy"):
        with pytest.raises(UserError, match=f"{name} is (cut short|damaged|too small)"):
            read(tmp_path / name)


def test_memory_does_not_hold_the_frames(tmp_path):
    write_movie(tmp_path / "long.avi", np.tile(GREY, (60, 1, 1)))
    tracemalloc.start()
    try:
        assert len(read(tmp_path)[0]) == 720
        assert tracemalloc.get_traced_memory()[1] < 0.25 * 60 * GREY.nbytes
    finally:
        tracemalloc.stop()
