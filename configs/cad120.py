"""CAD-120: detect and anticipate a person's sub-activity and each object's affordance, over four folds.

    python -m experiments.main --config=configs/cad120.py            ME-HSVRNN: an activity, and entities see each other
    python -m experiments.main --config=configs/cad120.py:me_svrnn   without the activity
    python -m experiments.main --config=configs/cad120.py:hsvrnn     without entities seeing each other
    python -m experiments.main --config=configs/cad120.py:svrnn      with neither
    python -m experiments.main --config=configs/cad120.py:paper      the paper's set-up; it combines, as in :paper,svrnn

docs/results.md has the figures and times to expect.
"""

from ml_collections import ConfigDict

from svrnn_jax.errors import UserError
from svrnn_jax.evaluation.paper import paper_set_up
from svrnn_jax.evaluation.settings import default_config, read_variants, type_config

# Whether entities see each other, and whether there is an activity.
MODELS = {"svrnn": (False, False), "hsvrnn": (False, True), "me_svrnn": (True, False), "me_hsvrnn": (True, True)}
# The paper's Table 2.
COLUMNS = ("subactivity_f1", "affordance_f1", "subactivity_next_f1", "affordance_next_f1", "activity_f1")
TABLE_2 = {
    "svrnn": (0.834, 0.883, 0.677, 0.814),
    "hsvrnn": (),
    "me_svrnn": (0.898, 0.905, 0.771, 0.821),
    "me_hsvrnn": (0.901, 0.912, 0.799, 0.832, 0.960),
}
OTHERS = {"ATCRF": (0.864, 0.852, 0.406, 0.414, 0.941), "S-RNN": (0.832, 0.911, 0.656, 0.809)}


def get_config(variants: str = "") -> ConfigDict:
    chosen = read_variants(variants, ("paper", *MODELS))
    model, *more = sorted(chosen - {"paper"}) or ["me_hsvrnn"]
    if more:
        raise UserError(f"{model} and {more[0]} are different models. Choose one.")
    config = default_config()
    together, config.data.hierarchy = MODELS[model]
    config.data.name = "cad120"
    # A step is a whole segment, so a label that lasts for one is no flicker.
    config.pipeline.patience = 0.0
    rows = {"paper": TABLE_2[model]} | OTHERS
    published = {source: dict(zip(COLUMNS, row, strict=False)) for source, row in rows.items()}
    config.evaluation.update(protocol="levels", futures=8, published=published)
    if "paper" in chosen:
        _paper(config, together)
    else:
        _recipe(config, together)
    return config


def _recipe(config: ConfigDict, together: bool) -> None:
    model, training = config.model, config.training
    # The sums over pairs are counts, which a Bernoulli likelihood cannot describe.
    shared = {"features": "centred", "predicts": "value", "likelihood": "gaussian", "pooling": "max"}
    model.types.person = type_config(sees=("object",) * together, **shared)
    model.types.object = type_config(sees=("person", "object") * together, **shared)
    model.update(encoder_layers=(192,), label_width=96, decoder_layers=(64,), decoder_sees_last_frame=False)
    training.steps = 700
    # Rows are long, because a video that is cut at the end of one loses its last and hardest segments.
    training.batch.update(rows=4, frames=48, late_start=0.0, speed=0.0)
    training.augmentation.mirror = 0.0
    training.objective.update(dropout=0.15, input_dropout=0.5, balance=0.3, bound_weight=0.2)
    training.objective.update(rollouts=2, rollout_frames=3, rollout_context=1, rollout_weight=0.0)
    training.objective.anticipation_weight = 0.3
    training.optimiser.learning_rate = 2e-3


def _paper(config: ConfigDict, together: bool) -> None:
    """Sections 5.2, 7.3 and 7.4. The paper gives no batch size or likelihood."""
    config.model.types.person = type_config(sees=("object",) * together, pooling="sum", predicts="value")
    config.model.types.object = type_config(sees=("person",) * together, pooling="sum", predicts="value")
    paper_set_up(config, width=256, cells=1, runs=20)
    config.training.batch.update(rows=6, frames=25, unlabelled=0.25)
    # Each of the 20 passes samples a future of its own.
    config.evaluation.futures = 1
