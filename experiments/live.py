"""The figures of the stream, its surprise and `suggest`, on the folders that `experiments.plain_tables` wrote.

python -m experiments.live latency TABLES MODEL      one SBU frame through `step` and through `svrnn stream`
python -m experiments.live surprise TABLES           UTKinect, with one action left out of training
python -m experiments.live suggest TABLES            SBU, with labels from `suggest` and at random
python -m experiments.live segments TABLES FRAMES    UTKinect's `f1_at_100`, from a `frames.csv`
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import svrnn_jax
from svrnn_jax.cli.process import set_up_process
from svrnn_jax.evaluation.metrics import f1

LEFT_OUT = ("throw", "pickUp", "waveHands")
_QUICK: dict[str, Any] = {"folds": 0, "settings": {"model.synthesiser_width": 0}, "say": lambda text: None}


def latency(tables: Path, model: str) -> None:
    table = pd.concat(map(pd.read_csv, sorted((tables / "sbu" / "test").glob("*.csv"))))
    live = svrnn_jax.streaming(model)
    state = live.init()

    def step(frame: np.ndarray) -> None:
        nonlocal state
        state, output = live.step(state, frame)
        np.asarray(output.beliefs["action"].probabilities)

    _time("step", step, list(table[list(live.columns)].to_numpy(np.float32).reshape(-1, 2, len(live.columns))))
    rows = table[list(live.columns)].to_dict("records")
    lines = [json.dumps({"entities": {"a": a, "b": b}}) + "\n" for a, b in zip(rows[::2], rows[1::2], strict=True)]
    command = [str(Path(sys.executable).with_name("svrnn")), "stream", model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:

        def there_and_back(line: str) -> None:
            assert process.stdin and process.stdout
            process.stdin.write(line)
            assert "probabilities" in process.stdout.readline()

        _time("svrnn stream", there_and_back, lines)


def _time(name: str, function: Callable[[Any], None], inputs: Sequence) -> None:
    function(inputs[0])
    times = [time.perf_counter()]
    for one in inputs:
        function(one)
        times.append(time.perf_counter())
    median, slowest = 1000 * np.percentile(np.diff(times), [50, 99])
    print(f"{name}: median {median:.3f} ms, slowest in a hundred {slowest:.3f} ms")


def surprise(tables: Path, *actions: str) -> None:
    """The area under the ROC curve over the labelled test frames. The action's frames are cut out of training."""
    labels, areas = pd.read_csv(tables / "utkinect" / "labels.csv"), []
    train, test = (_tables(tables / "utkinect" / side) for side in ("train", "test"))
    for action in actions or LEFT_OUT:
        cut = {name: table.copy() for name, table in train.items()}
        for name, table in cut.items():
            table.iloc[_frame_labels(labels, name, table.frame) == action, 1:] = np.nan
        known = labels[labels.recording.isin(train) & (labels.label != action)]
        model = svrnn_jax.train(cut, known, gaps="unlabelled", **_QUICK).model
        truth, scores = [], []
        for name, table in test.items():
            stream = svrnn_jax.Stream(model)
            scores += [stream(row)["surprise"] for row in table.to_dict("records")]
            truth += _frame_labels(labels, name, table.frame).tolist()
        labelled = np.array(truth) != ""
        areas.append(roc_auc_score(np.array(truth)[labelled] == action, np.array(scores)[labelled]))
        print(f"{action}: {areas[-1]:.3f}", flush=True)
    print(f"mean: {np.mean(areas):.3f}")


def suggest(tables: Path, *seeds: str) -> None:
    """Test accuracy from a tenth of the labels, and with more. The true labels answer the suggestions."""
    labels = pd.read_csv(tables / "sbu" / "labels.csv")
    train, test = (svrnn_jax.read(tables / "sbu" / side) for side in ("train", "test"))
    pool, truth = (labels[labels.recording.isin([one.name for one in side])] for side in (train, test))
    for seed in map(int, seeds or "012"):
        options = _QUICK | {"settings": _QUICK["settings"] | {"seed": seed}}
        first = pool.groupby("label").sample(frac=0.1, random_state=seed)
        model = svrnn_jax.train(train, first, **options).model
        asked = svrnn_jax.suggest(model, train, first, count=len(first)).table.recording
        more = {
            "random": pool.drop(first.index).sample(len(first), random_state=seed),
            "suggested": pool[pool.recording.isin(asked)],
            "half as many suggested": pool[pool.recording.isin(asked[: len(first) // 2])],
        }
        models = {name: svrnn_jax.train(train, pd.concat([first, own]), **options).model for name, own in more.items()}
        for name, own in ({"a tenth": model} | models).items():
            print(f"seed {seed}, {name}: {svrnn_jax.evaluate(own, test, truth).metrics['mean']['accuracy']:.3f}")


def segments(tables: Path, frames: str) -> None:
    """Each action gets the label of most of its frames."""
    found, labels = pd.read_csv(frames), pd.read_csv(tables / "utkinect" / "labels.csv")
    labels = labels[labels.recording.isin(found.recording)]
    votes = [
        found[(found.recording == row.recording) & found.frame.between(row.start, row.end)].label.mode()[0]
        for row in labels.itertuples()
    ]
    print(f"f1_at_100: {f1(labels.label, votes):.3f}")


def _tables(folder: Path) -> dict[str, pd.DataFrame]:
    return {path.stem: pd.read_csv(path) for path in sorted(folder.glob("*.csv"))}


def _frame_labels(labels: pd.DataFrame, name: str, frames: pd.Series) -> np.ndarray:
    found = np.full(len(frames), "", object)
    for row in labels[labels.recording == name].itertuples():
        found[frames.between(row.start, row.end)] = row.label
    return found


if __name__ == "__main__":
    figures: dict[str, Any] = {one.__name__: one for one in (latency, surprise, suggest, segments)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figure", choices=figures)
    parser.add_argument("tables", type=Path)
    parser.add_argument("rest", nargs="*")
    arguments = parser.parse_args()
    set_up_process()
    figures[arguments.figure](arguments.tables, *arguments.rest)
