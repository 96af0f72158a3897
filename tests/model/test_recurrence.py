from dataclasses import replace
from functools import partial

import jax
import pytest
from msgspec import structs

from svrnn_jax.model.spec import Spec
from svrnn_jax.training.objective import Objective, batch_loss
from svrnn_jax.training.synthesis import SynthesisObjective, synthesis_loss
from tests.scenes import KITCHEN, assert_close, frames_of, random_model, random_recording

SPEC = Spec(KITCHEN.schema, structs.replace(KITCHEN.architecture, synthesiser_width=4))
MAIN = Objective(rollout_frames=2, temperature=0.5, feed_rate=0.3, anticipation_weight=1.0)
SYNTHESIS = SynthesisObjective(samples=2, frames=2, answer_frames=2, steered_frames=2)


@pytest.mark.slow
@pytest.mark.parametrize(("loss", "settings"), [(batch_loss, MAIN), (synthesis_loss, SYNTHESIS)])
def test_gradients_are_those_of_a_plain_scan_and_plain_products(loss, settings, monkeypatch):
    model, recording = random_model(SPEC), random_recording(SPEC.schema, 8, {"person": 2, "object": 3}, missing=0.1)
    batch = jax.tree.map(lambda leaf: leaf[None].repeat(2, axis=0), frames_of(SPEC.schema, recording))

    def gradients():
        def of(params, batch):
            return loss(replace(model, params=params), settings, jax.random.key(0), batch)[0]

        return jax.jit(jax.grad(of))(model.params, batch)

    fast = gradients()
    monkeypatch.setattr("svrnn_jax.model.networks.product", jax.numpy.matmul)
    monkeypatch.setattr(
        "svrnn_jax.model.recurrence._scan",
        lambda body, length, model, carry, inputs: jax.lax.scan(partial(body, model), carry, inputs, length),
    )
    assert_close(fast, gradients())
