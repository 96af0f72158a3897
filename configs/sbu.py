"""SBU Kinect Interaction: classify, recognise early and forecast two people, over five folds.

    python -m experiments.main --config=configs/sbu.py                the recipe
    python -m experiments.main --config=configs/sbu.py:paper          the paper's set-up for classification
    python -m experiments.main --config=configs/sbu.py:paper,motion   the paper's set-up for forecasting

docs/results.md has the figures and times to expect.
"""

from ml_collections import ConfigDict

from svrnn_jax.errors import UserError
from svrnn_jax.evaluation.metrics import squared_error_name
from svrnn_jax.evaluation.settings import default_config, read_variants, type_config

# The ME-SVRNN's column of the paper's Table 5, at frames 4, 6, 8 and 10.
TABLE_5 = {
    "approaching": (0.17, 0.37, 0.55, 0.72),
    "punching": (0.34, 0.63, 0.81, 1.00),
    "hugging": (0.30, 0.61, 0.80, 1.00),
    "pushing": (0.19, 0.35, 0.45, 0.56),
    "kicking": (0.37, 0.71, 0.90, 1.14),
}


def get_config(variants: str = "") -> ConfigDict:
    chosen = read_variants(variants, ("paper", "motion"))
    if chosen == {"motion"}:
        raise UserError('"motion" is the paper\'s forecasting set-up. Use configs/sbu.py:paper,motion.')
    config = default_config()
    config.data.name = "sbu"
    errors = {
        squared_error_name(action, frame): error
        for action, row in TABLE_5.items()
        for frame, error in zip((4, 6, 8, 10), row, strict=True)
    }
    config.evaluation.published = {"paper": {"accuracy": 0.910} | errors, "best published": {"accuracy": 0.984}}
    if "paper" in chosen:
        _paper(config)
    else:
        _recipe(config)
    if "motion" in chosen:
        _motion(config)
    return config


def _recipe(config: ConfigDict) -> None:
    config.model.types.person = type_config(sees=("person",), features="body", likelihood="laplace")
    config.pipeline.passes.mirror = True
    # Late starts keep the classifier from deciding on the opening pose alone.
    config.training.batch.update(rows=7, frames=64, late_start=0.55, speed=0.6)
    config.training.augmentation.update(hide=0.05, stretch=0.1, offset=0.02)
    config.training.objective.dropout = 0.05


def _paper(config: ConfigDict) -> None:
    """Sections 5.4, 7.3 and 7.4. The paper gives no batch size, number of steps or smoothing window."""
    config.data.roles = True
    model, training = config.model, config.training
    model.types.active = type_config(sees=("passive",), pooling="sum")
    model.types.passive = type_config(sees=("active",), pooling="sum")
    model.update(encoder_layers=(516,), mixing_layers=(), cell_layers=(516, 516, 516), cell_sees_others=True)
    model.update(label_width=516, latent_layers=(516, 516), latent_size=516, decoder_layers=(1032, 1032))
    model.update(activation="tanh", scene_pooling="sum", decoder_sees_last_frame=False)
    config.pipeline.update(smoothing=3, clip_frames=3)
    config.pipeline.passes.update(samples=20, temperature=0.1)
    training.steps = 2000
    training.batch.update(rows=8, frames=96, late_start=0.0, speed=0.0, labelled_frames=7)
    training.augmentation.update(mirror=0.0, turn=0.0, stretch=0.0, offset=0.0)
    training.objective.update(bound_weight=1.0, label_prior="uniform", label_smoothing=0.0, feed_rate=1.0)
    training.objective.update(temperature=0.1, dropout=0.1, rollouts=0)
    training.optimiser.update(learning_rate=1e-3, warmup_steps=0, schedule="constant", weight_decay=0.0)
    training.optimiser.update(clip=5.0, clip_by="value")


def _motion(config: ConfigDict) -> None:
    """Windows of 16 frames, of which the last three are labelled and the last ten are predicted from the first six."""
    training = config.training
    training.batch.update(rows=32, frames=16, window=16, late_start=1.0, labelled_frames=3)
    training.objective.update(rollouts=1, rollout_context=6, rollout_frames=10)
    training.optimiser.learning_rate = 5e-4
