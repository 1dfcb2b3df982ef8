"""The one error of this package."""


class EmulationError(Exception):
    """A process cannot be put under a profile or watched. The message says why, for the user."""
