"""Whole commands, start-up included, and how prediction grows with its input. These have no peer."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from experiments.benchmarks.harness import Run

_SCALES = {
    "base": (2_560, 16, 3),
    "frames": (25_600, 16, 3),
    "recordings": (2_560, 160, 3),
    "entities": (2_560, 16, 30),
}
"""Frames, recordings and entities."""


def _untrained(folder: Path, entities: int) -> None:
    """A model of the default size for synthetic recordings, as `svrnn train` saves it."""
    import svrnn_jax

    recordings = {action: _recording(100, entities) for action in ("a", "b")}
    settings = {"training.steps": 0, "training.synthesis.steps": 0}
    svrnn_jax.train(recordings, ["a", "b"], workdir=folder, folds=0, settings=settings, say=lambda text: None)


def _recording(frames: int, entities: int) -> np.ndarray:
    from experiments.example_files import ACTIONS, routine

    points = routine(list(ACTIONS), np.random.default_rng(0))[0].astype(np.float32)
    return (
        np.resize(points, (frames, *points.shape[1:]))[:, None] + np.arange(entities, dtype=np.float32)[:, None, None]
    )


def command_problem(size: str, folder: Path) -> list[str]:
    """`svrnn --help`, or `svrnn predict` of a table of 300 frames. The first call of it has an empty cache."""
    if size == "help":
        return ["--help"]
    from experiments.plain_tables import write_table

    _untrained(folder / "model", 1)
    write_table(folder / "take.csv", [f"joint_{index}" for index in range(15)], np.arange(300), _recording(300, 1))
    return ["predict", str(folder / "model"), str(folder / "take.csv"), "--out", str(folder / "out")]


def command(words: list[str]) -> Run:
    return Run(
        lambda: subprocess.run([Path(sys.executable).with_name("svrnn"), *words], check=True, capture_output=True)
    )


def scaling_problem(size: str, folder: Path) -> tuple[Path, tuple[int, int, int]]:
    _untrained(folder / "model", 3)
    return folder / "model", _SCALES[size]


def recognise(problem: tuple[Path, tuple[int, int, int]]) -> Run:
    """Every recording has another length. They share their values, so that the input takes next to no memory."""
    import svrnn_jax

    model, (frames, count, entities) = svrnn_jax.load_model(problem[0]), problem[1]
    values, names = _recording(frames, entities).reshape(frames, entities, -1), tuple(map(str, range(entities)))
    whole = svrnn_jax.Recording("", np.arange(frames), {"body": values}, {"body": names})
    return Run(lambda: model.recognise([whole[index:] for index in range(count)]))
