"""Each contender runs in a process of its own, so that threads and memory are not shared, and they take turns."""

import multiprocessing
import os
import pickle
import pkgutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

OURS = "ours"
_TURN_SECONDS, _PAUSE_SECONDS = 0.5, 0.2


class Case(NamedTuple):
    """Functions are named as `module:function` in this package, so that no process imports what it does not run."""

    sizes: tuple[str, ...]
    problem: str
    """(size, scratch folder) -> the input that all contenders get."""
    contenders: dict[str, str]
    """problem -> `Run`."""


class Run(NamedTuple):
    call: Callable[[], Any]
    """Does the job, and returns only when it is done."""
    judge: Callable[[Any], dict[str, Any]] = lambda result: {}
    """Untimed: how good a result is."""
    jobs: int = 1
    """How many times one call does the job."""


_ready: list[Run] = []


def measure(case: Case, size: str, rounds: int) -> dict[str, Any]:
    """Median seconds of ours and of the fastest peer, their ratio, and the details of every contender."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def process() -> ProcessPoolExecutor:
            return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _set_up, (folder,))

        with process() as maker:
            maker.submit(_make, case.problem, size, folder).result()
        workers = {name: stack.enter_context(process()) for name in case.contenders}
        found = {name: own.submit(_prepare, case.contenders[name], folder).result() for name, own in workers.items()}
        turns: dict[str, list[float]] = {name: [] for name in workers}
        for _ in range(rounds):
            for name, worker in workers.items():
                # The threads of the one before spin for a while.
                time.sleep(_PAUSE_SECONDS)
                turns[name].append(worker.submit(_turn).result())
        for name, own in turns.items():
            found[name] |= {"median": statistics.median(own), "least": min(own), "most": max(own)}
            found[name]["peak_mb"] = workers[name].submit(_peak_megabytes).result()
    best = min((name for name in found if name != OURS), key=lambda name: found[name]["median"], default=None)
    ours, peer = found[OURS]["median"], found[best]["median"] if best else None
    return {"ours": ours, "peer": peer, "ratio": peer and peer / ours, "best_peer": best, "contenders": found}


def as_line(name: str, result: dict[str, Any]) -> str:
    lines = [name + (f": {result['ratio']:.2f} times as fast as {result['best_peer']}" if result["peer"] else "")]
    for contender, own in result["contenders"].items():
        times = "{:.4g} ms ({:.4g} to {:.4g})".format(*(1000 * own[key] for key in ("median", "least", "most")))
        quality = "".join(f", {key} {value:.6g}" for key, value in own["quality"].items())
        lines.append(f"  {contender}: {times}, first call {own['first_call']:.3g} s, {own['peak_mb']:.0f} MB{quality}")
    return "\n".join(lines)


def _set_up(folder: Path) -> None:
    # An empty cache makes the first call show compilation. JAX must leave room on a GPU for the peers.
    os.environ |= {"SVRNN_CACHE_DIR": str(folder / "cache"), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


def _function(name: str) -> Callable[..., Any]:
    return pkgutil.resolve_name(f"{__package__}.{name}")


def _make(problem: str, size: str, folder: Path) -> None:
    (folder / "problem").write_bytes(pickle.dumps(_function(problem)(size, folder)))


def _prepare(contender: str, folder: Path) -> dict[str, Any]:
    _ready.append(run := _function(contender)(pickle.loads((folder / "problem").read_bytes())))
    start = time.perf_counter()
    result = run.call()
    return {"first_call": time.perf_counter() - start, "quality": run.judge(result)}


def _turn() -> float:
    [run], times = _ready, [time.perf_counter()]
    while times[-1] - times[0] < _TURN_SECONDS:
        run.call()
        times.append(time.perf_counter())
    return statistics.median(after - before for before, after in zip(times, times[1:], strict=False)) / run.jobs


def _peak_megabytes() -> float:
    """Of the host's memory, imports and compilation included."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 2**20
    import resource

    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
