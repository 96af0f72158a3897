"""Training several models at once, under one progress bar."""

import os
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import batched
from typing import Any

import jax
from tqdm import tqdm

from svrnn_jax.errors import UserError
from svrnn_jax.training.hosts import is_leader
from svrnn_jax.training.lockstep import Lockstep

_AT_ONCE = "8"


class Team:
    """Jobs that stop together, as soon as one fails or the user interrupts."""

    def __init__(self, bar: tqdm, at_once: int, lockstep: Lockstep | None) -> None:
        self._bar, self._at_once, self._convoy, self._stop = bar, at_once, lockstep, threading.Event()
        self._done: dict[Hashable, int] = {}

    def place(self, name: Hashable) -> dict[str, Any]:
        """The keywords for one call of `fit`."""

        def report(steps: int, loss: float) -> None:
            self._done[name] = steps
            self._bar.set_postfix(loss=f"{loss:.2f}", refresh=False)
            self._bar.update(sum(list(self._done.values())) - self._bar.n)
            if self._stop.is_set():
                raise KeyboardInterrupt

        return {"progress": report, "lockstep": self._convoy}

    def run[A, B](self, job: Callable[[A], B], items: Sequence[A]) -> list[B]:
        # A lockstep's size is compiled in, so its jobs start in waves.
        size = self._at_once if self._convoy else len(items)
        return [result for wave in batched(items, size, strict=False) for result in self._wave(job, wave)]

    def _wave[A, B](self, job: Callable[[A], B], items: Sequence[A]) -> list[B]:
        with ThreadPoolExecutor(self._at_once) as pool:
            futures = []
            try:
                if lockstep := self._convoy:
                    lockstep.change_members(len(items))
                for item in items:
                    futures.append(pool.submit(job, item))
                    if lockstep:
                        futures[-1].add_done_callback(lambda _: lockstep.change_members(-1))
                running = set(futures)
                while running:
                    # On Windows, Ctrl-C does not interrupt a wait that has no timeout.
                    finished, running = wait(running, timeout=0.5, return_when=FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
            except BaseException:
                self._stop.set()
                if self._convoy:
                    self._convoy.change_members(len(futures) - len(items))
                pool.shutdown(cancel_futures=True)
                raise
        return [future.result() for future in futures]


@contextmanager
def training_team(steps: int) -> Iterator[Team]:
    """On one CPU device the jobs are threads, because one small scan cannot fill the cores. On an accelerator they are
    a lockstep. Elsewhere they take turns, because collectives must not interleave."""
    asked = os.environ.get("SVRNN_AT_ONCE", "").strip() or _AT_ONCE
    if not asked.isdecimal() or not int(asked):
        raise UserError(f"SVRNN_AT_ONCE is {asked}. Give how many models may train at once, such as {_AT_ONCE}.")
    lockstep = Lockstep() if jax.default_backend() != "cpu" and jax.process_count() == 1 else None
    with tqdm(desc="Training", total=steps, unit="step", mininterval=1, disable=not is_leader()) as bar:
        yield Team(bar, int(asked) if lockstep or jax.device_count() == 1 else 1, lockstep)
