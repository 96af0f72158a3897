"""Writes synthetic recordings of one person, with a labels file, to try the commands on.

    python -m experiments.example_files example

Four of the six recordings are labelled, and one more is in `new/`, for `svrnn predict`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.plain_tables import write_table
from svrnn_jax.data.datasets import kinect
from svrnn_jax.data.datasets.synthetic import FPS, RIGHT_HAND, Moves, body, pulse

ACTIONS = ("bow", "kick", "swipe left", "swipe right")
LABELLED = 4


def routine(actions: list[str], rng: np.random.Generator) -> tuple[np.ndarray, list[tuple[int, int, str]]]:
    """Frames × joints × axes of somebody who stands between the actions, and each action's first and last frame."""
    edges = np.cumsum(rng.integers(15, 30, 2 * len(actions) + 1))
    moves, frames = Moves.standing(int(edges[-1])), np.arange(edges[-1])
    spans = list(zip(edges[0:-1:2].tolist(), edges[1::2].tolist(), actions, strict=True))
    for start, end, action in spans:
        time = (frames - start) / (end - start)
        if action == "bow":
            moves.lean += 0.7 * pulse(time, -0.1, 0.5, 1.1)
        elif action == "kick":
            moves.kick += pulse(time, -0.1, 0.5, 1.1)[:, None] * [0.6, 0.5, 0]
        else:
            side = 0.4 if action == "swipe left" else -0.4
            moves.reach(RIGHT_HAND, (0.4, 0, side), pulse(time, -0.15, 0.25, 0.75))
            moves.reach(RIGHT_HAND, (0.4, 0, -side), pulse(time, 0.25, 0.75, 1.15))
    # Facing the camera.
    points = rng.uniform(0.9, 1.1) * body(moves, rng)[..., ::-1] * [-1, 1, 1]
    return points + rng.normal(0, 0.008, points.shape), spans


def write_example(out: Path, rounds: int = 3) -> None:
    """Each recording has every action `rounds` times."""
    rng, rows = np.random.default_rng(0), []
    for index in range(7):
        name = f"synthetic_{index + 1}"
        points, spans = routine(rng.permutation(ACTIONS * rounds).tolist(), rng)
        points[rng.random(points.shape[:2]) < 0.03] = np.nan
        path = out / ("poses" if index < 6 else "new") / f"{name}.csv"
        write_table(path, kinect.SKELETON.joints, np.arange(len(points)), points[:, None])
        rows += [(name, *span) for span in spans if index < LABELLED]
    pd.DataFrame(rows, columns=["recording", "start", "end", "label"]).to_csv(out / "labels.csv", index=False)


def new_folder(description: str) -> Path:
    """From the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("out", type=Path, help="a new folder")
    folder = parser.parse_args().out
    if folder.exists():
        parser.error(f"{folder} exists. Give a new folder.")
    return folder


if __name__ == "__main__":
    write_example(folder := new_folder(__doc__))
    print(f"Wrote synthetic recordings at {FPS:g} frames a second into {folder}.")
