"""The reader behind both motion-capture benchmarks, whose files are rows of exponential maps."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from svrnn_jax.data.datasets.builder import Example, FileBuilder, sequence
from svrnn_jax.data.datasets.files import number_table
from svrnn_jax.data.recording import Dataset, EntityType, Level, Recording, Schema
from svrnn_jax.data.rig import STILL, Rig, Tree, mirror_map
from svrnn_jax.errors import UserError


class MocapBuilder(FileBuilder):
    """Files named `<action>_<take>`, in the splits `train` and `test`. Only their even rows are kept."""

    TITLE: ClassVar[str]
    ACTIONS: ClassVar[tuple[str, ...]]
    JOINTS: ClassVar[int]
    MIRROR_PAIRS: ClassVar[Sequence[tuple[int, int]]]
    FPS: ClassVar[float]
    """Of the rows that are kept."""
    TEST_FOLDER: ClassVar[str]

    def features(self) -> dict[str, Any]:
        return {"rows": sequence(np.float32, 3 + 3 * self.JOINTS)}

    def names(self) -> dict[str, list[str]]:
        test = [name for name in self.files if name.startswith(f"{self.TEST_FOLDER}/")]
        splits = {"train": [name for name in self.files if name not in test], "test": test}
        for split, names in splits.items():
            for action in sorted({*map(action_of, self.files)} - {*map(action_of, names)}):
                place = next(file.place for name, file in self.files.items() if action_of(name) == action)
                raise UserError(f'{place} is there, but no {split} file of "{action}". Add the missing files.')
        return splits

    def example(self, name: str) -> Example:
        return {"rows": number_table(self.files[name], 3 + 3 * self.JOINTS, largest=1e5)[1][::2].astype(np.float32)}

    def subject(self, name: str) -> str:
        raise NotImplementedError

    def values(self, rows: np.ndarray) -> np.ndarray:
        """What the model is given of a file's rows."""
        return rows


def action_of(name: str) -> str:
    return re.sub(r".*/|_\d+$", "", name)


def load_mocap(builder: MocapBuilder, tree: Tree | None) -> Dataset:
    """The recordings hold only the columns that move in the training files."""
    splits = builder.read()
    rows = {name: builder.values(example["rows"]) for split in splits.values() for name, example in split.items()}
    training = np.concatenate([rows[name] for name in sorted(splits["train"])])
    rig = Rig(
        np.flatnonzero(np.nanstd(training, axis=0, dtype=float) >= STILL),
        np.nanmean(training, axis=0, dtype=float),
        tree,
    )
    actions = tuple(action for action in builder.ACTIONS if action in {*map(action_of, rows)})
    recordings = [
        Recording(
            name,
            2 * np.arange(len(own)),
            {"person": own[:, None, rig.columns]},
            {"person": ("person",)},
            {"action": np.full((len(own), 1), actions.index(action_of(name)), np.int32)},
            (builder.subject(name),),
        )
        for name, own in sorted(rows.items())
    ]
    person = EntityType(
        "person", len(rig.columns), mirror=mirror_map(rig.columns, builder.JOINTS, builder.MIRROR_PAIRS)
    )
    schema = Schema((person,), (Level("action", actions),), builder.FPS)
    dataset = Dataset(builder.TITLE, builder.CREDIT, schema, recordings, [frozenset(splits["test"])], rig=rig)
    if len(actions) == len(builder.ACTIONS):
        return dataset
    return replace(dataset, caveats=(f"This copy has {len(actions)} of the {len(builder.ACTIONS)} published actions.",))
