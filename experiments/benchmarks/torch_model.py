"""The SVRNN in PyTorch, for two people and one label of the scene. It has no masks, so it needs whole skeletons."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from experiments.benchmarks.torch_problem import Problem

Noise = dict[str, Tensor]
"""`normal`, `gumbel`, and dropout multipliers as `network/layer`. What is not there is not applied."""
Memory = list[Tensor]
"""Each layer's cell state and output in turn."""


class Percept(NamedTuple):
    features: Tensor
    projection: Tensor
    drive: Tensor


class State(NamedTuple):
    memory: Memory
    points: Tensor
    """Scenes × people × joints × axes."""
    features: Tensor


class Draw(NamedTuple):
    logits: Tensor
    label: Tensor
    mean: Tensor
    scale: Tensor
    latent: Tensor


class Taps(NamedTuple):
    """Within one step: zeros to add to the layers' outputs, and the layers' inputs. See `torch_loss.deferred`."""

    zeros: dict[str, Tensor]
    inputs: dict[str, Tensor]


def length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + 1e-12).sqrt()


def mean_and_scale(outputs: Tensor) -> tuple[Tensor, Tensor]:
    mean, raw = outputs.float().chunk(2, -1)
    return mean, 0.05 + (raw + (raw.square() + 4).sqrt()) / 2


def for_both(label: Tensor) -> Tensor:
    return label.unsqueeze(-2).expand(*label.shape[:-1], 2, -1)


def with_other(values: Tensor) -> Tensor:
    return torch.cat([values, values.flip(-2)], -1)


