"""This machine as a simulated process sees it."""

from __future__ import annotations

import os

from .._core.hardware import Machine, Profile, probe
from .._emulation import EmulationError
from .environment import simulating


def simulated_machine(profile: Profile) -> Machine:
    """It has that one card, and no real driver is asked. Raises EmulationError."""
    machine = probe(environment=simulating(profile, os.environ))
    if not machine.gpus:
        raise EmulationError(f"the simulated {profile.name} does not start: {machine.hardware}")
    return machine
