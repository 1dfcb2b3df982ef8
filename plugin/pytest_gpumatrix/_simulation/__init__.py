"""A card that is not there: the real CUDA builds run on a driver that launches nothing. Needs no pytest."""

from .environment import as_simulated, simulating
from .obstacles import obstacle

__all__ = ["as_simulated", "obstacle", "simulating"]
