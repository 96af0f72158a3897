"""The training settings, and the compiled update that takes several steps for each dispatch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray

from svrnn_jax.data.batching import Frame, Packing
from svrnn_jax.errors import UserError
from svrnn_jax.model.parts import Model
from svrnn_jax.model.trees import at
from svrnn_jax.settings import Amount, Count, Positive, Settings, Size
from svrnn_jax.training.augmentation import Augmentation, augment
from svrnn_jax.training.objective import Objective, Terms, batch_loss
from svrnn_jax.training.synthesis import SynthesisObjective, SynthesisTerms, synthesis_loss


class Optimiser(Settings, frozen=True):
    """The settings of AdamW, with a linear warm-up and clipped gradients."""

    learning_rate: Positive = 3e-3
    warmup_steps: Count = 50
    schedule: Literal["cosine", "constant"] = "cosine"
    weight_decay: Amount = 0.1
    clip: Positive = 2.0
    clip_by: Literal["norm", "value"] = "norm"


class Synthesis(Settings, frozen=True):
    """The training of the synthesiser, if the model has one. Every other weight stays as it is."""

    steps: Count = 700
    batch: Packing = Packing(rows=32, frames=24, late_start=0.05, speed=0.3)
    objective: SynthesisObjective = SynthesisObjective()
    optimiser: Optimiser = Optimiser(weight_decay=0.01)


class Training(Settings, frozen=True):
    """Everything that says how a model is trained."""

    steps: Count = 1400
    batch: Packing = Packing()
    augmentation: Augmentation = Augmentation()
    objective: Objective = Objective()
    optimiser: Optimiser = Optimiser()
    products: Literal["auto", "bfloat16", "float32"] = "auto"
    """The precision of the operands of matrix products. Sums and state stay float32. See `matmul_precision`."""
    steps_per_dispatch: Size = 10
    checkpoint_steps: Size = 500
    self_training: Count = 0
    """This many more rounds of `steps` steps, in which ever more of the unlabelled clips carry the model's labels."""
    synthesis: Synthesis = Synthesis()


class Stage(NamedTuple):
    """One run of the optimiser: the main one, or the synthesiser's."""

    settings: Training
    objective: Objective | SynthesisObjective

    @staticmethod
    def main(settings: Training) -> "Stage":
        """Make the stage that trains the SVRNN."""
        return Stage(settings, settings.objective)

    @staticmethod
    def synthesis(settings: Training) -> "Stage":
        """Make the stage that trains the synthesiser alone."""
        steps, batch, objective, optimiser = msgspec.structs.astuple(settings.synthesis)
        return Stage(msgspec.structs.replace(settings, steps=steps, batch=batch, optimiser=optimiser), objective)

    @property
    def terms(self) -> type[Terms] | type[SynthesisTerms]:
        """The type that holds this stage's loss and its parts."""
        return Terms if isinstance(self.objective, Objective) else SynthesisTerms

    def trainable(self, model: Model) -> dict[str, Any]:
        """Pick the weights that this stage changes."""
        return model.params if isinstance(self.objective, Objective) else {"synthesiser": model.params["synthesiser"]}

    def loss(self, model: Model, key: PRNGKeyArray, batch: Frame) -> tuple[Array, Any]:
        """Compute the loss of a batch, and its `terms`."""
        if isinstance(self.objective, Objective):
            return batch_loss(model, self.objective, key, batch)
        return synthesis_loss(model, self.objective, key, batch)


class TrainState(NamedTuple):
    """What a checkpoint holds."""

    step: Array
    model: Model
    optimiser: Any
    curves: Any
    """Each of the stage's terms at every step, zero where that step is still to come."""


def make_optimiser(settings: Optimiser, steps: int) -> optax.GradientTransformation:
    """Make the optimiser for a run of `steps` steps. Only matrices have weight decay."""
    peak, warmup = settings.learning_rate, min(settings.warmup_steps, steps // 2)
    end = peak if settings.schedule == "constant" else 0.0
    schedule = optax.warmup_cosine_decay_schedule(0.0, peak, warmup, max(steps, 1), end)
    clip = optax.clip_by_global_norm if settings.clip_by == "norm" else optax.clip
    matrices = partial(jax.tree.map, lambda leaf: leaf.ndim > 1)
    return optax.chain(clip(settings.clip), optax.adamw(schedule, weight_decay=settings.weight_decay, mask=matrices))


def matmul_precision(products: str, devices: Sequence[Any]) -> str:
    """Choose JAX's precision of matrix products for these devices.

    Args:
        products: "float32", "bfloat16", or "auto", which is bfloat16 if every device is a GPU that has it.
        devices: as from `jax.devices()`.
    """
    gpus = [device for device in devices if device.platform == "gpu"]
    # NVIDIA has bfloat16 from compute capability 8.0. AMD's GPUs give a name in its place, such as "gfx90a".
    majors = [device.compute_capability.partition(".")[0] for device in gpus]
    too_old = any(major.isdecimal() and int(major) < 8 for major in majors)
    if products == "bfloat16" and too_old:
        raise UserError(
            "config.training.products: bfloat16 needs a GPU of compute capability 8.0 or more. Use auto or float32."
        )
    use_bfloat16 = products == "bfloat16" or (products == "auto" and bool(gpus) and not too_old)
    return "BF16_BF16_F32" if use_bfloat16 else "float32"


@partial(jax.jit, static_argnums=0)
def initial_train_state(stage: Stage, model: Model) -> TrainState:
    """Make the state before the first step of a stage."""
    curves = stage.terms._make(jnp.zeros(max(stage.settings.steps, 1)) for _ in stage.terms._fields)
    optimiser = make_optimiser(stage.settings.optimiser, stage.settings.steps).init(stage.trainable(model))
    return TrainState(jnp.zeros((), jnp.int32), model, optimiser, curves)


def train_step(stage: Stage, key: PRNGKeyArray, state: TrainState, batch: Frame) -> TrainState:
    """Make one update. Its randomness depends on the key and the step alone, so a resumed run repeats it."""
    settings, model, params = stage.settings, state.model, stage.trainable(state.model)
    augment_key, loss_key = jax.random.split(jax.random.fold_in(key, state.step))
    augment_row = partial(augment, model.spec.schema, settings.augmentation)
    batch = jax.vmap(augment_row)(jax.random.split(augment_key, len(batch.first)), batch)

    def loss(params: dict[str, Any]) -> tuple[Array, Any]:
        return stage.loss(replace(model, params=model.params | params), loss_key, batch)

    with jax.default_matmul_precision(matmul_precision(settings.products, jax.devices())):
        gradients, terms = jax.grad(loss, has_aux=True)(params)
    updates, optimiser = make_optimiser(settings.optimiser, settings.steps).update(gradients, state.optimiser, params)
    model = replace(model, params=model.params | optax.apply_updates(params, updates))
    curves = jax.tree.map(lambda curve, term: curve.at[state.step].set(term), state.curves, terms)
    return TrainState(state.step + 1, model, optimiser, curves)


@partial(jax.jit, static_argnums=0, donate_argnums=2)
def train_steps(
    stage: Stage, key: PRNGKeyArray, state: TrainState, batches: Frame, count: int
) -> tuple[TrainState, Array]:
    """Train on the first `count` of `batches` (steps × rows × time), and say whether everything is still finite."""
    state = jax.lax.fori_loop(0, count, lambda index, state: train_step(stage, key, state, at(batches, index)), state)
    return state, jnp.isfinite(ravel_pytree((state.model, state.curves))[0]).all()
