"""Work on many files at once."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from tqdm import tqdm


def parallel_map[A, B](function: Callable[[A], B], items: Sequence[A], description: str) -> list[B]:
    """Apply `function` to the items in threads, and give the results in order. The first failure stops the rest.

    A progress bar headed `description` appears if it takes a while.
    """
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, 8)) as pool:
        try:
            return list(tqdm(pool.map(function, items), description, len(items), leave=False, delay=3, disable=None))
        finally:
            pool.shutdown(cancel_futures=True)
