"""SBU Kinect Interaction: classify, recognise early, forecast and synthesise two people, over five folds.

    python -m experiments.main --config=configs/sbu.py                the recipe
    python -m experiments.main --config=configs/sbu.py:derived        the settings that `svrnn train DATA` derives
    python -m experiments.main --config=configs/sbu.py:few_labels     from a tenth of the labels
    python -m experiments.main --config=configs/sbu.py:paper          the paper's set-up for classification
    python -m experiments.main --config=configs/sbu.py:paper,motion   the paper's set-up for forecasting

docs/results.md has the figures and times to expect.
"""

from ml_collections import ConfigDict

from svrnn_jax.errors import UserError
from svrnn_jax.evaluation.metrics import squared_error_name
from svrnn_jax.evaluation.paper import paper_motion, paper_set_up
from svrnn_jax.evaluation.settings import default_config, derived_config, read_variants, type_config

# The ME-SVRNN's column of the paper's Table 5, at frames 4, 6, 8 and 10.
TABLE_5 = {
    "approaching": (0.17, 0.37, 0.55, 0.72),
    "punching": (0.34, 0.63, 0.81, 1.00),
    "hugging": (0.30, 0.61, 0.80, 1.00),
    "pushing": (0.19, 0.35, 0.45, 0.56),
    "kicking": (0.37, 0.71, 0.90, 1.14),
}


def get_config(variants: str = "") -> ConfigDict:
    chosen = read_variants(variants, ("paper", "motion", "few_labels", "derived"))
    if "motion" in chosen and "paper" not in chosen:
        raise UserError('"motion" is the paper\'s forecasting set-up. Use configs/sbu.py:paper,motion.')
    if "derived" in chosen and len(chosen) > 1:
        raise UserError('"derived" combines with no other variant. Use configs/sbu.py:derived.')
    config = derived_config() if "derived" in chosen else default_config()
    config.data.name = "sbu"
    errors = {
        squared_error_name(action, frame): error
        for action, row in TABLE_5.items()
        for frame, error in zip((4, 6, 8, 10), row, strict=True)
    }
    config.evaluation.published = {"paper": {"accuracy": 0.910} | errors, "best published": {"accuracy": 0.984}}
    if "paper" in chosen:
        _paper(config)
    elif "derived" not in chosen:
        _recipe(config)
    if "motion" in chosen:
        paper_motion(config)
        config.evaluation.synthesis = True
    if "few_labels" in chosen:
        _few_labels(config, self_train="paper" not in chosen)
    return config


def _recipe(config: ConfigDict) -> None:
    config.model.types.person = type_config(sees=("person",), features="body", likelihood="laplace")
    config.pipeline.passes.mirror = True
    # Late starts keep the classifier from deciding on the opening pose alone.
    config.training.batch.update(rows=7, frames=64, late_start=0.55, speed=0.6)
    config.training.augmentation.update(hide=0.05, stretch=0.1, offset=0.02)
    config.training.objective.dropout = 0.05
    config.model.synthesiser_width = 128
    config.evaluation.synthesis = True


def _few_labels(config: ConfigDict, self_train: bool) -> None:
    config.data.label_fraction = 0.1
    config.model.synthesiser_width = 0
    config.evaluation.update(supervised_only=True, synthesis=False)
    config.evaluation.published = {}
    if self_train:
        config.training.update(steps=400, self_training=2)
        config.training.batch.update(stretches=0.6, late_start=0.3)
        config.training.augmentation.update(stretch=0.18, offset=0.03)


def _paper(config: ConfigDict) -> None:
    """Sections 5.4, 7.3 and 7.4. The paper gives no batch size, number of steps or smoothing window."""
    config.data.roles = True
    model = config.model
    model.types.active = type_config(sees=("passive",), pooling="sum")
    model.types.passive = type_config(sees=("active",), pooling="sum")
    paper_set_up(config, width=516, cells=3, runs=20)
    config.pipeline.update(smoothing=3, clip_frames=3)
    config.training.batch.update(rows=8, frames=96, labelled_frames=7)
