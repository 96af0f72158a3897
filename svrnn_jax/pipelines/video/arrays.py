"""A model of video as settings and named arrays, and back."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np
from scipy.sparse import csr_array

from svrnn_jax.data.footage import SKELETON
from svrnn_jax.data.recording import PICTURE, Level, Schema
from svrnn_jax.kernels.mkl import Mkl
from svrnn_jax.kernels.platt import Sigmoids
from svrnn_jax.pipelines.svrnn import SvrnnPredictor
from svrnn_jax.pipelines.video.model import VideoRecipe
from svrnn_jax.pipelines.video.predictor import Gallery, VideoPredictor
from svrnn_jax.preprocess.preprocessor import Preprocessor
from svrnn_jax.settings import Settings
from svrnn_jax.video.isa import Isa, Whitening
from svrnn_jax.video.stack import Stack
from svrnn_jax.video.words import Codebook

_CODEBOOK = ("first", "bias", "mean", "whitening", "second", "centres", "mirror")
_GALLERY = ("data", "indices", "indptr")
_MACHINE = ("weights", "coefficients", "bias", "slopes", "offsets")


class StoredVideo(Settings, frozen=True):
    """What `model.json` holds of a model of video."""

    recipe: VideoRecipe
    levels: tuple[Level, ...]
    machines: tuple[str, ...]
    kernels: tuple[tuple[int, float], ...]
    """The bins and the width of each."""
    mirrored: bool
    svrnns: int
    """Each is a model of its own, in `svrnn_<k>/`."""
    arrays: dict[str, tuple[str, tuple[int, ...]]]
    """The type and shape of each."""


def to_arrays(predictor: VideoPredictor) -> tuple[StoredVideo, dict[str, jax.Array]]:
    """Take a model apart, all but its SVRNNs."""
    arrays = {}

    def put(prefix: str, names: Sequence[str], *values: jax.typing.ArrayLike) -> None:
        arrays.update({f"{prefix}_{name}": jax.numpy.asarray(value) for name, value in zip(names, values, strict=True)})

    for modality, (stack, centres, mirror) in predictor.codebooks.items():
        layers = (stack.filters, stack.bias, *stack.second.whitening, stack.second.filters)
        put(modality, _CODEBOOK, *layers, centres, mirror)
    for modality, components in predictor.components.items():
        put(modality, ["components"], components)
    for index, (histograms, _) in enumerate(predictor.galleries.values()):
        put(f"kernel_{index}", _GALLERY, histograms.data, histograms.indices, histograms.indptr)
    for name, machines in predictor.machines.items():
        for index, level in enumerate(predictor.levels):
            weights, coefficients, bias, sigmoids = machines[level.name]
            put(f"svm_{name}_{index}", _MACHINE, weights, coefficients, bias, *sigmoids or ())
    stored = StoredVideo(
        recipe=predictor.recipe,
        levels=predictor.levels,
        machines=tuple(predictor.machines),
        kernels=tuple((histograms.shape[1], width) for histograms, width in predictor.galleries.values()),
        mirrored=predictor.mirrored,
        svrnns=len(predictor.svrnns),
        arrays={name: (array.dtype.name, array.shape) for name, array in arrays.items()},
    )
    return stored, arrays


def from_arrays(
    stored: StoredVideo, preprocessor: Preprocessor, arrays: Mapping[str, jax.Array], svrnns: Sequence[SvrnnPredictor]
) -> VideoPredictor:
    """Put a model together again. Raises KeyError or ValueError if the arrays do not fit."""

    def on_host(prefix: str, names: Sequence[str]) -> list[np.ndarray]:
        return [np.array(arrays[f"{prefix}_{name}"]) for name in names]

    predictor = VideoPredictor(
        schema=Schema((PICTURE,), stored.levels),
        preprocessor=preprocessor,
        recipe=stored.recipe,
        codebooks={},
        mirrored=stored.mirrored,
        svrnns=tuple(svrnns),
    )
    for modality in (name for name in preprocessor.modalities if name != SKELETON):
        first, bias, mean, matrix, second, centres, mirror = (arrays[f"{modality}_{name}"] for name in _CODEBOOK)
        stack = Stack(first, bias, Isa(Whitening(mean, matrix), second))
        predictor.codebooks[modality] = Codebook(stack, centres, mirror)
        if stored.recipe.classifier == "svrnn":
            [predictor.components[modality]] = on_host(modality, ["components"])
    for index, (bins, width) in enumerate(stored.kernels):
        data, indices, starts = on_host(f"kernel_{index}", _GALLERY)
        histograms = csr_array((data, indices, starts), (len(starts) - 1, bins))
        histograms.check_format()
        predictor.galleries[predictor.kernel_names[index]] = Gallery(histograms, width)
    for name in stored.machines:
        for index, level in enumerate(stored.levels):
            weights, coefficients, biases, slopes, offsets = on_host(f"svm_{name}_{index}", _MACHINE)
            machine = Mkl(weights, coefficients, biases, Sigmoids(slopes, offsets))
            predictor.machines.setdefault(name, {})[level.name] = machine
    return predictor
