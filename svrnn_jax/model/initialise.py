"""A new model, with random weights and the normalisation of its training data."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
from jaxtyping import PRNGKeyArray

from svrnn_jax.data.batching import Frame
from svrnn_jax.model.features import fit_scales
from svrnn_jax.model.networks import networks
from svrnn_jax.model.noise import Noise
from svrnn_jax.model.parts import Model
from svrnn_jax.model.scans import frame_pairs
from svrnn_jax.model.spec import Spec
from svrnn_jax.model.step import initial_state, slots_of, step
from svrnn_jax.model.synthesiser import initial_carries, revised_step, typical_manner


@dataclass(frozen=True)
class _Initialiser(Model):
    """Makes each network's weights when a step first calls it, so that no input size is worked out twice."""

    key: PRNGKeyArray

    def apply(self, role: str, owner: str, *inputs: Any) -> Any:
        modules = networks(self.spec)
        key = jax.random.fold_in(self.key, list(modules).index((role, owner)))
        outputs, variables = modules[role, owner].init_with_output(key, *inputs)
        self.params.setdefault(role, {})[owner] = variables.get("params", {})
        return outputs


@partial(jax.jit, static_argnums=0)
def initial_model(spec: Spec, key: PRNGKeyArray, sample: Frame) -> Model:
    """An untrained model whose features are normalised over `sample`, a sequence of training frames."""
    state = initial_state(spec, slots_of(sample))
    scales = fit_scales(spec, *frame_pairs(spec, state.previous, sample))
    initialiser = _Initialiser(spec, {}, scales, key)
    frame = jax.tree.map(lambda frames: frames[0], sample)
    step(initialiser, state, frame, Noise())
    if spec.architecture.synthesiser_width:
        manner = typical_manner(spec, state.slots, rigid=True)
        revised_step(initialiser, state, initial_carries(spec, state.slots), manner, frame, Noise())
    return Model(spec, initialiser.params, scales)
