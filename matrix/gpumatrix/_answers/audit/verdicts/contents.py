"""The GPU code of each resolved package: from the catalogue, or else from one scan that is kept."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from typing import Any

from packaging.utils import parse_wheel_filename

from pytest_gpumatrix._core.facts import library_of

from ...._base import UserError
from ...._base.index import PipSettings, Unreachable, open_url
from ...._binaries import GpuCode, PackageCode, has_gpu_job, loads_on, scan_wheel
from ...._compat.catalogue import Build, find_build, pinned_builds
from ..resolving import Pin, Platform, Resolution, file_in, file_key, remembered

_DOWNLOADS_AT_ONCE = 6
_LOOSE_KERNELS = (".cubin", ".fatbin", ".ptx", ".cu")
_ONLY_A_SOURCE = {
    "source": "it is built from its source as it installs",
    "checkout": "it is built from a folder or repository as it installs",
}


@dataclass(frozen=True)
class Content:
    """With neither `code` nor `doubt`, the package is known to hold no GPU code."""

    pin: Pin
    code: Build | PackageCode | None = None
    doubt: str = ""  # why nothing tells what it holds
    cuda: str | None = None  # for torch: its CUDA release, or "cpu"
    torch_pin: str = ""  # for an installed package with GPU code: the torch that its metadata pins


def contents_of(
    resolution: Resolution,
    platform: Platform,
    progress: Callable[[str], None],
    plain: Collection[str] = (),
) -> dict[str, Content]:
    """The `plain` packages are taken to hold no GPU code, where only a download would tell."""
    known = {name: _known(pin, platform) for name, pin in resolution.pins.items()}
    waiting = [resolution.pins[name] for name, content in known.items() if not content and name not in plain]

    def scan(number: int) -> Content:
        pin = waiting[number]

        def read() -> dict[str, Any]:
            progress(f"scanning {file_in(pin.url)} ({number + 1} of {len(waiting)} for {platform.os})")
            with suppress(Unreachable):  # one hiccup among a hundred downloads must not fail a gate
                return _scan(pin, resolution.sources)
            return _scan(pin, resolution.sources)

        try:
            return _from_scan(pin, platform, remembered("wheels", _scan_key(pin), read))
        except UserError as error:
            return Content(pin, doubt=f"its wheel could not be scanned: {error}")

    if waiting:
        with ThreadPool(
            _DOWNLOADS_AT_ONCE
        ) as pool:  # unlike an executor's, its threads do not outlast Ctrl-C
            known |= {content.pin.name: content for content in pool.imap_unordered(scan, range(len(waiting)))}
    contents = {n: c or Content(resolution.pins[n]) for n, c in known.items()}
    return _brought_by_torch(contents, resolution, platform) | contents


def doubt_of_loose_kernels(paths: Collection[str]) -> str:
    """For a package without GPU code in its libraries. Empty if none of these files holds kernels."""
    loose = next((path for path in paths if path.endswith(_LOOSE_KERNELS)), None)
    return f"it holds kernels that it picks or compiles as it runs, such as {loose}" if loose else ""


def _known(pin: Pin, platform: Platform) -> Content | None:
    """None for a wheel that has yet to be scanned."""
    if pin.kind in ("wheel", "unseen") and (build := _catalogued(pin, platform)):
        return Content(pin, build, cuda=build.cuda)
    if pin.kind in _ONLY_A_SOURCE:
        return Content(pin, doubt=_ONLY_A_SOURCE[pin.kind])
    if pin.kind != "wheel":
        return Content(pin, doubt=pin.problem)
    kept = remembered("wheels", _scan_key(pin), None)
    return _from_scan(pin, platform, kept) if kept else None


def _catalogued(pin: Pin, platform: Platform) -> Build | None:
    """Somebody's own build may bear a release's name, and hold other code."""
    build = find_build(pin.name, pin.version, platform.os, processor=platform.processor)
    if not (build and build.wheel and pin.url):
        return build
    if file_in(pin.url) == build.wheel:
        return build if pin.sha256 in (None, build.sha256) else None
    return build if _systems(file_in(pin.url)) & _systems(build.wheel) else None


def _systems(wheel: str) -> set[str]:
    return {tag.platform for tag in parse_wheel_filename(wheel)[3]}


def _brought_by_torch(
    contents: dict[str, Content], resolution: Resolution, platform: Platform
) -> dict[str, Content]:
    """NVIDIA's libraries lie inside torch's wheel for Windows, and are unlisted without an index."""
    torch = contents["torch"].code if "torch" in contents else None
    if not isinstance(torch, Build) or not (platform.os == "windows" or resolution.is_out_of_reach):
        return {}
    brought = {name: build for name, build in pinned_builds(torch).items() if build and library_of(name)}
    return {name: Content(Pin(name, build.version, "wheel"), build) for name, build in brought.items()}


def _scan_key(pin: Pin) -> object:
    entry = library_of(pin.name)
    return file_key(pin.url, pin.sha256), entry and (entry.essential, entry.optional)


def _scan(pin: Pin, sources: PipSettings) -> dict[str, Any]:
    entry, loose = library_of(pin.name), []

    def wanted(path: str) -> bool:
        if path.endswith(_LOOSE_KERNELS):
            loose.append(path)
        if entry and (entry.essential or entry.optional) and not entry.names_binary(path):
            return False
        return loads_on("linux", path) or loads_on("windows", path)

    try:
        with open_url(pin.url, sources) as file:
            target = scan_wheel(file, file_in(pin.url), wanted, remote=True)
    except OSError as error:
        raise UserError(f"{file_in(pin.url)}: cannot be read: {error.strerror}") from None
    libraries = {path: [code.to_json(), code.size] for path, code in target.libraries.items()}
    return {"libraries": libraries, "cuda": target.torch_cuda, "loose": loose[:1]}


def _from_scan(pin: Pin, platform: Platform, scan: dict[str, Any]) -> Content:
    libraries = {
        path: GpuCode.from_json(*stored)
        for path, stored in scan["libraries"].items()
        if loads_on(platform.os, path)
    }
    content = Content(pin, cuda=scan["cuda"])
    if libraries or has_gpu_job(pin.name):
        return dataclasses.replace(content, code=PackageCode(pin.name, pin.version, libraries))
    if scan["libraries"]:
        return Content(pin, doubt=f"its GPU code is only in libraries that do not load on {platform.os}")
    return dataclasses.replace(content, doubt=doubt_of_loose_kernels(scan["loose"] or ()))
