"""Synthetic files in the layouts of the benchmarks."""

import json
from itertools import permutations

import numpy as np

from svrnn_jax.data.datasets import cad120, utkinect


def write_utkinect(folder):
    """Four subjects do three actions of ten rows each. Frame numbers go up by two, and the first one repeats."""
    rng, labels = np.random.default_rng(0), []
    (folder / "utkinect/joints").mkdir(parents=True)
    for name in (f"s0{subject}_e01" for subject in range(1, 5)):
        joints = rng.normal(size=60) + 0.02 * rng.normal(size=(61, 60)).cumsum(axis=0)
        rows = np.c_[np.r_[100, 100 + 2 * np.arange(60)], joints]
        np.savetxt(folder / f"utkinect/joints/joints_{name}.txt", rows, fmt="%.5g", delimiter="  ")
        ranges = [
            f"{action}: {110 + 40 * place} {128 + 40 * place} " for place, action in enumerate(utkinect.CLASSES[:3])
        ]
        labels += [name, *ranges, "carry: NaN NaN"]
    (folder / "utkinect/actionLabel.txt").write_text("\n".join(labels))
    return folder


def cad_row(ids, size, ones):
    return " ".join([*map(str, ids), *(f"{index}:{int(index == ones)}" for index in range(1, size + 1))])


def write_cad120(folder):
    """Two videos of five segments for each subject, with 1 and 3 objects, whose rows are in reverse order.

    Each row has a single 1: at an object's id, at 10 × first + second for a pair, and at the segment for the person.
    The change into segment s has it at s.
    """
    features = folder / "cad120/features_cad120_ground_truth_segmentation/features_binary_svm_format"
    features.mkdir(parents=True)
    for subject in cad120.SUBJECTS:
        for activity, count in zip(cad120.ACTIVITIES, (1, 3), strict=False):
            video, ids = f"0{subject}0{count}", range(count, 0, -1)
            path = folder / f"cad120/Subject{subject}_annotations/{activity}/activityLabel.txt"
            path.parent.mkdir(parents=True)
            path.write_text(f"{video},{activity},Subject{subject},1:bowl,\n")
            for step in range(1, 6):
                rows = [f"{count} {count * (count - 1)} {count} 12 10 {step}"]
                rows += [cad_row((own + step, own), 180, own) for own in ids] + [cad_row((step, 1), 630, step)]
                rows += [cad_row((1, 1, *pair), 200, 10 * pair[0] + pair[1]) for pair in permutations(ids, 2)]
                rows += [cad_row((1, step, own), 400, 1) for own in ids]
                (features / f"{video}_{step}.txt").write_text("\n".join(rows))
                rows = [f"{count} 1 {step} {step + 1}", *(cad_row((1, 1, own), 40, step + 1) for own in ids)]
                (features / f"{video}_{step}_{step + 1}.txt").write_text(
                    "\n".join([*rows, cad_row((1, 1, 1), 160, step + 1)])
                )
    return folder


def write_angles(path, joints, rows, seed):
    """The root, and joints 2 and 7, swing. Every other column is constant."""
    table = np.full((rows, 1 + joints, 3), 0.1)
    phases = np.random.default_rng(seed).uniform(0, 6, (4, 3))
    table[:, [0, 1, 3, 8]] = 0.5 * np.sin(np.arange(rows)[:, None, None] / 20 + phases)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, table.reshape(rows, -1), fmt="%.5g", delimiter=",")


def write_cmu(folder):
    for seed, take in enumerate(["train/{0}/{0}_1", "train/{0}/{0}_2", "test/{0}/{0}_1"]):
        for action in ("running", "walking"):
            write_angles(folder / f"cmu_mocap/{take.format(action)}.txt", 38, 170, seed)
    tree = {"parents": list(range(-1, 37)), "offsets": [[0, 1, 0]] * 38}
    (folder / "cmu_mocap/skeleton.json").write_text(json.dumps(tree))
    return folder


def write_h36m(folder):
    for subject in (1, 5, 11):
        for take in ("walking_1", "walking_2", "walkingdog_1", "walkingdog_2"):
            write_angles(folder / f"h36m/h3.6m/dataset/S{subject}/{take}.txt", 32, 360, subject)
    return folder
