"""A model of video as settings and named arrays, and back."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np
from scipy.sparse import csr_array

from svrnn_jax.data.footage import SKELETON
from svrnn_jax.data.recording import Level
from svrnn_jax.kernels.mkl import Mkl
from svrnn_jax.kernels.platt import Sigmoids
from svrnn_jax.pipelines.calibration import Calibration
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.pipelines.video.model import Gallery, VideoIntake, VideoModel, VideoRecipe
from svrnn_jax.settings import Settings
from svrnn_jax.video.isa import Isa, Whitening
from svrnn_jax.video.stack import Stack
from svrnn_jax.video.words import Codebook

Arrays = dict[str, np.ndarray]


class VideoDescription(Settings, frozen=True):
    format_version: int
    stages: tuple[str, ...]
    recipe: VideoRecipe
    intake: VideoIntake
    levels: tuple[Level, ...]
    calibration: dict[str, Calibration]
    trained_on: tuple[str, ...]
    machines: tuple[str, ...]
    kernels: tuple[tuple[int, float], ...]
    """The bins and the width of each."""
    mirrored: bool
    svrnns: int
    """Each is a model of its own, in `svrnn_<k>/`."""
    arrays: dict[str, tuple[str, tuple[int, ...]]]
    """The type and shape of each."""
    checksum: str = ""


def to_stored(model: VideoModel, version: int) -> tuple[VideoDescription, Arrays]:
    parts: dict[str, dict] = {}
    for name, (stack, centres, mirror) in model.codebooks.items():
        second = {"mirror": mirror, "mean": stack.second.whitening.mean, "whitening": stack.second.whitening.matrix}
        parts[name] = {"first": stack.filters, "bias": stack.bias, "second": stack.second.filters, "centres": centres}
        parts[name] |= second | ({"components": model.components[name]} if model.components else {})
    for index, (own, _) in enumerate(model.galleries.values()):
        parts[f"kernel_{index}"] = {"data": own.data, "indices": own.indices, "indptr": own.indptr}
    for name, machines in model.machines.items():
        for index, level in enumerate(model.levels):
            fields = machines[level.name]._asdict()
            parts[f"svm_{name}_{index}"] = fields.pop("sigmoids")._asdict() | fields
    arrays = {f"{part}_{name}": jax.numpy.asarray(array) for part, own in parts.items() for name, array in own.items()}
    return VideoDescription(
        version,
        ("isa", *["svrnn"] * bool(model.svrnns), *["mkl"] * bool(model.machines)),
        *(model.recipe, model.expects, model.levels, model.calibration, model.trained_on, tuple(model.machines)),
        tuple((own.shape[1], width) for own, width in model.galleries.values()),
        model.mirrored,
        len(model.svrnns),
        {name: (array.dtype.name, array.shape) for name, array in arrays.items()},
    ), arrays  # type: ignore[return-value]


def from_stored(stored: VideoDescription, arrays: Mapping[str, jax.Array], svrnns: Sequence[Predictor]) -> VideoModel:
    """Raises KeyError or ValueError if the arrays do not fit."""

    def on_host(part: str, *names: str) -> list[np.ndarray]:
        return [np.array(arrays[f"{part}_{name}"]) for name in names]

    model = VideoModel(
        *(stored.recipe, stored.intake, stored.levels, {}),
        mirrored=stored.mirrored,
        svrnns=tuple(svrnns),
        calibration=stored.calibration,
        trained_on=stored.trained_on,
    )
    for name in (name for name in stored.intake.modalities if name != SKELETON):
        first, bias, mean, matrix, second, centres = (
            arrays[f"{name}_{part}"] for part in ("first", "bias", "mean", "whitening", "second", "centres")
        )
        model.codebooks[name] = Codebook(
            Stack(first, bias, Isa(Whitening(mean, matrix), second)), centres, arrays[f"{name}_mirror"]
        )
        if stored.recipe.classifier == "svrnn":
            [model.components[name]] = on_host(name, "components")
    for index, (bins, width) in enumerate(stored.kernels):
        data, indices, starts = on_host(f"kernel_{index}", "data", "indices", "indptr")
        histograms = csr_array((data, indices, starts), (len(starts) - 1, bins))
        histograms.check_format()
        model.galleries[model.kernel_names[index]] = Gallery(histograms, width)
    for name in stored.machines:
        model.machines[name] = {}
        for index, level in enumerate(stored.levels):
            weights, duals, offsets, *line = on_host(f"svm_{name}_{index}", *Mkl._fields[:3], *Sigmoids._fields)
            model.machines[name][level.name] = Mkl(weights, duals, offsets, Sigmoids(*line))
    return model
