"""UTKinect-Action3D: recognise actions early in untrimmed recordings. Odd subjects train first, then even ones.

    python -m experiments.main --config=configs/utkinect.py              the recipe, with the gaps unlabelled
    python -m experiments.main --config=configs/utkinect.py:background   a detector: the gaps are a class, `none`
    python -m experiments.main --config=configs/utkinect.py:derived      the settings that `svrnn train DATA` derives
    python -m experiments.main --config=configs/utkinect.py:paper        the paper's set-up

docs/results.md has the figures and times to expect.
"""

from ml_collections import ConfigDict

from svrnn_jax.errors import UserError
from svrnn_jax.evaluation.paper import paper_set_up
from svrnn_jax.evaluation.settings import default_config, derived_config, read_variants, type_config

# The paper's Table 3, after 25, 50, 75 and 100% of a segment.
TABLE_3 = {"f1": (0.61, 0.78, 0.84, 0.89), "segmented_f1": (0.29, 0.48, 0.67, 0.74)}


def get_config(variants: str = "") -> ConfigDict:
    chosen = read_variants(variants, ("paper", "background", "derived"))
    if {"paper", "derived"} <= chosen:
        raise UserError("paper and derived are different settings. Choose one.")
    config = derived_config() if "derived" in chosen else default_config()
    config.data.update(name="utkinect", background="background" in chosen)
    paper = {f"{name}_at_{25 * (1 + index)}": f1 for name, row in TABLE_3.items() for index, f1 in enumerate(row)}
    published = {"paper": paper, "class templates": {"f1_at_100": 0.818}}
    config.evaluation.update(protocol="detection", published=published)
    if "paper" in chosen:
        _paper(config)
    elif "derived" not in chosen:
        _recipe(config)
    return config


def _recipe(config: ConfigDict) -> None:
    config.model.types.person = type_config(features="body", likelihood="laplace")
    config.pipeline.passes.mirror = True
    training = config.training
    training.steps = 2000
    # Most recordings share one order of actions. Single actions, spliced at random, leave nothing to count.
    training.batch.update(rows=10, frames=96, window=64, late_start=1.0, speed=0.4)
    training.batch.update(stretches=0.5 if config.data.background else 0.7, lead_in=40, splice=0.6)
    training.augmentation.update(turn=1.0, stretch=0.15, offset=0.025, hide=0.05)
    training.objective.update(rollouts=0, bound_weight=0.5, label_smoothing=0.1)
    # Otherwise `none` swallows the actions that last half a second.
    training.objective.balance = 0.6 if config.data.background else 0.0


def _paper(config: ConfigDict) -> None:
    """Sections 5.3, 7.3 and 7.4. The paper gives no batch size or window."""
    config.data.centred = True
    config.model.types.person = type_config()
    paper_set_up(config, width=516, cells=3, runs=10)
    config.training.batch.update(rows=8, frames=128, window=128, late_start=1.0, unlabelled=0.1)
