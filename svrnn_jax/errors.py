"""The one exception that a user is meant to see."""


class UserError(Exception):
    """A problem that the user can fix. Its message is one line: where, what, and what to do."""
