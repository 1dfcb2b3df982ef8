"""Which releases of the libraries around torch go with which torch, Python and each other."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

DATA_FILE = Path(__file__).parent / "data" / "releases.json"
_UNDECLARED = json.loads(DATA_FILE.with_name("undeclared.json").read_text(encoding="utf-8"))["demands"]
#: Compiled against torch, so they must come from the same index as torch.
COMPANIONS = ("torchvision", "torchaudio")


@dataclass(frozen=True)
class Release:
    package: str
    version: str
    released: str  # YYYY-MM-DD
    python: str
    requires: Mapping[str, str]  # declared, or checked at run time
    built_with: str = ""  # for torchvision and torchaudio, the minor release of torch

    def runs_on(self, python: str | None) -> bool:
        """`python` is `3.11` or `3.11.7`. None is whichever Python the release needs."""
        return python is None or fits(python, self.python)


class Clash(NamedTuple):
    package: str
    needs: str
    specifier: str


@cache
def releases() -> dict[str, tuple[Release, ...]]:
    """Newest first."""
    packages = json.loads(DATA_FILE.read_text(encoding="utf-8"))["packages"]
    return {name: tuple(Release(name, **e) for e in reversed(entries)) for name, entries in packages.items()}


@cache
def parse_version(version: str) -> Version | None:
    """A nightly or a checkout counts as the release that it leads to; None for what is no version."""
    try:
        parsed = Version(version)
    except InvalidVersion:
        return None
    return Version(parsed.base_version if parsed.is_prerelease else parsed.public)


@cache
def fits(version: str, specifier: str) -> bool:
    parsed = parse_version(version)
    return parsed is None or parsed in SpecifierSet(specifier)


@cache
def find_release(package: str, version: str) -> Release | None:
    """The patches of one minor release share an entry, except where each pins its own torch."""
    parsed, parts = parse_version(version), 3 if package in COMPANIONS else 2
    for release in releases().get(package, ()) if parsed else ():
        if parsed and Version(release.version).release[:parts] == parsed.release[:parts]:
            return release
    return None


@cache
def demands(package: str, version: str, os: str) -> Mapping[str, str]:
    release = find_release(package, version)
    wanted = dict(release.requires) if release else {}
    for entry in _UNDECLARED if parse_version(version) else ():
        if entry["package"] != package or (entry.get("gpu_build") and version.endswith("+cpu")):
            continue
        if os in entry.get("os", [os]) and fits(version, entry["versions"]):
            wanted[entry["needs"]] = ",".join(filter(None, (wanted.get(entry["needs"]), entry["specifier"])))
    return wanted


def clashes(packages: Mapping[str, str], os: str) -> Iterator[Clash]:
    for package, version in packages.items():
        for needs, specifier in demands(package, version, os).items():
            if needs in packages and not fits(packages[needs], specifier):
                yield Clash(package, needs, specifier)


def companion_fits(name: str, version: str, cuda: str | None, torch_cuda: str | None) -> bool:
    """Whether a torchvision or torchaudio built for `cuda` works beside a torch built for `torch_cuda`."""
    if cuda is None or torch_cuda is None:
        return True
    if name == "torchaudio" and fits(version, "<2.11.1"):
        return cuda == torch_cuda  # these compare the minor release too, on import
    return cuda.partition(".")[0] == torch_cuda.partition(".")[0]
