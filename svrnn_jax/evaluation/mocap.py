"""The config that both motion-capture benchmarks start from."""

from ml_collections import ConfigDict

from svrnn_jax.evaluation.paper import paper_motion, paper_set_up
from svrnn_jax.evaluation.settings import default_config, read_variants, type_config


def mocap_config(name: str, variants: str) -> ConfigDict:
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
    training.batch.update(rows=16, frames=48, window=48, late_start=1.0, speed=0.25)
    training.augmentation.value_offset = 0.08
    training.objective.update(rollouts=2, rollout_frames=25, rollout_context=8, rollout_distance="entity")
    training.objective.rollout_weight = 1.5
    config.evaluation.update(observed_frames=50, horizons=(2, 4, 8, 10, 25))
    return config