class Network:
    def __init__(self, problem: Problem, device: str, learning: bool) -> None:
        self.settings, self.device = problem.settings, device
        self.weights = {
            name: torch.tensor(own, device=device, requires_grad=learning) for name, own in problem.weights.items()
        }
        self.scales = {name: [torch.tensor(one, device=device) for one in own] for name, own in problem.scales.items()}
        self.activation = getattr(torch, self.settings["activation"])
        self.heads = [self.settings["latent_layers"][0], self.settings["label_width"]]

    def dense(self, name: str, x: Tensor, taps: Taps | None = None) -> Tensor:
        kernel, bias = self.weights[f"{name}/kernel"], self.weights.get(f"{name}/bias")
        if taps is None or name not in taps.zeros:
            return torch.nn.functional.linear(x, kernel.T, bias)
        taps.inputs[name] = x.detach()
        return torch.nn.functional.linear(x, kernel.detach().T, bias) + taps.zeros[name]

    def hidden(self, x: Tensor, noise: Noise, name: str) -> Tensor:
        return self.activation(x) * noise[name] if name in noise else self.activation(x)

    def layers(self, name: str, x: Tensor, noise: Noise, taps: Taps | None) -> Tensor:
        for layer in range(len(self.settings[f"{name}_layers"])):
            x = self.hidden(self.dense(f"{name}/Dense_{layer}", x, taps), noise, f"{name}/{layer}")
        return x

    def blank(self, points: Tensor) -> State:
        widths = [width for width in self.settings["cell_layers"] for _ in "ch"]
        zeros = [points.new_zeros(len(points), 2, width) for width in widths]
        features = points.new_zeros(len(points), 2, len(self.weights["encoder/Dense_0/kernel"]))
        return State(zeros, torch.zeros_like(points), features)

    def perceive(
        self, last: Tensor, points: Tensor, going: Tensor, mirrored: Tensor, noise: Noise, taps: Taps | None = None
    ) -> Percept:
        """`going` is 0 on a recording's first frame and `mirrored` is ±1, both shaped scenes × 1 × 1."""
        groups = {"value": points, "change": points - last}
        if self.settings["features"] == "body":
            root = points[..., self.settings["root"], None, :]
            partner = root.flip(-3)
            reach = length(points - partner).unsqueeze(-1)
            groups = {"change": groups["change"], "pose": points - root, "place": partner - root, "reach": reach}
        scaled = {
            name: ((own - self.scales[name][0]) / self.scales[name][1]).flatten(-2) for name, own in groups.items()
        }
        scaled["change"] = scaled["change"] * going
        missing = torch.zeros_like(points[..., 0])
        features = torch.cat([*scaled.values(), missing, mirrored.expand_as(missing[..., :1])], -1).clamp(-5, 5)
        mixed = self.layers("mixing", with_other(self.layers("encoder", features, noise, taps)), noise, taps)
        projection = self.dense("posterior_from_frame/Dense_0", mixed, taps)
        return Percept(features, projection, self.dense("cell_from_frame", mixed, taps))

    def logits(self, side: str, projection: Tensor, there: Tensor | float, noise: Noise, taps: Taps | None) -> Tensor:
        hidden = self.hidden(projection[..., self.heads[0] :], noise, f"{side}_label/action/0") * there
        pooled = hidden.amax(-2) if self.settings["scene_pooling"] == "max" else hidden.sum(-2)
        return self.dense(f"{side}_label/Dense_0", pooled, taps).float()

    def choose(self, logits: Tensor, noise: Noise) -> Tensor:
        if "gumbel" not in noise:
            return logits.softmax(-1)
        return ((logits.log_softmax(-1) + noise["gumbel"]) / self.settings["temperature"]).softmax(-1)

    def draw(
        self, side: str, projection: Tensor, logits: Tensor, label: Tensor, noise: Noise, taps: Taps | None
    ) -> Draw:
        name, depth = f"{side}_latent", len(self.settings["latent_layers"])
        x = projection[..., : self.heads[0]] + self.dense(f"{name}/Dense_0", for_both(label), taps)
        for layer in range(depth):
            x = self.dense(f"{name}/MLP_0/Dense_{layer}", self.hidden(x, noise, f"{name}/{layer}"), taps)
        mean, scale = mean_and_scale(x)
        return Draw(logits, label, mean, scale, mean + scale * noise["normal"] if "normal" in noise else mean)

    def decode(self, history: Tensor, features: Tensor, draw: Draw, noise: Noise, taps: Taps | None = None) -> Tensor:
        last = [features] if self.settings["decoder_sees_last_frame"] else []
        x = self.layers("decoder", torch.cat([history, *last, for_both(draw.label), draw.latent], -1), noise, taps)
        return self.dense(f"decoder/Dense_{len(self.settings['decoder_layers'])}", x, taps)

    def advance(self, memory: Memory, drive: Tensor, draw: Draw, taps: Taps | None) -> Memory:
        others = [memory[-1].flip(-2)] if self.settings["cell_sees_others"] else []
        x, updated = torch.cat([for_both(draw.label), draw.latent, *others], -1), []
        for layer, (cell, output) in enumerate(zip(memory[::2], memory[1::2], strict=True)):
            gates = self.dense(f"cell/Dense_{layer}", x, taps) + self.dense(f"cell/LSTM_{layer}/Dense_0", output, taps)
            write, forget, read, new = (gates if layer else gates + drive).float().chunk(4, -1)
            cell = (forget + 1).sigmoid() * cell + write.sigmoid() * new.tanh()
            x = read.sigmoid() * cell.tanh()
            updated += [cell, x]
        return updated

    def recur(
        self, memory: Memory, going: Tensor, percept: Percept, fed: Tensor, noise: Noise, taps: Taps | None = None
    ) -> tuple[Memory, Tensor, Draw]:
        """The new memory, the history before it, and the posterior. `fed` is one-hot, or all zero."""
        memory = [one * going for one in memory]
        history = with_other(memory[-1])
        projection = self.dense("posterior_from_history/Dense_0", history, taps) + percept.projection
        logits = self.logits("posterior", projection, 1.0, noise, taps)
        label = fed + (1 - fed.sum(-1, keepdim=True)) * self.choose(logits, noise)
        draw = self.draw("posterior", projection, logits, label, noise, taps)
        return self.advance(memory, percept.drive, draw, taps), history, draw

    def misfit(self, outputs: Tensor, last: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """The two parts of each value's negative log-likelihood: that of its gap from the mean, and the rest."""
        mean, scale = mean_and_scale(outputs)
        gap = (((points - last) / self.scales["change"][1]).flatten(-2) - mean) / scale
        if self.settings["likelihood"] == "laplace":
            return gap.abs(), (2 * scale).log()
        return gap.square() / 2, scale.log() + math.log(2 * math.pi) / 2

    def generate(self, state: State, mirrored: Tensor, noise: Noise, taps: Taps | None = None) -> State:
        history = with_other(state.memory[-1])
        projection = self.dense("prior_from_history/Dense_0", history, taps)
        logits = self.logits("prior", projection, 1.0, noise, taps)
        draw = self.draw("prior", projection, logits, self.choose(logits, noise), noise, taps)
        change = self.decode(history, state.features, draw, noise, taps).float().chunk(2, -1)[0]
        points = state.points + change.unflatten(-1, (-1, 3)) * self.scales["change"][1]
        percept = self.perceive(state.points, points, torch.ones_like(mirrored), mirrored, noise, taps)
        return State(self.advance(state.memory, percept.drive, draw, taps), points, percept.features)
