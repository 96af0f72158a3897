"""SBU Kinect Interaction (Yun, Honorio, Chattopadhyay, Berg and Samaras, CVPR Workshops 2012), as a TFDS builder.

`sbu_active_person.csv` holds the roles listed in section 7.6 of the SVRNN paper (Bütepage, Kjellström and Kragic).
"""

import csv
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from jaxtyping import Float, Int

from svrnn_jax.data.datasets import Data, kinect
from svrnn_jax.data.datasets.builder import Example, FileBuilder, sequence
from svrnn_jax.data.datasets.files import Part, Source, find_part, number_table
from svrnn_jax.data.recording import Dataset, EntityType, Level, Recording, Schema
from svrnn_jax.errors import UserError

URL = "http://vision.cs.stonybrook.edu/~kiwon/Datasets/SBU_Kinect_Interactions"
CLASSES = ("approaching", "departing", "kicking", "pushing", "shaking hands", "hugging", "exchanging", "punching")
FOLDS = {
    "fold_1": ("s01s02", "s03s04", "s05s02", "s06s04"),
    "fold_2": ("s02s03", "s02s07", "s03s05", "s05s03"),
    "fold_3": ("s01s03", "s01s07", "s07s01", "s07s03"),
    "fold_4": ("s02s01", "s02s06", "s03s02", "s03s06"),
    "fold_5": ("s04s02", "s04s03", "s04s06", "s06s02", "s06s03"),
}
"""The published folds. A set such as `s01s02` holds the recordings of one pair of people."""
NO_ROLE = -1
"""The `active_person` of a recording that the paper does not list."""


class Sbu(FileBuilder):
    """Skeletons of two people in eight kinds of interaction, in metres, at 15 frames a second.

    There is one split for each fold.

    Args:
        source: The folder that holds `sbu/`. Sets that are not there are downloaded.
        url: Where to download from.
    """

    TITLE = "SBU Kinect Interaction"
    CREDIT = "Yun, Honorio, Chattopadhyay, Berg and Samaras, CVPR Workshops 2012"

    def __init__(self, source: Path | None = None, url: str = URL, **kwargs: Any) -> None:
        sets = [find_set(pair, source, url) for pairs in FOLDS.values() for pair in pairs]
        files = {name: file for files in sets for name, file in files.items()}
        splits = {fold: [name for name in files if name.startswith(pairs)] for fold, pairs in FOLDS.items()}
        features = {
            "frames": sequence(np.int32),
            "joints": sequence(np.float32, 2, kinect.SIZE),
            "label": tfds.features.ClassLabel(names=CLASSES),
            "active_person": tfds.features.Scalar(np.int32),
        }
        super().__init__(files, splits, features, **kwargs)

    def parse_example(self, name: str) -> Example:
        """Parse the recording named `<set>/<class>/<take>`."""
        frames, joints = parse(self.files[name])
        label = int(name.split("/")[1]) - 1
        return {"frames": frames, "joints": joints, "label": label, "active_person": active_people().get(name, NO_ROLE)}


def find_set(pair: str, data_dir: Path | None, url: str) -> dict[str, Source]:
    """Read the files of one pair of people, by recording name, from `data_dir/sbu` or else from `url`."""
    for take in (data_dir / "sbu" / pair).glob("0[1-8]/[0-9][0-9][0-9]") if data_dir else ():
        if not (take / "skeleton_pos.txt").is_file():
            raise UserError(f"{take / 'skeleton_pos.txt'} is missing. Unpack the published {pair}.zip again.")
    part = Part(f"{pair}.zip", r"(0[1-8]/\d\d\d)/skeleton_pos\.txt", "01/001/skeleton_pos.txt", pair)
    return {f"{pair}/{take}": file for take, file in find_part("sbu", Sbu.TITLE, part, data_dir, url).items()}


def parse(source: Source) -> tuple[Int[np.ndarray, "time"], Float[np.ndarray, "time 2 size"]]:
    """Parse a `skeleton_pos.txt` into frame numbers and both people's joints, converted to metres."""
    lines, table = number_table(source, 1 + 2 * kinect.SIZE, largest=100, numbered=True)
    if (repeated := np.diff(table[:, 0]) == 0).any():
        row = 1 + repeated.argmax()
        raise source.fault(lines[row], f"frame numbers must be whole and rising, but this one is {table[row, 0]:g}")
    metres = table[:, 1:].reshape(-1, 3) * [-2.56, -1.92, 1.28] + [1.28, 0.96, 0]
    return table[:, 0].astype(np.int32), metres.reshape(len(table), 2, -1).astype(np.float32)


@cache
def active_people() -> dict[str, int]:
    """Read who starts the action (0 or 1), by recording. The paper does not list the set `s04s02`."""
    with Path(__file__).with_name("sbu_active_person.csv").open(encoding="utf-8") as file:
        return {f"{row['set']}/{row['class']}/{row['take']}": int(row["active_person"]) for row in csv.DictReader(file)}


def load(settings: Data, data_dir: Path | None) -> Dataset:
    """Load SBU from `data_dir/sbu`, with its five published folds."""
    builder = Sbu(data_dir, settings.url or URL)
    recordings = [_recording(name, example, settings.roles) for name, example in builder.read().items()]
    types = tuple(EntityType(name, kinect.SIZE, kinect.SKELETON) for name in recordings[0].values)
    schema = Schema(types, (Level("action", CLASSES),), fps=15.0)
    caveats = ("The model is told who is active and who is passive.",) if settings.roles else ()
    leaders = {name: f"person_{person}" for name, person in active_people().items()}
    return builder.cross_validation(schema, recordings, published=282, caveats=caveats, leaders=leaders)


def _recording(name: str, example: Example, roles: bool) -> Recording:
    """Make a recording of two people of one type or, with `roles`, of the types `active` and `passive`."""
    active = 0 if example["active_person"] == NO_ROLE else int(example["active_person"])
    types = {"active": [active], "passive": [1 - active]} if roles else {"person": [0, 1]}
    values = {entity_type: example["joints"].take(people, axis=1) for entity_type, people in types.items()}
    entities = {entity_type: tuple(f"person_{person}" for person in people) for entity_type, people in types.items()}
    labels = {"action": np.full((len(example["frames"]), 1), example["label"], np.int32)}
    return Recording(name, example["frames"], values, entities, labels, subjects=(name[:3], name[3:6]))
