"""Errors that reach the user as a message, never as a traceback."""


class UserError(Exception):
    """Bad usage or input. The message names the thing, the cause and the way out."""

    exit_status = 2


class RunError(UserError):
    """The input is fine, and the work could not be done."""

    exit_status = 1
