"""What the TFDS builders of all benchmarks share. None of them needs TensorFlow."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from filelock import FileLock

from svrnn_jax.data.datasets.files import Source, size_caveats
from svrnn_jax.data.recording import Dataset, Recording, Schema
from svrnn_jax.storage import cache_dir

type Example = dict[str, Any]


class FileBuilder(tfds.core.GeneratorBasedBuilder):
    """A builder over text files that have been found already. Call `download_and_prepare`, then `as_data_source`.

    Args:
        files: Every file that the examples are made from, by key.
        splits: The names of the examples in each split.
        features: The TFDS features of an example, apart from its name.
        **kwargs: Passed to TFDS's builder.
    """

    VERSION = tfds.core.Version("1.1.0")
    TITLE: ClassVar[str]
    CREDIT: ClassVar[str]

    def __init__(self, files: dict[str, Source], splits: dict[str, list[str]], features: dict, **kwargs: Any) -> None:
        self.files, self.splits, self.features = files, splits, features
        # Prepared data is filed under its contents, so an edited file is never answered from the cache.
        digest = hashlib.sha256()
        for key, file in sorted(files.items()):
            digest.update(f"{key}\0{file.text}\0".encode())
        kwargs.setdefault("data_dir", cache_dir() / "tfds" / digest.hexdigest()[:16])
        # ArrayRecord, the other format that needs no TensorFlow, has no build for Windows.
        super().__init__(file_format="parquet", **kwargs)

    def parse_example(self, name: str) -> Example:
        """Parse the features of one example from `files`."""
        raise NotImplementedError

    def download_and_prepare(self, **kwargs: Any) -> None:
        """Prepare the data as TFDS does, but without looking for a prepared copy in Google's storage."""
        kwargs.setdefault("download_config", tfds.download.DownloadConfig(try_download_gcs=False))
        super().download_and_prepare(**kwargs)

    def read(self) -> dict[str, Example]:
        """Prepare the data if need be, and give the examples of all splits, sorted by name."""
        cache_dir().mkdir(parents=True, exist_ok=True)
        tfds.disable_progress_bar()
        # TFDS announces its work on stdout, which is for results.
        with FileLock(cache_dir() / f"{self.name}.lock"), redirect_stdout(io.StringIO()):
            self.download_and_prepare()
        examples = {row["name"].decode(): row for split in self.splits for row in self.as_data_source(split=split)}
        return dict(sorted(examples.items()))

    def cross_validation(
        self, schema: Schema, recordings: list[Recording], published: int, caveats: tuple[str, ...] = (), **fields: Any
    ) -> Dataset:
        """Make the `Dataset` in which each split is the test side of one fold.

        Args:
            schema: What the recordings' numbers mean.
            recordings: One for each example, under the same name.
            published: The number of recordings in the published data. A copy of another size gets a caveat.
            caveats: Any other caveats.
            **fields: Any other fields of `Dataset`.
        """
        folds = [frozenset(names) for names in self.splits.values()]
        caveats = (*caveats, *size_caveats(len(recordings), published))
        return Dataset(self.TITLE, self.CREDIT, schema, recordings, folds, caveats, **fields)

    def _info(self) -> tfds.core.DatasetInfo:
        features = tfds.features.FeaturesDict({"name": tfds.features.Text(), **self.features})
        description = (self.__doc__ or "").splitlines()[0]
        return tfds.core.DatasetInfo(builder=self, description=description, features=features, citation=self.CREDIT)

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[str, Example]]]:
        return {split: self._generate_examples(names) for split, names in self.splits.items()}

    def _generate_examples(self, names: list[str]) -> Iterator[tuple[str, Example]]:
        return ((name, {"name": name, **self.parse_example(name)}) for name in names)


def sequence(dtype: type[np.generic], *shape: int) -> tfds.features.Tensor:
    """Declare the TFDS feature of an array that has any number of frames, each of this `shape`."""
    return tfds.features.Tensor(shape=(None, *shape), dtype=dtype, encoding="bytes")
