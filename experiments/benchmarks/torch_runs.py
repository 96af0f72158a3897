"""PyTorch's side of the SVRNN's cases. On a GPU that has bfloat16, its products use that in training, as ours are."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from experiments.benchmarks.harness import Run
from experiments.benchmarks.torch_loss import as_batch, draw_chance, hoisted_loss, steps_of, usual_loss
from experiments.benchmarks.torch_model import Network, State, with_other
from experiments.benchmarks.torch_problem import FUTURES, OBSERVED, STEPS, Problem

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BFLOAT16 = DEVICE == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
torch.set_float32_matmul_precision("high" if DEVICE == "cuda" else "highest")


def _wrapper(compiled: bool) -> Callable[[Any], Any]:
    return partial(torch.compile, dynamic=False) if compiled else lambda function: function


def _graphed(function: Callable[[], Any], compiled: bool) -> Callable[[], Any]:
    """On a GPU, a compiled function is recorded as one CUDA graph at its first call, and replayed."""
    if not compiled or DEVICE == "cpu":
        return function
    graph = torch.cuda.CUDAGraph()
    results: list[Any] = []

    def replay() -> Any:
        if not results:
            with torch.cuda.stream(torch.cuda.Stream()):
                for _ in range(3):
                    function()
            torch.cuda.synchronize()
            with torch.cuda.graph(graph):
                results.append(function())
        graph.replay()
        return results[0]

    return replay


def _train(loss: Callable[..., Tensor], compiled: bool, problem: Problem) -> Run:
    """Noise, the loss, its gradient and AdamW. It is spared the augmentation that ours does."""
    network, batch, settings = Network(problem, DEVICE, learning=True), as_batch(problem, DEVICE), problem.settings
    steps, on_gpu = steps_of(network, _wrapper(compiled)), DEVICE == "cuda"
    weights = list(network.weights.values())
    optimiser = torch.optim.AdamW(weights, 1e-4, weight_decay=settings["weight_decay"], fused=True, capturable=on_gpu)
    clip = torch.nn.utils.clip_grad_norm_ if settings["clip_by"] == "norm" else torch.nn.utils.clip_grad_value_

    def step() -> Tensor:
        optimiser.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=BFLOAT16, cache_enabled=not compiled):
            value = loss(network, steps, batch, draw_chance(network, batch))
        value.backward()
        clip(weights, settings["clip"], foreach=True)
        optimiser.step()
        return value.detach()

    graphed = _graphed(step, compiled)
    return Run(lambda: graphed().item())


class Watcher:
    """A state that takes in frames, as they are and perhaps mirrored."""

    def __init__(self, problem: Problem, compiled: bool) -> None:
        self.network = Network(problem, DEVICE, learning=False)
        turns = [np.eye(len(problem.mirror), dtype=np.float32), problem.mirror][: 1 + problem.settings["mirror"]]
        self.turns = torch.tensor(np.array(turns), device=DEVICE)
        self.mirrored = torch.tensor([-1.0, 1.0], device=DEVICE)[: len(turns), None, None]
        self.frame = torch.tensor(problem.clip[0], device=DEVICE)
        self.hidden = self.frame.new_zeros(len(turns), len(problem.weights["prior_label/Dense_0/bias"]))
        self.start = self.network.blank((self.frame @ self.turns).unflatten(-1, (-1, 3)))
        self.stopped, self.going = torch.zeros_like(self.mirrored), torch.ones_like(self.mirrored)
        self.step = _wrapper(compiled)(self._step)

    def _step(self, state: State, frame: Tensor, going: Tensor) -> tuple[State, Tensor]:
        """Gives the probabilities, those expected of the next frame, and the surprise. It has no steady label."""
        network, points = self.network, (frame @ self.turns).unflatten(-1, (-1, 3))
        percept = network.perceive(state.points, points, going, self.mirrored, {})
        memory, history, draw = network.recur(state.memory, going, percept, self.hidden, {})
        expected, following = (
            network.logits("prior", network.dense("prior_from_history/Dense_0", own), there, {}, None)
            for own, there in ((history, going), (with_other(memory[-1]), self.going))
        )
        gap = network.misfit(network.decode(history, state.features * going, draw, {}), state.points, points)[0]
        surprise = 0.3 * (gap * going).mean() - (draw.label * expected.log_softmax(-1)).sum(-1).mean()
        outputs = torch.cat([draw.label.mean(0), following.softmax(-1).mean(0), surprise[None]])
        return State(memory, points, percept.features), outputs


def _stream(compiled: bool, problem: Problem) -> Run:
    watcher = Watcher(problem, compiled)
    held = watcher.start

    def in_place() -> Tensor:
        state, outputs = watcher.step(held, watcher.frame, watcher.going)
        torch._foreach_copy_([*held.memory, *held[1:]], [*state.memory, *state[1:]])
        return outputs

    replay = _graphed(in_place, compiled)

    @torch.inference_mode()
    def call() -> np.ndarray:
        state, going = watcher.start, watcher.stopped
        for frame in problem.clip:
            if DEVICE == "cuda":
                watcher.frame.copy_(torch.from_numpy(frame))
                outputs = replay()
            else:
                (state, outputs), going = watcher.step(state, torch.from_numpy(frame), going), watcher.going
            found = outputs.cpu().numpy()
        return found

    return Run(call, jobs=len(problem.clip))


def _generate(compiled: bool, problem: Problem) -> Run:
    watcher, past = Watcher(problem, compiled), torch.tensor(problem.clip[:OBSERVED], device=DEVICE)
    step, runs = _wrapper(compiled)(watcher.network.generate), torch.arange(FUTURES, device=DEVICE) % len(watcher.turns)

    def futures() -> Tensor:
        state, made, mirrored = watcher.start, [], watcher.mirrored[runs]
        for time, frame in enumerate(past):
            state = watcher.step(state, frame, watcher.going if time else watcher.stopped)[0]
        state = State([own[runs] for own in state.memory], state.points[runs], state.features[runs])
        for normal in past.new_empty(STEPS, FUTURES, 2, problem.settings["latent_size"]).normal_():
            made.append((state := step(state, mirrored, {"normal": normal})).points)
        return (torch.stack(made, 1).flatten(-2).flatten(1, 2) @ watcher.turns[runs]).unflatten(1, (STEPS, 2))

    graphed = _graphed(futures, compiled)
    return Run(torch.inference_mode()(lambda: graphed().cpu().numpy()))


train_usual = partial(_train, usual_loss, False)
train_hoisted, train_compiled = partial(_train, hoisted_loss, False), partial(_train, hoisted_loss, True)
stream_eager, stream_compiled = partial(_stream, False), partial(_stream, True)
generate_eager, generate_compiled = partial(_generate, False), partial(_generate, True)
