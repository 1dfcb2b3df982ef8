"""The versions of other GPU libraries that a wheel's metadata asks for."""

from __future__ import annotations

import email
import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import cache

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpumatrix._base.index import IndexFile, PipSettings, list_files, open_url

from .releases import Release

#: The release that stands for a whole set of NVIDIA's libraries, each behind an extra.
_BUNDLE = "cuda-toolkit"


def read_pins(release: Release, settings: PipSettings, pypi: PipSettings) -> dict[str, str]:
    """Of torch, Triton and NVIDIA's libraries (a range counts as its newest); of others, an exact torch."""
    if release.package.startswith("nvidia-"):
        return {}
    pins = {}
    for need in _applying(_requirements(release.sample, settings), release, pypi):
        name = canonicalize_name(need.name)
        if release.package == "torch" and name.startswith(("nvidia-", "triton")):
            if newest := _newest(need, pypi):
                pins[str(name)] = str(newest.version)
        elif name == "torch" and (exact := re.fullmatch(r"==([\d.]+)", str(need.specifier))):
            pins["torch"] = exact[1]
    return pins


def _applying(
    needs: Iterable[Requirement], release: Release, pypi: PipSettings, extras: Iterable[str] = ("",)
) -> Iterator[Requirement]:
    on_windows = release.os == "windows"
    machine = {
        "platform_system": release.os.title(),
        "sys_platform": "win32" if on_windows else "linux",
        "platform_machine": "AMD64" if on_windows else release.processor,
        "python_version": "3.11",
    }
    for need in needs:
        if need.marker and not any(need.marker.evaluate(machine | {"extra": extra}) for extra in extras):
            continue
        if canonicalize_name(need.name) != _BUNDLE:
            yield need
        elif bundle := _newest(need, pypi):
            yield from _applying(_requirements(bundle, pypi), release, pypi, need.extras)


def _newest(need: Requirement, pypi: PipSettings) -> IndexFile | None:
    fitting = [file for file in _files(need.name, pypi) if file.tags and file.version in need.specifier]
    return fitting[-1] if fitting else None


@cache
def _files(package: str, settings: PipSettings) -> list[IndexFile]:
    return list_files(package, settings)


@cache
def _requirements(wheel: IndexFile, settings: PipSettings) -> list[Requirement]:
    with open_url(wheel.url, settings) as file, zipfile.ZipFile(file) as archive:
        name = next(n for n in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", n))
        return list(
            map(Requirement, email.message_from_bytes(archive.read(name)).get_all("Requires-Dist", []))
        )
