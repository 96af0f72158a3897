"""How every command ends when something goes wrong."""

import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from svrnn_jax.errors import UserError


def stop_on_sigterm() -> None:
    """Treat SIGTERM as Ctrl-C, so that training saves first."""

    def stop(number: int, frame: object) -> None:
        raise KeyboardInterrupt(number)

    signal.signal(signal.SIGTERM, stop)


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Turn a user's mistake into one line and exit status 2."""
    for stream in (sys.stdout, sys.stderr):
        # On Windows a pipe or a file would get a code page that lacks most letters.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    before = signal.getsignal(signal.SIGTERM)
    stop_on_sigterm()
    try:
        yield
    except (UserError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt as stop:
        print("Stopped. Run the same command again to resume.", file=sys.stderr)
        sys.exit(128 + (stop.args[0] if stop.args else signal.SIGINT))
    finally:
        signal.signal(signal.SIGTERM, before)
