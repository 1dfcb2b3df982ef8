"""The card, OS and versions behind a log: given by the user, or read from the log itself."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name
from packaging.version import Version

from pytest_gpumatrix._core import Capability, can_prefetch
from pytest_gpumatrix._core.facts import Situation, parse_version, reported_driver


@dataclass(frozen=True)
class Setting:
    """None is unknown."""

    cc: Capability | None = None
    card: str = ""
    os: str | None = None
    cuda: Version | None = None  # the version that torch was built with
    nvcc: Version | None = None
    driver: Version | None = None
    packages: Mapping[str, str] = field(default_factory=dict)
    python: str | None = None  # such as "3.11"

    def over(self, other: Setting) -> Setting:
        """These facts, and the other's where these are silent."""
        gpu = self if self.cc else other
        return Setting(
            gpu.cc,
            gpu.card,
            self.os or other.os,
            self.cuda or other.cuda,
            self.nvcc or other.nvcc,
            self.driver or other.driver,
            {**other.packages, **self.packages},
            self.python or other.python,
        )

    def version_of(self, distributions: Iterable[str]) -> str | None:
        return next((self.packages[name] for name in distributions if name in self.packages), None)

    @property
    def can_prefetch(self) -> bool | None:
        """What the driver answers on such a machine. A log does not hold the answer itself."""
        return can_prefetch(self.cc, self.os)

    @property
    def situation(self) -> Situation:
        return Situation(self.os, self.cc, self.card, prefetch=self.can_prefetch, packages=self.packages)

    @property
    def the_card(self) -> str:
        if not self.cc:
            return "the card"
        if self.card and str(self.cc) not in self.card:
            return f"the {self.card} (compute capability {self.cc})"
        return f"a card of compute capability {self.cc}"


def stated_setting(
    cc: Capability | None,
    card: str,
    os: str | None,
    cuda: object,
    driver: object,
    packages: Mapping[str, str],
    python: str | None = None,
) -> Setting:
    """What the caller knows. People mean torch's build or their toolkit by "CUDA", so it stands for both."""
    versions = {str(canonicalize_name(name)): version for name, version in packages.items()}
    build = re.search(r"\+cu(\d\d)(\d)", versions.get("torch", ""))
    toolkit = parse_version(str(cuda))
    return Setting(
        cc,
        card,
        os,
        parse_version(".".join(build.groups())) if build else toolkit,
        toolkit,
        reported_driver(str(driver)),
        versions,
        python,
    )
