"""SBU Kinect Interaction (Yun, Honorio, Chattopadhyay, Berg and Samaras, CVPR Workshops 2012), as a TFDS builder.

`sbu_active_person.csv` holds the roles listed in section 7.6 of the SVRNN paper (Bütepage, Kjellström and Kragic).
"""

import csv
import hashlib
import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from filelock import FileLock

from svrnn_jax.data.datasets import Data, kinect, sbu_files
from svrnn_jax.data.recording import Dataset, EntityType, Level, Recording, Schema
from svrnn_jax.storage import cache_dir

CLASSES = ("approaching", "departing", "kicking", "pushing", "shaking hands", "hugging", "exchanging", "punching")
FOLDS = {
    "fold_1": ("s01s02", "s03s04", "s05s02", "s06s04"),
    "fold_2": ("s02s03", "s02s07", "s03s05", "s05s03"),
    "fold_3": ("s01s03", "s01s07", "s07s01", "s07s03"),
    "fold_4": ("s02s01", "s02s06", "s03s02", "s03s06"),
    "fold_5": ("s04s02", "s04s03", "s04s06", "s06s02", "s06s03"),
}
RECORDINGS = 282
CREDIT = "Yun, Honorio, Chattopadhyay, Berg and Samaras, CVPR Workshops 2012"
NO_ROLE = -1


class Sbu(tfds.core.GeneratorBasedBuilder):
    """One split for each fold. It needs no TensorFlow: call `download_and_prepare`, then `as_data_source`.

    Args:
        source: the folder that holds `sbu/`. Sets that are not there are downloaded.
        url: where to download from.
    """

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, source: Path | None = None, url: str = sbu_files.URL, **kwargs: Any) -> None:
        self._sources = {
            fold: {name: file for pair in pairs for name, file in sbu_files.find_set(pair, source, url).items()}
            for fold, pairs in FOLDS.items()
        }
        # Prepared data is filed under its contents, so an edited file is never answered from the cache.
        contents = [(name, file.text) for files in self._sources.values() for name, file in files.items()]
        kwargs.setdefault("data_dir", cache_dir() / "tfds" / hashlib.sha256(repr(contents).encode()).hexdigest()[:16])
        super().__init__(file_format="array_record", **kwargs)

    def download_and_prepare(self, **kwargs: Any) -> None:
        kwargs.setdefault("download_config", tfds.download.DownloadConfig(try_download_gcs=False))
        super().download_and_prepare(**kwargs)

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            "name": tfds.features.Text(),
            "frames": tfds.features.Tensor(shape=(None,), dtype=np.int32, encoding="bytes"),
            "joints": tfds.features.Tensor(shape=(None, 2, kinect.SIZE), dtype=np.float32, encoding="bytes"),
            "label": tfds.features.ClassLabel(names=CLASSES),
            "active_person": tfds.features.Scalar(np.int32),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description="Skeletons of two people in eight kinds of interaction, in metres, at 15 frames a second.",
            features=tfds.features.FeaturesDict(features),
            citation=CREDIT,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[str, dict[str, Any]]]]:
        return {fold: self._generate_examples(files) for fold, files in self._sources.items()}

    def _generate_examples(self, files: dict[str, sbu_files.Source]) -> Iterator[tuple[str, dict[str, Any]]]:
        active = active_people()
        for name, file in files.items():
            frames, joints = sbu_files.parse(file)
            example = {"name": name, "frames": frames, "joints": joints, "label": int(name.split("/")[1]) - 1}
            yield name, example | {"active_person": active.get(name, NO_ROLE)}


def active_people() -> dict[str, int]:
    """Who starts the action (0 or 1), by recording. The paper does not list the set `s04s02`."""
    with Path(__file__).with_name("sbu_active_person.csv").open(encoding="utf-8") as file:
        return {f"{row['set']}/{row['class']}/{row['take']}": int(row["active_person"]) for row in csv.DictReader(file)}


def load(settings: Data, data_dir: Path | None) -> Dataset:
    cache_dir().mkdir(parents=True, exist_ok=True)
    tfds.disable_progress_bar()
    # TFDS announces its one second of work on stdout, which is for results.
    with FileLock(cache_dir() / "sbu.lock"), redirect_stdout(io.StringIO()):
        builder = Sbu(data_dir, settings.url or sbu_files.URL)
        builder.download_and_prepare()
    folds = [[_recording(example, settings.roles) for example in builder.as_data_source(split=fold)] for fold in FOLDS]
    recordings = sorted((recording for fold in folds for recording in fold), key=lambda recording: recording.name)
    types = tuple(EntityType(name, kinect.SIZE, kinect.SKELETON) for name in recordings[0].values)
    caveats = ["The model is told who is active and who is passive."] if settings.roles else []
    if len(recordings) != RECORDINGS:
        caveats.append(f"This copy has {len(recordings)} recordings, where the published data has {RECORDINGS}.")
    return Dataset(
        "SBU Kinect Interaction",
        CREDIT,
        Schema(types, (Level("action", CLASSES),), fps=15.0),
        recordings,
        [frozenset(recording.name for recording in fold) for fold in folds],
        tuple(caveats),
    )


def _recording(example: dict[str, Any], roles: bool) -> Recording:
    name, joints = example["name"].decode(), example["joints"]
    values = {"person": joints}
    entities: dict[str, tuple[str, ...]] = {"person": ("person_0", "person_1")}
    if roles:
        active = 0 if example["active_person"] == NO_ROLE else int(example["active_person"])
        places = {"active": active, "passive": 1 - active}
        values = {role: joints[:, [place]] for role, place in places.items()}
        entities = {role: (f"person_{place}",) for role, place in places.items()}
    labels = {"action": np.full((len(joints), 1), example["label"], np.int32)}
    return Recording(name, example["frames"], values, entities, labels, subjects=(name[:3], name[3:6]))
