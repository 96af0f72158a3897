"""The settings of sections 7.3 and 7.4 of the SVRNN paper, which the `paper` variants of all configs share."""

from ml_collections import ConfigDict


def paper_set_up(config: ConfigDict, *, width: int, cells: int, runs: int) -> None:
    """The networks, objective and optimiser, with `runs` sampled passes. The paper gives no number of steps."""
    model, training = config.model, config.training
    model.update(encoder_layers=(width,), mixing_layers=(), cell_layers=(width,) * cells, cell_sees_others=True)
    model.update(label_width=width, latent_layers=(width, width), latent_size=width, decoder_layers=(2 * width,) * 2)
    model.update(activation="tanh", scene_pooling="sum", decoder_sees_last_frame=False)
    config.pipeline.passes.update(samples=runs, temperature=0.1)
    training.steps = 2000
    training.batch.update(late_start=0.0, speed=0.0)
    training.augmentation.update(mirror=0.0, turn=0.0, stretch=0.0, offset=0.0)
    training.objective.update(bound_weight=1.0, label_prior="uniform", label_smoothing=0.0, feed_rate=1.0)
    training.objective.update(temperature=0.1, dropout=0.1, rollouts=0)
    training.optimiser.update(learning_rate=1e-3, warmup_steps=0, schedule="constant", weight_decay=0.0)
    training.optimiser.update(clip=5.0, clip_by="value")


def paper_motion(config: ConfigDict) -> None:
    """Windows of 16 frames, of which the last three are labelled and the last ten are predicted from the first six."""
    training = config.training
    training.batch.update(rows=32, frames=16, window=16, late_start=1.0, labelled_frames=3)
    training.objective.update(rollouts=1, rollout_context=6, rollout_frames=10)
    training.optimiser.learning_rate = 5e-4
