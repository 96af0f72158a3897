"""MSR Action3D from depth video: odd subjects train, and even ones test.

    python -m experiments.main --config=configs/msr_action3d.py            stacked ISA, words and multi-kernel SVMs
    python -m experiments.main --config=configs/msr_action3d.py:fused      with the SVRNN on skeletons as a kernel
    python -m experiments.main --config=configs/msr_action3d.py:online     the SVRNN on words, with no skeleton
    python -m experiments.main --config=configs/msr_action3d.py:frames_4   the study of block length; also 10 and 2

docs/results.md has the figures and times to expect.
"""

from ml_collections import ConfigDict

from svrnn_jax.evaluation.settings import read_variants, video_config
from svrnn_jax.pipelines.video.model import FUSED_NORM

# The frames of the first layer's blocks, and of the second's.
LENGTHS = {"frames_10": (10, 14), "frames_4": (4, 6), "frames_2": (2, 4)}


def get_config(variants: str = "") -> ConfigDict:
    chosen = read_variants(variants, ("fused", "online", *LENGTHS))
    config = video_config()
    config.data.update(name="msr_action3d", skeletons="fused" in chosen)
    if "fused" in chosen:
        config.video.svm.norm = FUSED_NORM
    if "online" in chosen:
        config.video.classifier = "svrnn"
    for inner, outer in (lengths for name, lengths in LENGTHS.items() if name in chosen):
        config.video.blocks.update(inner=(inner, 16, 16), outer=(outer, 20, 20), stride=(outer - inner, 4, 4))
    return config
