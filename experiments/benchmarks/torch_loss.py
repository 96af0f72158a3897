"""The training loss in PyTorch: as people usually write it, and with the work moved out of the loop as ours is."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from experiments.benchmarks.torch_model import Draw, Network, Noise, Percept, State, Taps, length
from experiments.benchmarks.torch_problem import Problem

_IN_RECURRENCE = ("cell/", "posterior_from_history", "posterior_latent")
_IN_ROLLOUT = ("cell", "prior_from_history", "prior_latent", "decoder", "encoder", "mixing")


class Batch(NamedTuple):
    """Frames × rows × anything."""

    points: Tensor
    last: Tensor
    going: Tensor
    mirrored: Tensor
    target: Tensor
    """One-hot, or all zero."""


class Chance(NamedTuple):
    noise: Noise
    feed: Tensor
    starts: Tensor
    """Rollouts × rows."""


class Steps(NamedTuple):
    """The parts that `torch.compile` may replace."""

    perceive: Callable[..., Percept]
    recur: Callable[..., Any]
    explain: Callable[..., Tensor]
    generate: Callable[..., Any]


def as_batch(problem: Problem, device: str) -> Batch:
    values, labels, first = (torch.tensor(own, device=device).transpose(0, 1).contiguous() for own in problem[5:8])
    points, going = values.unflatten(-1, (-1, 3)), (~first).float()[..., None, None]
    classes = torch.arange(len(problem.weights["prior_label/Dense_0/bias"]), device=device)
    target = (labels[..., None] == classes).float()
    return Batch(points, points.roll(1, 0) * going[..., None], going, -torch.ones_like(going), target)


def draw_chance(network: Network, batch: Batch) -> Chance:
    settings, shape, like = network.settings, batch.points.shape[:3], batch.points
    widths = {name: settings[f"{name}_layers"] for name in ("encoder", "mixing", "decoder")}
    for side in ("posterior", "prior"):
        widths |= {f"{side}_latent": settings["latent_layers"], f"{side}_label/action": [settings["label_width"]]}
    names = {f"{name}/{layer}": width for name, own in widths.items() for layer, width in enumerate(own)}
    # Eight random bytes to a draw, as ours takes four.
    words = like.new_empty((*shape, -(-sum(names.values()) // 8)), dtype=torch.int64).random_(-(2**63), None)
    keep = (words.view(torch.uint8) >= round(256 * settings["dropout"])) / (1 - settings["dropout"])
    noise = dict(zip(names, keep[..., : sum(names.values())].split(list(names.values()), -1), strict=True))
    noise["normal"] = like.new_empty(*shape, settings["latent_size"]).normal_()
    if settings["temperature"]:
        noise["gumbel"] = -torch.empty_like(batch.target).exponential_().log()
    starts = torch.randint(
        1, len(like) - settings["rollout_frames"], (settings["rollouts"], shape[1]), device=like.device
    )
    return Chance(noise, (torch.rand_like(batch.going[..., 0]) < settings["feed_rate"]).float(), starts)


def steps_of(network: Network, wrap: Callable[[Any], Any] = lambda function: function) -> Steps:
    settings = network.settings

    def explain(batch: Batch, fed: Tensor, history: Tensor, features: Tensor, posterior: Draw, noise: Noise) -> Tensor:
        """The sum of the frames' losses."""
        projection = network.dense("prior_from_history/Dense_0", history)
        logits = network.logits("prior", projection, batch.going, noise, None)
        prior = network.draw("prior", projection, logits, posterior.label, noise, None)
        gap, rest = network.misfit(network.decode(history, features, posterior, noise), batch.last, batch.points)
        ratio, shift = posterior.scale / prior.scale, (posterior.mean - prior.mean) / prior.scale
        latent_kl = ((ratio.square() + shift.square() - 1) / 2 - ratio.log()).sum()
        q, p, classes = posterior.logits.log_softmax(-1), logits.log_softmax(-1), logits.shape[-1]
        known = -(fed * (-math.log(classes) if settings["label_prior"] == "uniform" else p)).sum()
        hidden = ((1 - fed.sum(-1, keepdim=True)) * q.exp() * (q - p)).sum()
        bound = ((gap + rest) * batch.going).sum() + latent_kl + known + hidden
        smooth = torch.lerp(batch.target, batch.target.mean(-1, keepdim=True), settings["label_smoothing"])
        return settings["bound_weight"] * bound / (2 * gap.shape[-1]) - (smooth * (q + p)).sum()

    def tapped(step: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *inputs, zeros: (step(*inputs, taps := Taps(zeros, {})), taps.inputs)

    return Steps(*map(wrap, (network.perceive, tapped(network.recur), explain, tapped(network.generate))))


class _Deferred(torch.autograd.Function):
    """Zeros to add to a layer's output at each step. Their gradient gives the layer's, in one product."""

    @staticmethod
    def forward(context: Any, kernel: Tensor, inputs: list[Tensor], shape: tuple[int, ...]) -> Tensor:
        context.inputs = inputs
        return kernel.new_zeros(()).expand(*shape, kernel.shape[1])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        with torch.autocast("cuda", torch.bfloat16, enabled=gradient.is_cuda and torch.cuda.is_bf16_supported(False)):
            return (torch.stack(context.inputs).flatten(0, -2).T @ gradient.flatten(0, -2)).float(), None, None


def deferred(network: Network, prefixes: tuple[str, ...], shape: tuple[int, ...]) -> Callable[..., Any]:
    """A caller of one loop's steps in order, whose layers that begin with `prefixes` get one gradient for them all."""
    names = [name.removesuffix("/kernel") for name in network.weights if name.endswith("/kernel")]
    inputs: dict[str, list[Tensor]] = {name: [] for name in names if name.startswith(prefixes)}
    zeros = {
        name: iter(_Deferred.apply(network.weights[f"{name}/kernel"], own, shape).unbind())
        for name, own in inputs.items()
    }

    def call(step: Callable[..., Any], *arguments: Any) -> Any:
        result, seen = step(*arguments, zeros={name: next(own) for name, own in zeros.items()})
        for name, x in seen.items():
            inputs[name].append(x)
        return result

    return call


def usual_loss(network: Network, steps: Steps, batch: Batch, chance: Chance) -> Tensor:
    """Everything is inside the loop over frames."""
    state, states, total = network.blank(batch.points[0]), [], batch.points.new_zeros(())
    for time, now in enumerate(map(Batch._make, zip(*batch, strict=True))):
        noise, fed = {name: own[time] for name, own in chance.noise.items()}, now.target * chance.feed[time]
        percept = steps.perceive(now.last, now.points, now.going, now.mirrored, noise)
        memory, history, posterior = network.recur(state.memory, now.going, percept, fed, noise)
        total = total + steps.explain(now, fed, history, state.features * now.going, posterior, noise)
        states.append(state := State(memory, now.points, percept.features))
    return total / batch.going.numel() + _rollouts(network, steps, batch, chance, states, ())


def hoisted_loss(network: Network, steps: Steps, batch: Batch, chance: Chance) -> Tensor:
    """Only the recurrence is inside the loop, and its weights' gradients come after it."""
    percepts = steps.perceive(batch.last, batch.points, batch.going, batch.mirrored, chance.noise)
    fed, memory = batch.target * chance.feed, network.blank(batch.points[0]).memory
    inner = {name: own.unbind() for name, own in chance.noise.items() if name.startswith(("posterior", "norm", "gum"))}
    call, states, found = deferred(network, _IN_RECURRENCE, batch.points.shape[:3]), [], []
    for time, percept in enumerate(map(Percept._make, zip(*percepts, strict=True))):
        noise = {name: own[time] for name, own in inner.items()}
        memory, history, posterior = call(steps.recur, memory, batch.going[time], percept, fed[time], noise)
        states.append(State(memory, batch.points[time], percept.features))
        found.append((history, *posterior))
    history, *posterior = map(torch.stack, zip(*found, strict=True))
    features = percepts.features.roll(1, 0) * batch.going
    total = steps.explain(batch, fed, history, features, Draw(*posterior), chance.noise)
    return total / batch.going.numel() + _rollouts(network, steps, batch, chance, states, _IN_ROLLOUT)


def _rollouts(
    network: Network, steps: Steps, batch: Batch, chance: Chance, states: list[State], hoisted: tuple[str, ...]
) -> Tensor | float:
    if not len(chance.starts):
        return 0.0
    count, starts, end = network.settings["rollout_frames"], chance.starts.flatten(), len(batch.points) - 1
    rows = torch.arange(chance.starts.shape[1], device=starts.device).repeat(len(chance.starts))
    *memory, points, features = (
        torch.stack(own)[starts, rows] for own in zip(*((*one.memory, *one[1:]) for one in states), strict=True)
    )
    state, made, call = State(memory, points, features), [], deferred(network, hoisted, (count, len(rows), 2))
    for _ in range(count):
        made.append((state := call(steps.generate, state, batch.mirrored[0, rows], {})).points)
    future = starts + 1 + torch.arange(count, device=starts.device)[:, None]
    inside = (batch.going[future.clamp(max=end), rows] * (future <= end)[..., None, None]).cumprod(0)
    gaps = length((torch.stack(made) - batch.points[future.clamp(max=end), rows]) / network.scales["change"][1])
    return network.settings["rollout_weight"] * (gaps * inside).sum() / (inside.sum() * gaps[0, 0].numel()).clamp(min=1)
