"""The error that users are meant to see."""


class InputError(ValueError):
    """Something that the user can put right. It is shown as one message, with no traceback."""
