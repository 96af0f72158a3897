"""The PyTorch peer shares no code with the model, so each checks the other."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from msgspec import structs

from experiments.benchmarks import svrnn
from experiments.benchmarks.torch_problem import OBSERVED
from svrnn_jax.pipelines.streaming import make_streaming
from svrnn_jax.training.objective import draw_batch_noise, loss_with_noise
from tests.scenes import assert_close

torch = pytest.importorskip("torch")
from experiments.benchmarks import torch_loss, torch_model, torch_runs  # noqa: E402


def narrow(size):
    """The benchmark's settings at a small width, with weights far enough from their start that every path matters."""
    settings = svrnn.experiment(size)
    fields = structs.asdict(settings.model)
    widths = {name: (8,) * len(own) for name, own in fields.items() if name.endswith("_layers")}
    model = structs.replace(settings.model, label_width=6, latent_size=4, **widths)
    batch = structs.replace(settings.training.batch, rows=3, frames=30)
    ours = svrnn.set_up(
        structs.replace(settings, model=model, training=structs.replace(settings.training, batch=batch))
    )
    rng, start = np.random.default_rng(0), ours.predictor.model
    params = jax.tree.map(lambda leaf: np.float32(np.array(leaf) + 0.1 * rng.normal(size=leaf.shape)), start.params)
    return ours._replace(predictor=replace(ours.predictor, model=replace(start, params=params)))


@pytest.fixture(scope="module")
def default():
    return narrow("default")


def as_tensor(rows):
    return torch.tensor(np.array(rows)).transpose(0, 1)


@pytest.mark.parametrize("size", ["default", "paper"])
def test_our_weights_and_noise_give_our_loss_and_gradients(size, default):
    ours = default if size == "default" else narrow(size)
    model, settings, problem = ours.predictor.model, ours.training.objective, svrnn.as_problem(size, ours)

    def loss(params):
        chance = draw_batch_noise(model.spec, settings, jax.random.key(0), ours.batch)
        return loss_with_noise(replace(model, params=params), settings, chance, ours.batch)[0], chance

    (value, (noise, feed, rollouts)), gradients = jax.jit(jax.value_and_grad(loss, has_aux=True))(model.params)
    drawn = {f"{name}/{layer}": one for name, own in noise.dropout["person"].items() for layer, one in enumerate(own)}
    drawn |= {"normal": noise.normal["person"]} | ({"gumbel": noise.gumbel["action"][:, :, 0]} if noise.gumbel else {})
    starts = as_tensor(rollouts.start).long() if rollouts else torch.zeros(0, 3)
    chance = torch_loss.Chance(jax.tree.map(as_tensor, drawn), as_tensor(feed).float(), starts)
    for written in (torch_loss.usual_loss, torch_loss.hoisted_loss):
        network = torch_model.Network(problem, "cpu", learning=True)
        found = written(network, torch_loss.steps_of(network), torch_loss.as_batch(problem, "cpu"), chance)
        found.backward()
        assert found.item() == pytest.approx(float(value), rel=1e-5)
        assert_close({name: own.grad.numpy() for name, own in network.weights.items()}, svrnn.by_name(gradients))


def test_its_stream_and_its_futures_are_ours(default, monkeypatch):
    problem, live = svrnn.as_problem("default", default), make_streaming(default.predictor)
    state = live.init()
    for frame in problem.clip:
        state = live.advance(state, frame)
    belief = live.output(state).beliefs["action"]
    assert_close(torch_runs.stream_eager(problem).call()[:-1], np.r_[belief.probabilities[0], belief.following[0]])
    monkeypatch.setattr(torch.Tensor, "normal_", torch.Tensor.zero_)
    [futures] = default.predictor.synthesise([default.recording[:OBSERVED]], 25, 2, spread=0)
    assert_close(torch_runs.generate_eager(problem).call()[:2], np.array([one.values["person"] for one in futures]))
