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
from svrnn_jax.model.synthesiser import initial_synthesis_state, mean_style, synthesis_step
from svrnn_jax.model.trees import at


@dataclass(frozen=True)
class _Initialiser(Model):
    """A model that makes each network's weights when a step calls it, so that no input size is worked out twice."""

    key: PRNGKeyArray

    def apply(self, role: str, owner: str, *inputs: Any, method: str | None = None) -> Any:
        modules = networks(self.spec)
        key = jax.random.fold_in(self.key, list(modules).index((role, owner)))
        outputs, variables = modules[role, owner].init_with_output(key, *inputs, method=method)
        self.params.setdefault(role, {})[owner] = variables.get("params", {})
        return outputs


@partial(jax.jit, static_argnums=0)
def initial_model(spec: Spec, key: PRNGKeyArray, sample: Frame) -> Model:
    """Make an untrained model whose features are normalised over `sample`, a sequence of training frames."""
    state = initial_state(spec, slots_of(sample))
    scales = fit_scales(spec, *frame_pairs(spec, state.previous, sample))
    initialiser, frame = _Initialiser(spec, {}, scales, key), at(sample, 0)
    step(initialiser, state, frame, Noise())
    if spec.architecture.synthesiser_width:
        start = initial_synthesis_state(spec, state, mean_style(spec, state.slots))
        synthesis_step(initialiser, start, (frame, Noise()))
    return Model(spec, initialiser.params, scales)
