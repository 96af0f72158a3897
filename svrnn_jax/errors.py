"""The one exception that a user is meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A problem that the user can fix. Its message is one line: where, what, and what to do."""


@contextmanager
def needing_extra(extra: str, job: str) -> Iterator[None]:
    """Turn a failed import in the block into a `UserError` that says which `extra` to install for this `job`."""
    try:
        yield
    except ModuleNotFoundError as error:
        # The project is installed, so pip takes only the extra's packages from the index.
        remedy = f'Run pip install "svrnn-jax[{extra}]" in this environment.'
        raise UserError(f"{job} needs {error.name}, from the extra `{extra}`. {remedy}") from error
