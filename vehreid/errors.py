"""The error that users are meant to see."""

import traceback


class InputError(ValueError):
    """Something that the user can put right. It is shown as one message, with no traceback."""


def describe(error: Exception) -> str:
    """One message for what a user can put right, and a traceback for what they cannot."""
    if isinstance(error, InputError | OSError):
        return str(error)
    return "".join(traceback.format_exception(error))
