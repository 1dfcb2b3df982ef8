"""Facts, the probe and run records. The command uses them too, so nothing here needs pytest.

Every pytest run loads this level. What is slow to import belongs in a subpackage.
"""

from .cache import cache_folder
from .capability import ARCHITECTURES, CAPABILITIES, FEATURE_FLOORS, TYPICAL, Capability, can_prefetch
from .programs import ProgramError, ProgramTimeout, run_program
from .spelling import unknown

__all__ = [
    "ARCHITECTURES",
    "CAPABILITIES",
    "FEATURE_FLOORS",
    "TYPICAL",
    "Capability",
    "ProgramError",
    "ProgramTimeout",
    "cache_folder",
    "can_prefetch",
    "run_program",
    "unknown",
]
