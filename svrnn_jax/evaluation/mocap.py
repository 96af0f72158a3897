"""The config that both motion-capture benchmarks start from."""

from ml_collections import ConfigDict

from svrnn_jax.evaluation.paper import paper_motion, paper_set_up
from svrnn_jax.evaluation.settings import default_config, read_variants, type_config


def mocap_config(name: str, variants: str) -> ConfigDict:
    """Make the config of the data set `name`, for the recipe or the variant `paper`."""
    config = default_config()
    config.data.name = name
    config.evaluation.protocol = "motion"
    if read_variants(variants, ("paper",)):
        config.model.types.person = type_config()
        paper_set_up(config, width=516, cells=3, runs=20)
        paper_motion(config)
        config.evaluation.update(observed_frames=6, horizons=(2, 4, 8, 10))
        return config
    config.model.types.person = type_config(likelihood="laplace")
    config.model.update(encoder_layers=(256,), mixing_layers=(192,), cell_layers=(192,), decoder_layers=(384,))
    config.pipeline.passes.mirror = True
    training = config.training
    training.steps = 2000
    training.batch.update(rows=14, frames=64, window=64, late_start=1.0, speed=0.4, by_length=True, stretches=0.4)
    training.augmentation.update(value_offset=0.08, value_stretch=0.3)
    training.objective.update(rollouts=2, rollout_frames=25, rollout_context=8, rollout_distance="entity")
    training.objective.update(rollout_weight=1.5, dropout=0.2)
    config.evaluation.update(observed_frames=50, horizons=(2, 4, 8, 10, 25))
    return config
