"""What the TFDS builders of all benchmarks share. None of them needs TensorFlow."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from filelock import FileLock

from svrnn_jax.data.datasets.files import Source
from svrnn_jax.storage import cache_dir

Example = dict[str, Any]


class FileBuilder(tfds.core.GeneratorBasedBuilder):
    """A builder over text files that have been found already. Call `download_and_prepare`, then `as_data_source`."""

    VERSION = tfds.core.Version("1.1.0")
    CREDIT: ClassVar[str]

    def __init__(self, files: dict[str, Source], **kwargs: Any) -> None:
        self.files = files
        # Prepared data is filed under its contents, so an edited file is never answered from the cache.
        digest = hashlib.sha256()
        for key, file in sorted(files.items()):
            digest.update(f"{key}\0{file.text}\0".encode())
        kwargs.setdefault("data_dir", cache_dir() / "tfds" / digest.hexdigest()[:16])
        # ArrayRecord, the other format that needs no TensorFlow, has no build for Windows.
        super().__init__(file_format="parquet", **kwargs)

    def features(self) -> dict[str, Any]:
        """The features of an example, apart from its name."""
        raise NotImplementedError

    def names(self) -> dict[str, list[str]]:
        """The recordings of each split."""
        raise NotImplementedError

    def example(self, name: str) -> Example:
        raise NotImplementedError

    def download_and_prepare(self, **kwargs: Any) -> None:
        kwargs.setdefault("download_config", tfds.download.DownloadConfig(try_download_gcs=False))
        super().download_and_prepare(**kwargs)

    def read(self) -> dict[str, dict[str, Example]]:
        """Prepare the data if need be, and give every example by split and by name."""
        cache_dir().mkdir(parents=True, exist_ok=True)
        tfds.disable_progress_bar()
        # TFDS announces its work on stdout, which is for results.
        with FileLock(cache_dir() / f"{self.name}.lock"), redirect_stdout(io.StringIO()):
            self.download_and_prepare()
        return {
            split: {example["name"].decode(): example for example in self.as_data_source(split=split)}
            for split in self.names()
        }

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=(self.__doc__ or "").splitlines()[0],
            features=tfds.features.FeaturesDict({"name": tfds.features.Text(), **self.features()}),
            citation=self.CREDIT,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[str, Example]]]:
        return {split: self._generate_examples(names) for split, names in self.names().items()}

    def _generate_examples(self, names: list[str]) -> Iterator[tuple[str, Example]]:
        for name in names:
            yield name, {"name": name, **self.example(name)}


def sequence(dtype: type[np.generic], *shape: int) -> tfds.features.Tensor:
    """The feature of an array whose first axis has any length."""
    return tfds.features.Tensor(shape=(None, *shape), dtype=dtype, encoding="bytes")
