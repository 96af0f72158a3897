"""Adds a feature set and an encoder. See docs/extending.md.

svrnn train DATA --plugin examples/parts.py --config.model.encoder=graph_tcn --config.model.types.body.features=bones
"""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from svrnn_jax.data.recording import EntityType
from svrnn_jax.model.features import FEATURES, FeatureSet, Group, Observation
from svrnn_jax.model.networks import ENCODERS, MLP, Encoder, Keep, dropout
from svrnn_jax.model.spec import Spec


def bone_features(spec: Spec, entity_type: EntityType, previous: Observation, current: Observation) -> dict[str, Group]:
    """Measure each bone as a vector, which is valid if both of its ends were seen."""
    assert entity_type.skeleton
    starts, ends = np.array(entity_type.skeleton.bones, int).reshape(-1, 2).T
    points, seen = current.points[entity_type.name], current.seen[entity_type.name]
    return {"bones": Group(points[:, ends] - points[:, starts], seen[:, starts] & seen[:, ends])}


class GraphTCN(Encoder):
    """A graph convolution of each joint's motion along the bones, then a causal convolution over time.

    It reads the group "change", which is among the features of every type that predicts changes, as is the default.
    """

    channels: int = 8
    kernel_size: int = 3

    def state_shapes(self) -> dict[str, tuple[int, ...]]:
        """Keep the first layer's outputs for the frames before this one."""
        return {"past": (self.kernel_size - 1, self.layers[0])}

    @nn.compact
    def step(self, state: dict[str, Array], features: Array, keep: Keep) -> tuple[dict[str, Array], Array]:
        """Encode one frame of entities × features."""
        if self.skeleton:
            adjacency = np.eye(len(self.skeleton.joints), dtype=np.float32)
            for start, end in self.skeleton.bones:
                adjacency[start, end] = adjacency[end, start] = 1
            neighbours = jnp.asarray(adjacency / adjacency.sum(axis=1, keepdims=True))
            motion = self.split(features)["change"]  # entities × joints × axes
            joints = self.activation(neighbours @ nn.Dense(self.channels)(motion))
            features = jnp.hstack([features, joints.reshape(len(joints), -1)])
        hidden = self.activation(nn.Dense(self.layers[0])(features))
        window = jnp.concatenate([state["past"], hidden[:, None]], axis=1)  # entities × kernel_size × width
        hidden = dropout(self.activation(nn.Dense(self.layers[0])(window.reshape(len(window), -1))), keep, 0)
        return {"past": window[:, 1:]}, MLP(self.layers[1:], self.activation)(hidden, keep and keep[1:])


FEATURES["bones"] = FeatureSet(bone_features, needs_skeleton=True)
ENCODERS["graph_tcn"] = GraphTCN
