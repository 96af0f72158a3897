"""Several models in one update. One small model leaves most of an accelerator idle, and its queue runs in turn."""

import threading
from collections import defaultdict
from concurrent.futures import Future
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from svrnn_jax.data.batching import Frame
from svrnn_jax.training.update import Stage, TrainState, train_steps

_Inputs = tuple[PRNGKeyArray, TrainState, Frame]


class Lockstep:
    """Threads that wait for each other at every update. Those with the same shapes then share one, under `vmap`."""

    def __init__(self) -> None:
        self._lock, self._members = threading.Lock(), 0
        self._waiting: dict[Any, list[tuple[_Inputs, Future]]] = defaultdict(list)

    def change_members(self, count: int) -> None:
        with self._lock:
            self._members += count
            self._go_if_complete()

    def update(
        self, stage: Stage, key: PRNGKeyArray, state: TrainState, batches: Frame, count: int
    ) -> tuple[TrainState, Array]:
        """As `train_steps`."""
        leaves, structure = jax.tree.flatten(inputs := (key, state, batches))
        result: Future = Future()
        with self._lock:
            self._waiting[stage, count, structure, *(leaf.shape for leaf in leaves)].append((inputs, result))
            self._go_if_complete()
        return result.result()

    def _go_if_complete(self) -> None:
        if sum(map(len, self._waiting.values())) < self._members:
            return
        while self._waiting:
            (stage, count, *_), group = self._waiting.popitem()
            inputs, results = zip(*group, strict=True)
            try:
                for result, own in zip(results, _train_together(stage, *zip(*inputs, strict=True), count), strict=True):
                    result.set_result(own)
            except Exception as error:
                for result in results:
                    result.set_exception(error)


@partial(jax.jit, static_argnums=0, donate_argnums=2)
def _train_together(stage: Stage, keys: Any, states: Any, batches: Any, count: int) -> list[tuple[TrainState, Array]]:
    stacked = (jax.tree.map(lambda *leaves: jnp.stack(leaves), *own) for own in (keys, states, batches))
    found = jax.vmap(lambda *own: train_steps(stage, *own, count))(*stacked)
    return [jax.tree.map(lambda leaf, index=index: leaf[index], found) for index in range(len(keys))]
