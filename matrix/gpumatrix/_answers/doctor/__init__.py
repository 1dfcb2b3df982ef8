"""What is wrong with a machine and an environment."""

from .bus import has_no_nvidia_device
from .diagnosis import Diagnosis, diagnose, set_up
from .notice import Notice
from .output import as_json, as_markdown, as_text

__all__ = [
    "Diagnosis",
    "Notice",
    "as_json",
    "as_markdown",
    "as_text",
    "diagnose",
    "has_no_nvidia_device",
    "set_up",
]
