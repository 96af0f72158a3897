"""Training several models at once, under one progress bar."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

import jax
from tqdm import tqdm

from svrnn_jax.training.loop import Progress

T = TypeVar("T")


class Team:
    """Jobs that stop together, as soon as one fails or the user interrupts."""

    def __init__(self, bar: tqdm) -> None:
        self._bar, self._stop = bar, threading.Event()
        self._done: dict[Hashable, int] = {}

    def progress(self, name: Hashable) -> Progress:
        """For one call of `fit`."""

        def report(steps: int, loss: float) -> None:
            self._done[name] = steps
            self._bar.set_postfix(loss=f"{loss:.2f}", refresh=False)
            self._bar.update(sum(list(self._done.values())) - self._bar.n)
            if self._stop.is_set():
                raise KeyboardInterrupt

        return report

    def run(self, job: Callable[[int], T], numbers: Sequence[int]) -> list[T]:
        # One small scan cannot fill the CPU's cores, but several can. Across devices, collectives must not interleave.
        one_cpu = jax.device_count() == 1 and jax.default_backend() == "cpu"
        with ThreadPoolExecutor(min(len(numbers), 16) if one_cpu else 1) as pool:
            futures = [pool.submit(job, number) for number in numbers]
            try:
                for finished in wait(futures, return_when=FIRST_EXCEPTION).done:
                    finished.result()
            finally:
                self._stop.set()
                pool.shutdown(cancel_futures=True)
        return [future.result() for future in futures]


@contextmanager
def training_team(steps: int) -> Iterator[Team]:
    with tqdm(desc="Training", total=steps, unit="step", mininterval=1) as bar:
        yield Team(bar)
