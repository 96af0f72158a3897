"""Rewrites the benchmarks as someone's own folders, to measure `svrnn train` with no config.

    python -m experiments.plain_tables --data_dir=DIR --out=DIR

Each data set becomes `OUT/NAME/train/`, `OUT/NAME/test/` and `OUT/NAME/labels.csv`. docs/results.md has the commands.
"""

import argparse
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from svrnn_jax.data.datasets import Data, load_dataset
from svrnn_jax.data.datasets.kinect import MSR_JOINTS
from svrnn_jax.data.segments import runs


def write_table(path: Path, joints: Sequence[str], frames: np.ndarray, points: np.ndarray) -> None:
    """`points` is frames × entities × values."""
    columns = [f"{joint}_{axis}" for joint in joints for axis in "xyz"]
    table = pd.DataFrame(points.reshape(-1, len(columns)), columns=columns)
    if points.shape[1] > 1:
        table.insert(0, "entity", np.tile(np.arange(points.shape[1]), len(frames)))
    table.insert(0, "frame", np.repeat(frames, points.shape[1]))
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, index=False, float_format="%.6g")


def write_benchmark(data: Data, data_dir: Path, out: Path) -> None:
    """Its first fold."""
    dataset, rows = load_dataset(data, data_dir), []
    skeleton, classes = dataset.schema.types[0].skeleton, dataset.schema.levels[0].classes
    assert skeleton
    for one in dataset.recordings:
        side, own = "test" if one.name in dataset.test_folds[0] else "train", one.name.replace("/", "_")
        write_table(out / side / f"{own}.csv", skeleton.joints, one.frames, one.values["person"])
        spans = dataset.segments.get(one.name) or runs(one.labels["action"][:, 0])
        rows += [(own, one.frames[a], one.frames[b - 1], classes[label], own.split("_")[0]) for label, a, b in spans]
    pd.DataFrame(rows, columns=["recording", "start", "end", "label", "subject"]).to_csv(
        out / "labels.csv", index=False
    )


def write_msr(data_dir: Path, out: Path) -> None:
    """As published, with a fifth of the joints blank, and in millimetres with z up. Odd subjects train."""
    rng, rows = np.random.default_rng(0), []
    for path in sorted((data_dir / "msr_action3d" / "skeleton").glob("*.txt")):
        name, points = path.name[:11], np.loadtxt(path).reshape(-1, 1, len(MSR_JOINTS), 4)[..., :3]
        versions = {
            "msr": points,
            "msr_blanked": np.where(rng.random((*points.shape[:-1], 1)) < 0.2, np.nan, points),
            "msr_mm": points[..., [0, 2, 1]] * [1000, -1000, 1000] + 0,
        }
        for version, own in versions.items():
            side = "train" if int(name[5:7]) % 2 else "test"
            write_table(out / version / side / f"{name}.csv", MSR_JOINTS, np.arange(len(own)), own)
        rows.append((name, name[:3], name[4:7]))
    for version in versions:
        pd.DataFrame(rows, columns=["recording", "label", "subject"]).to_csv(out / version / "labels.csv", index=False)


def write_rats(data_dir: Path, out: Path) -> None:
    """Odd recordings train."""
    for path in (data_dir / "rats" / "poses").glob("*.csv"):
        folder = out / ("train" if int(re.split(r"\D", path.name)[0]) % 2 else "test")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / path.name)
    shutil.copyfile(data_dir / "rats" / "labels.csv", out / "labels.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    for data in (Data("sbu"), Data("utkinect")):
        write_benchmark(data, arguments.data_dir, arguments.out / data.name)
    write_msr(arguments.data_dir, arguments.out)
    write_rats(arguments.data_dir, arguments.out / "rats")


if __name__ == "__main__":
    main()
