"""The environment that gives a process, and its children, a simulated card."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from .._core.hardware import Profile
from .._emulation import EmulationError, Watch, under_profile
from .building import built_card, folder_of_nvidia_smi

#: Holds the sitecustomize.py that gives torch's tensors their values.
_STARTUP = Path(__file__).with_name("values") / "startup"


def as_simulated(profile: Profile) -> Profile:
    """The profile as a simulated process knows it. Raises EmulationError."""
    if profile.cc is None:
        raise EmulationError(
            f"{profile.name} keeps the real GPU's model, and a simulation has none; "
            f"name a card, such as T4+{profile.name}"
        )
    return replace(profile, simulated=True)


def simulating(
    profile: Profile, environment: Mapping[str, str], watch: Watch | None = None
) -> dict[str, str]:
    """The twin of `under_profile` that needs no GPU, and hides any that there is.

    Builds the libraries on first use. Raises EmulationError.
    """
    profile, card = as_simulated(profile), built_card()
    changed = under_profile(profile, environment, watch, beneath=card)
    changed.pop("CUDA_VISIBLE_DEVICES", None)  # it speaks of the machine's cards
    changed["GPUMATRIX_STARTUP"] = str(_STARTUP)  # for children that are given another PYTHONPATH
    # Triton and extensions link against the driver.
    changed["TRITON_LIBCUDA_PATH"] = folder = str(card.driver.parent)
    changed.setdefault("PATH", os.defpath)
    firsts = {
        "LD_LIBRARY_PATH": folder,
        "LIBRARY_PATH": folder,
        "PYTHONPATH": str(_STARTUP),
        "PATH": str(folder_of_nvidia_smi()),
    }
    for name, first in firsts.items():
        others = changed[name].split(os.pathsep) if changed.get(name) else []
        changed[name] = os.pathsep.join(dict.fromkeys([first, *others]))
    return changed
