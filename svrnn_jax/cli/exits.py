"""How every command ends when something goes wrong."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from svrnn_jax.errors import UserError


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Turn a user's mistake into one line and exit status 2."""
    try:
        yield
    except (UserError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("Stopped. Run the same command again to resume.", file=sys.stderr)
        sys.exit(130)
