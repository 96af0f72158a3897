"""Training several models side by side, under one progress bar."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextvars import ContextVar
from itertools import batched
from typing import NamedTuple

import jax
from tqdm import tqdm

from svrnn_jax.errors import UserError
from svrnn_jax.training.hosts import is_leader
from svrnn_jax.training.lockstep import Lockstep
from svrnn_jax.training.loop import Progress

_DEFAULT_AT_ONCE = "8"


class Pool(NamedTuple):
    """What the jobs of one `run_side_by_side` share."""

    bar: tqdm
    stopping: threading.Event
    lockstep: Lockstep | None

    def track(self, steps: int) -> Progress:
        """Add a job of that many steps to the bar, and return its callback, which also stops it when another fails."""
        with self.bar.get_lock():
            self.bar.total += steps
        reported = 0

        def report(done: int, loss: float) -> None:
            nonlocal reported
            with self.bar.get_lock():
                self.bar.set_postfix(loss=f"{loss:.2f}", refresh=False)
                self.bar.update(done - reported)
            reported = done
            if self.stopping.is_set():
                raise KeyboardInterrupt

        return report


CURRENT_POOL: ContextVar[Pool | None] = ContextVar("pool", default=None)
"""Set inside a job, so that an estimator's `fit` needs no argument for it."""


def run_side_by_side[A, B](job: Callable[[A], B], items: Sequence[A], in_lockstep: bool | None = None) -> list[B]:
    """Call `job` with each item, and stop all as soon as one fails or the user interrupts.

    On one CPU device the jobs are threads, because one small scan cannot fill the cores. On an accelerator they also
    share each update (`in_lockstep`). Elsewhere they take turns, because collectives must not interleave.
    """
    asked = os.environ.get("SVRNN_AT_ONCE", "").strip() or _DEFAULT_AT_ONCE
    if not asked.isdecimal() or not int(asked):
        raise UserError(f"SVRNN_AT_ONCE is {asked}. Give how many models may train at once, such as 8.")
    if in_lockstep is None:
        in_lockstep = jax.default_backend() != "cpu" and jax.process_count() == 1
    threads = int(asked) if in_lockstep or jax.device_count() == 1 else 1
    # The number of models in a shared update is compiled in, so those start in waves.
    waves = batched(items, threads, strict=False) if in_lockstep else [items]
    with tqdm(desc="Training", total=0, unit="step", mininterval=1, disable=not is_leader()) as bar:
        pool = Pool(bar, threading.Event(), Lockstep() if in_lockstep else None)
        return [result for wave in waves for result in _run_wave(pool, job, wave, threads)]


def _run_wave[A, B](pool: Pool, job: Callable[[A], B], items: Sequence[A], threads: int) -> list[B]:
    change_members = pool.lockstep.change_members if pool.lockstep else lambda count: None
    futures = []
    with ThreadPoolExecutor(threads, initializer=CURRENT_POOL.set, initargs=(pool,)) as executor:
        try:
            change_members(len(items))
            for item in items:
                futures.append(executor.submit(job, item))
                futures[-1].add_done_callback(lambda _: change_members(-1))
            running = set(futures)
            while running:
                # On Windows, Ctrl-C does not interrupt a wait that has no timeout.
                finished, running = wait(running, timeout=0.5, return_when=FIRST_EXCEPTION)
                for future in finished:
                    future.result()
        except BaseException:
            pool.stopping.set()
            change_members(len(futures) - len(items))
            executor.shutdown(cancel_futures=True)
            raise
    return [future.result() for future in futures]
