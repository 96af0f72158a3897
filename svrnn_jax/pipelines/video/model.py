"""The settings and the parts of a model of video."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np
from jaxtyping import Float
from scipy.sparse import csr_array

from svrnn_jax.data.footage import SKELETON
from svrnn_jax.data.recording import MIN_CONFIDENCE, Gaps, Level
from svrnn_jax.kernels.mkl import Mkl, Svm
from svrnn_jax.pipelines.calibration import Calibration
from svrnn_jax.pipelines.skeleton import Predictor
from svrnn_jax.preprocess.resampling import Clock
from svrnn_jax.settings import Count, Positive, Settings, Share, Size
from svrnn_jax.video.blocks import Blocks, Extent
from svrnn_jax.video.stack import Layers
from svrnn_jax.video.words import Codebook

TOGETHER = "together"
"""The name of the SVMs over all modalities."""
FUSED_NORM = 4.0
"""`Svm.norm` where one kernel is a skeleton's. A lower one gives that kernel nearly all the weight."""


class SvrnnTraining(Settings, frozen=True):
    """Of an SVRNN on skeletons or on words. Its other settings are derived from the data."""

    steps: Count = 0
    """0 derives them."""
    width: Size = 128
    folds: Annotated[int, msgspec.Meta(ge=2)] = 5
    """For skeletons beside clips: how many SVRNNs are trained, each without the clips that it gives a kernel for."""


class VideoRecipe(Settings, frozen=True):
    seed: Annotated[Count, msgspec.Meta(lt=2**32)] = 0
    classifier: Literal["mkl", "svrnn"] = "mkl"
    """Multi-kernel SVMs label whole clips. The SVRNN on word histograms labels every frame."""
    rate: Positive = 15.0
    """Frames are skipped to come near this many a second."""
    blocks: Blocks = Blocks()
    layers: Layers = Layers()
    words: Size = 1500
    grids: Annotated[tuple[Extent, ...], msgspec.Meta(min_length=1)] = ((1, 4, 2), (1, 4, 4), (2, 4, 4), (3, 4, 3))
    """Cells in time, height and width. Each grid of each modality gives a kernel."""
    mirror: Literal["auto", "never", "always"] = "auto"
    """Whether a clip counts as the same as its mirror image. "auto" tries both on held-out training clips."""
    svm: Svm = Svm()
    components: Size = 64
    """For the SVRNN: how many principal components of a step's histogram it reads."""
    training: SvrnnTraining = SvrnnTraining()


class VideoIntake(Settings, frozen=True):
    """What a model expects of a film."""

    modalities: tuple[str, ...]
    clock: Clock = Clock()
    confidence: Share = MIN_CONFIDENCE
    gaps: Gaps = "unlabelled"


class Gallery(NamedTuple):
    """One kernel: the training clips' histograms, and its width."""

    histograms: csr_array
    width: float


@dataclass(frozen=True)
class VideoModel:
    recipe: VideoRecipe
    expects: VideoIntake
    levels: tuple[Level, ...]
    codebooks: dict[str, Codebook]
    """By modality."""
    galleries: dict[str, Gallery] = field(default_factory=dict)
    """By `kernel_names`."""
    mirrored: bool = False
    """Whether a histogram is the mean of a clip's and of its mirror image's."""
    machines: dict[str, dict[str, Mkl]] = field(default_factory=dict)
    """For `TOGETHER`, and for each modality of pictures if there are several modalities; then by level."""
    components: dict[str, Float[np.ndarray, "components words"]] = field(default_factory=dict)
    """By modality, for an SVRNN on words."""
    svrnns: tuple[Predictor, ...] = ()
    """The one on words, or those on skeletons."""
    calibration: dict[str, Calibration] = field(default_factory=dict)
    trained_on: tuple[str, ...] = ()

    @property
    def kernel_names(self) -> list[str]:
        """Each begins with its modality."""
        grids = ["×".join(map(str, grid)) for grid in self.recipe.grids]
        names = [f"{modality} {grid}" for modality in self.expects.modalities if modality != SKELETON for grid in grids]
        return names + [SKELETON] * (SKELETON in self.expects.modalities)
