"""A card that is not there: the real CUDA builds run on a driver that launches nothing. Needs no pytest."""

from .environment import as_simulated, simulating
from .machine import simulated_machine
from .obstacles import obstacle

__all__ = ["as_simulated", "obstacle", "simulated_machine", "simulating"]
