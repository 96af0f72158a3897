"""The builder behind both motion-capture benchmarks, whose files are rows of exponential maps."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from svrnn_jax.data.datasets.builder import Example, FileBuilder, sequence
from svrnn_jax.data.datasets.files import Source, number_table
from svrnn_jax.data.recording import Dataset, EntityType, Level, Recording, Schema
from svrnn_jax.data.rig import STILL, Rig, Tree, mirror_map
from svrnn_jax.errors import UserError


class MocapBuilder(FileBuilder):
    """A builder over files named `<action>_<take>`, of which only the even rows are kept.

    Args:
        files: The files, by their path without its suffix.
        test_folder: The folder of the split `test`. All other files are in `train`.
    """

    ACTIONS: ClassVar[tuple[str, ...]]
    JOINTS: ClassVar[int]
    MIRROR_PAIRS: ClassVar[Sequence[tuple[int, int]]]
    FPS: ClassVar[float]
    """The rate of the rows that are kept."""

    def __init__(self, files: dict[str, Source], test_folder: str, **kwargs: Any) -> None:
        test = [name for name in files if name.startswith(f"{test_folder}/")]
        splits = {"train": [name for name in files if name not in test], "test": test}
        for split, names in splits.items():
            if missing := sorted(set(map(_action, files)) - set(map(_action, names))):
                place = next(file.place for name, file in files.items() if _action(name) == missing[0])
                raise UserError(f'{place} is there, but no {split} file of "{missing[0]}". Add the missing files.')
        super().__init__(files, splits, {"rows": sequence(np.float32, 3 + 3 * self.JOINTS)}, **kwargs)

    def parse_example(self, name: str) -> Example:
        """Parse the even rows of one file."""
        _, rows = number_table(self.files[name], 3 + 3 * self.JOINTS, largest=1e5)
        return {"rows": rows[::2].astype(np.float32)}

    def subject(self, name: str) -> str:
        """Name the subject of a file. Validation holds out whole subjects."""
        raise NotImplementedError

    def model_inputs(self, rows: np.ndarray) -> np.ndarray:
        """Convert a file's rows, time × columns, to what the model is given, in the same shape."""
        return rows

    def load(self, tree: Tree | None) -> Dataset:
        """Make the `Dataset`, with only the columns that move in the training files. `tree` allows animations."""
        inputs = {name: self.model_inputs(example["rows"]) for name, example in self.read().items()}
        training = np.concatenate([inputs[name] for name in sorted(self.splits["train"])])
        columns = np.flatnonzero(np.nanstd(training, axis=0, dtype=float) >= STILL)
        rig = Rig(columns, np.nanmean(training, axis=0, dtype=float), tree)
        actions = tuple(action for action in self.ACTIONS if action in map(_action, inputs))
        recordings = []
        for name, rows in inputs.items():
            frames, values = 2 * np.arange(len(rows)), {"person": rows[:, None, columns]}
            labels = {"action": np.full((len(rows), 1), actions.index(_action(name)), np.int32)}
            recordings.append(Recording(name, frames, values, {"person": ("person",)}, labels, (self.subject(name),)))
        person = EntityType("person", len(columns), mirror=mirror_map(columns, self.JOINTS, self.MIRROR_PAIRS))
        schema = Schema((person,), (Level("action", actions),), self.FPS)
        incomplete = f"This copy has {len(actions)} of the {len(self.ACTIONS)} published actions."
        caveats = () if actions == self.ACTIONS else (incomplete,)
        return Dataset(self.TITLE, self.CREDIT, schema, recordings, [frozenset(self.splits["test"])], caveats, rig=rig)


def _action(name: str) -> str:
    return re.sub(r".*/|_\d+$", "", name)
