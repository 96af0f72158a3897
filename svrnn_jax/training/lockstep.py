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
from svrnn_jax.model.trees import at, join
from svrnn_jax.training.update import Stage, TrainState, train_steps


class Lockstep:
    """Threads that wait for each other at every update. Those with the same shapes then share one, under `vmap`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._members = 0
        self._waiting: dict[Any, list[tuple[Any, Future]]] = defaultdict(list)

    def change_members(self, count: int) -> None:
        """Wait for `count` more threads at each update, or for fewer if it is negative."""
        with self._lock:
            self._members += count
            self._update_if_all_wait()

    def update(
        self, stage: Stage, key: PRNGKeyArray, state: TrainState, batches: Frame, count: int
    ) -> tuple[TrainState, Array]:
        """Do `train_steps`, once every other member has called this too."""
        leaves, structure = jax.tree.flatten(inputs := (key, state, batches))
        result: Future = Future()
        with self._lock:
            self._waiting[stage, count, structure, *(leaf.shape for leaf in leaves)].append((inputs, result))
            self._update_if_all_wait()
        return result.result()

    def _update_if_all_wait(self) -> None:
        if sum(map(len, self._waiting.values())) < self._members:
            return
        while self._waiting:
            (stage, count, *_), group = self._waiting.popitem()
            inputs, results = zip(*group, strict=True)
            keys, states, batches = zip(*inputs, strict=True)
            try:
                for result, outputs in zip(results, _train_together(stage, keys, states, batches, count), strict=True):
                    result.set_result(outputs)
            except Exception as error:
                for result in results:
                    result.set_exception(error)


@partial(jax.jit, static_argnums=0, donate_argnums=2)
def _train_together(stage: Stage, keys: Any, states: Any, batches: Any, count: int) -> list[tuple[TrainState, Array]]:
    train = jax.vmap(partial(train_steps, stage), in_axes=(0, 0, 0, None))
    outputs = train(jnp.stack(keys), join(jnp.stack, states), join(jnp.stack, batches), count)
    return [at(outputs, index) for index in range(len(keys))]
