"""The settings of a model of video."""

from typing import Annotated, Literal

import msgspec

from svrnn_jax.kernels.mkl import Svm
from svrnn_jax.settings import Count, Positive, Settings, Size
from svrnn_jax.video.blocks import Blocks, Extent
from svrnn_jax.video.stack import Layers

FUSED_NORM = 4.0
"""`Svm.norm` where one kernel is a skeleton's. A lower one gives that kernel nearly all the weight."""


class SvrnnTraining(Settings, frozen=True):
    """The training of an SVRNN on skeletons or on words. Its other settings are derived from the data."""

    steps: Count = 0
    """0 derives them."""
    width: Size = 128
    folds: Annotated[int, msgspec.Meta(ge=2)] = 5
    """For skeletons beside clips: how many SVRNNs are trained, each without the clips that it gives a kernel for."""


class VideoRecipe(Settings, frozen=True):
    """Every stage from pictures to labels. docs/video.md has the method."""

    seed: Annotated[Count, msgspec.Meta(lt=2**32)] = 0
    """It is added to the config's `seed`."""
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
