"""Writes synthetic clips of a stick figure, with a folder for each class, to try the commands on video.

python -m experiments.example_clips clips
"""

from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

from experiments.example_files import ACTIONS, new_folder, routine
from svrnn_jax.data.datasets.kinect import SKELETON
from svrnn_jax.data.datasets.synthetic import FPS

_SIZE, _PIXELS_A_METRE = (160, 120), 55


def draw(points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Grey frames, and depth frames in millimetres, of the joints before a wall."""
    origin, frames = np.array([rng.uniform(65, 95), 112]), []
    for pose in points:
        picture = Image.new("I", _SIZE, 4000)
        for bone in sorted((pose[list(bone)] for bone in SKELETON.bones), key=lambda bone: bone[:, 2].mean()):
            ends = origin + _PIXELS_A_METRE * (bone[:, :2] * [1, -1] + bone[:, 2:] * [0.4, 0])
            ImageDraw.Draw(picture).line(ends.ravel().tolist(), round(3000 - 1000 * bone[:, 2].mean()), 6)
        frames.append(np.asarray(picture))
    depth = np.array(frames, np.uint16)
    return (255 - depth // 20).astype(np.uint8), depth


def write_movie(path: Path, frames: np.ndarray, fps: int = round(FPS)) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", fps, bit_rate=2_000_000, height=frames.shape[1], width=frames.shape[2])
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        container.mux(stream.encode())


def clip(action: str, rng: np.random.Generator) -> np.ndarray:
    """The joints of one action, with a little standing on either side."""
    points, [(first, last, _)] = routine([action], rng)
    return points[first - 3 : last + 4]


if __name__ == "__main__":
    folder, rng = new_folder(__doc__), np.random.default_rng(0)
    for action in ACTIONS:
        for take in range(1, 11):
            write_movie(folder / action / f"synthetic_{take}.mp4", draw(clip(action, rng), rng)[0])
    print(f"Wrote synthetic clips into {folder}.")
