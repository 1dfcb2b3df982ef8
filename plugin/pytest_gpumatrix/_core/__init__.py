"""Facts, the probe and run records. The command uses them too, so nothing here needs pytest.

Every pytest run loads this level. What is slow to import belongs in a subpackage.
"""

from .cache import cache_folder
from .capability import ARCHITECTURES, CAPABILITIES, FEATURE_FLOORS, TYPICAL, Capability, can_prefetch
from .spelling import unknown

__all__ = [
    "ARCHITECTURES",
    "CAPABILITIES",
    "FEATURE_FLOORS",
    "TYPICAL",
    "Capability",
    "cache_folder",
    "can_prefetch",
    "unknown",
]
