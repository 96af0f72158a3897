"""Reading users' files: poses and sensors, labels, and video."""

from collections.abc import Iterator
from contextlib import contextmanager

from svrnn_jax.errors import UserError


@contextmanager
def as_user_error(message: str, *causes: type[Exception]) -> Iterator[None]:
    """Raise `UserError(message)` if the block raises one of `causes`. A `UserError` keeps its message."""
    try:
        yield
    except UserError:
        raise
    except causes as error:
        raise UserError(message) from error
