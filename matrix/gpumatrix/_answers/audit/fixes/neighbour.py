"""Finds the nearest release of a package that has what another one takes from it in vain."""

from __future__ import annotations

from bisect import bisect_left
from functools import cache

from packaging.version import Version

from pytest_gpumatrix._core.facts import in_range

from ...._base import UserError
from ...._base.index import IndexFile, PipSettings, list_files, releases
from ...._base.resolving import Pin, Platform, pin_of
from ...._binaries import first_dropped
from ..verdicts import lacks_in


def nearest_with(use: str, now: Pin, platform: Platform, sources: PipSettings) -> str | None:
    """Of the last patches of the minor releases. A name is taken to come once, and to go once."""

    @cache
    def has_it(pin: Pin) -> bool:
        return not (first_dropped([use], pin.name, pin.version) or lacks_in(pin, use, platform, sources))

    try:
        wheels = _last_patches(now.name, list_files(now.name, sources), platform)
        newer = [pin for pin in wheels if in_range(now.version, f"<{pin.version}")]
        older = [pin for pin in reversed(wheels) if in_range(now.version, f">{pin.version}")]
        if newer and has_it(newer[-1]):
            return newer[bisect_left(newer, True, key=has_it)].version
        for far in (2**power for power in range(len(older).bit_length() + 1) if older):
            if has_it(older[:far][-1]):
                return older[bisect_left(older[:far], True, lo=far // 2, key=has_it)].version
    except UserError:
        pass  # the other candidates are still tried
    return None


def _last_patches(name: str, files: list[IndexFile], platform: Platform) -> list[Pin]:
    """Oldest first, and only those with a wheel for the platform."""
    by_version: dict[Version, list[tuple[str, str]]] = {version: [] for version in releases(files)}
    for file in files:
        if file.version in by_version and platform.is_among(file.requires_python or "", ()):
            by_version[file.version].append((file.url, f"sha256:{file.sha256}" if file.sha256 else ""))
    pins = {version: pin_of(name, str(version), each, platform) for version, each in by_version.items()}
    return list({version.release[:2]: pin for version, pin in pins.items() if pin.kind == "wheel"}.values())
