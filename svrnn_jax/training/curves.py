"""Learning curves for TensorBoard. Its usual writer has a thread, which dies on a full disk and blocks training."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from svrnn_jax.storage import naming_full_disk


@contextmanager
def curve_writer(folder: Path, first_step: int) -> Iterator[Callable[[int, Mapping[str, float]], None]]:
    """Open an event file in `folder`, and yield a function that writes the named values of a step to it.

    TensorBoard drops what an earlier run wrote from `first_step` on.
    """

    def write(step: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            writer.write_event(Event(wall_time=time.time(), step=step, summary=scalar(name, value)))
        writer.flush()

    with naming_full_disk(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with closing(EventsWriter(str(folder.resolve() / "events"))) as writer:
            start = SessionLog(status=SessionLog.START)
            writer.write_event(Event(wall_time=time.time(), step=first_step, session_log=start))
            yield write
