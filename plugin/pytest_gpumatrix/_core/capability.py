"""Compute capabilities, their architectures and the features that they bring."""

from __future__ import annotations

import re
from typing import NamedTuple

from .data_files import load_data

_ARCHITECTURES = load_data("architectures")
_FEATURES = load_data("features")


class Capability(NamedTuple):
    """Compares like the tuple that torch returns, and prints as `6.1`."""

    major: int
    minor: int

    @classmethod
    def parse(cls, text: str) -> Capability:
        spelling = r"(\d{1,2})\.(\d)|(?:sm|compute)_?(\d{1,2})(\d)[af]?"
        found = re.fullmatch(spelling, text.strip().lower())
        if not found:
            raise ValueError(f"{text!r} is not a compute capability such as 6.1 or sm_61")
        return cls(int(found[1] or found[3]), int(found[2] or found[4]))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"

    @property
    def sm(self) -> str:
        return f"sm_{self.major}{self.minor}"

    @property
    def arch(self) -> str:
        """A capability that the data lacks is `unknown`: 10.7 shows that a major does not tell."""
        return _ARCH_OF.get(self, "unknown")

    @property
    def is_tegra(self) -> bool:
        return str(self) in _ARCHITECTURES["tegra"]

    def runs_cubins_of(self, target: Capability) -> bool:
        """NVIDIA promises no cubin compatibility on Tegra, or between Tegra and desktop."""
        on_tegra = any(side.is_tegra or side == _THOR_BEFORE_CUDA_13 for side in (self, target))
        return self == target or (self.major == target.major and self > target and not on_tegra)


_THOR_BEFORE_CUDA_13 = Capability(10, 1)


#: Oldest first.
ARCHITECTURES: dict[str, tuple[Capability, ...]] = {
    name: tuple(map(Capability.parse, entry["capabilities"]))
    for name, entry in _ARCHITECTURES["architectures"].items()
}
#: The capability that an architecture's name stands for.
TYPICAL: dict[str, Capability] = {
    name: Capability.parse(entry["typical"]) for name, entry in _ARCHITECTURES["architectures"].items()
}
_ARCH_OF = {cc: name for name, capabilities in ARCHITECTURES.items() for cc in capabilities}
CAPABILITIES: tuple[Capability, ...] = tuple(sorted(_ARCH_OF))
FEATURE_FLOORS: dict[str, Capability] = {
    name: Capability.parse(entry["floor"]) for name, entry in _FEATURES["features"].items()
}


def has_feature(feature: str, cc: Capability, card_name: str = "") -> bool:
    if cc < FEATURE_FLOORS[feature]:
        return False
    # Some Turing cards share capability 7.5 with the T4 and have no tensor cores.
    if cc == (7, 5) and _FEATURES["features"][feature].get("needs_tensor_cores"):
        return not re.search(_FEATURES["cards_without_tensor_cores"], card_name, re.IGNORECASE)
    return True


def can_prefetch(cc: Capability | None, os: str | None) -> bool | None:
    """What the driver is documented to answer, for where it cannot be asked. None: it takes a missing fact.

    Managed memory is paged on demand on Linux alone: from Pascal on, and on a Jetson from Thor on.
    """
    if os in ("windows", "wsl") or (cc and cc.major < (11 if cc.is_tegra else 6)):
        return False
    return True if cc and (os or cc.is_tegra) else None
