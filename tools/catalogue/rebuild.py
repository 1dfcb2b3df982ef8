"""Scans the releases that the catalogue lacks: `python -m tools.catalogue.rebuild`."""

from __future__ import annotations

import argparse
import dataclasses
import functools
import hashlib
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from packaging.specifiers import SpecifierSet
from packaging.utils import BuildTag, parse_wheel_filename
from packaging.version import Version

from gpumatrix._base.errors import UserError
from gpumatrix._base.index import Unreachable, open_url
from gpumatrix._base.index.listing import IndexFile, list_files
from gpumatrix._base.index.pip_settings import PipSettings, read_pip_settings
from gpumatrix._base.text import for_terminal
from gpumatrix._binaries.library import loads_on
from gpumatrix._binaries.package import file_name
from gpumatrix._binaries.wheel import scan_wheel
from gpumatrix._compat.catalogue import store
from gpumatrix._compat.catalogue.build import Build
from gpumatrix._compat.catalogue.lookup import PACKAGES
from pytest_gpumatrix._core.facts import library_of

TORCH_INDEX = "https://download.pytorch.org/whl"
_FIRST = {"torch": Version("1.13"), "bitsandbytes": Version("0.37")}
_SYSTEMS = ("linux", "windows")
_LEGACY_GLIBC = {"manylinux1": "2.5", "manylinux2010": "2.12", "manylinux2014": "2.17"}
_PYTHONS = tuple(f"3.{minor}" for minor in range(7, 16))  # what a wheel for any Python 3 is listed with


@dataclasses.dataclass(frozen=True)
class _Release:
    """The wheels of one build, which differ in their Python only."""

    package: str
    version: str
    os: str
    index: str
    wheels: list[IndexFile]

    @property
    def sample(self) -> IndexFile:
        def preference(wheel: IndexFile) -> tuple[bool, BuildTag]:
            return "-cp311-cp311-" in wheel.filename, parse_wheel_filename(wheel.filename)[2]

        return max(self.wheels, key=preference)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.catalogue.rebuild", description=__doc__)
    parser.add_argument("--data", type=Path, default=store.DATA, metavar="DIR", help="the catalogue's folder")
    parser.add_argument("--package", action="append", choices=PACKAGES, help="only this package")
    parser.add_argument("--index", metavar="URL", help="PyPI or a mirror of it (default: pip's index)")
    parser.add_argument(
        "--torch-index",
        default=TORCH_INDEX,
        metavar="URL",
        help="PyTorch's own index, a mirror of it, or `none`",
    )
    arguments = parser.parse_args(argv)
    try:
        pip = read_pip_settings()
        # A wheel that only this user's other places have is no public release.
        pypi = dataclasses.replace(
            pip,
            index_url=arguments.index or pip.index_url,
            extra_index_urls=(),
            find_links=(),
            no_index=False,
        )
        failures = 0
        for package in arguments.package or PACKAGES:
            failures += _update(arguments.data, package, pypi, own_index=False)
            if package == "torch" and arguments.torch_index != "none":
                own = dataclasses.replace(pypi, index_url=arguments.torch_index)
                failures += _update(arguments.data, package, own, own_index=True)
    except UserError as error:
        _say(str(error))
        return error.exit_status
    return 1 if failures else 0


def _update(folder: Path, package: str, settings: PipSettings, *, own_index: bool) -> int:
    """Saves after each wheel, so that an interrupted rebuild goes on from there. Gives the failures."""
    try:
        files = list_files(package, settings)
        if not files:
            raise Unreachable(f"the index does not list {package}")
    except Unreachable as error:
        if not own_index:
            raise
        _say(
            f"{error}\nBuilds of PyTorch's own index stay as they are: scanned before, or from its settings."
        )
        return 0
    known = {(build.version, build.os, build.index): build for build in store.load(folder, package)}
    scanned = failures = 0
    for release in _releases(package, files, own_index):
        key = (release.version, release.os, release.index)
        if key in known and known[key].wheel == release.sample.filename:
            known[key] = dataclasses.replace(known[key], pythons=_pythons(release.wheels))
            continue
        _say(f"scanning {release.sample.filename} for {release.os}")
        try:
            known[key] = _scan(release, settings, known.get((release.version, release.os, "pypi")))
        except UserError as error:
            _say(str(error))
            failures += 1
            continue
        scanned += 1
        store.save(folder, package, known.values())
    store.save(folder, package, known.values())
    _say(f"{package}: {scanned} scanned, {failures} failed, {len(known)} in the catalogue")
    return failures


def _releases(package: str, files: Sequence[IndexFile], own_index: bool) -> Iterator[_Release]:
    """Newest first."""
    groups: dict[tuple[str, str, str], list[IndexFile]] = {}
    for file in reversed(files):
        label = file.version.local
        belongs = re.fullmatch(r"cpu|cu\d{3}", label or "") if own_index else label is None
        if belongs and file.version >= _FIRST[package] and not file.version.is_prerelease and not file.yanked:
            for os in filter(file.is_wheel_for, _SYSTEMS):
                groups.setdefault((file.version.public, os, label or "pypi"), []).append(file)
    return (_Release(package, *key, wheels) for key, wheels in groups.items())


def _scan(release: _Release, settings: PipSettings, on_pypi: Build | None) -> Build:
    def wanted(path: str) -> bool:
        library = library_of(release.package)
        return library is not None and library.names_binary(path) and loads_on(release.os, path)

    sample = release.sample
    with open_url(sample.url, settings) as file:
        wheel = scan_wheel(file, sample.filename, wanted, remote=True)
        sha256 = sample.sha256 or _hash(file)
    if release.package == "torch" and (wheel.torch_cuda == "cpu") == bool(wheel.libraries):
        raise UserError(
            f"{sample.filename}: its CUDA version and its libraries disagree; has the layout changed?"
        )
    uploaded = min((file.uploaded for file in release.wheels if file.uploaded), default=None)
    return Build(
        package=release.package,
        version=release.version,
        os=release.os,
        cuda=wheel.torch_cuda,
        index=release.index,
        wheel=sample.filename,
        sha256=sha256,
        pythons=_pythons(release.wheels),
        released=uploaded or (on_pypi.released if on_pypi else None),
        glibc=_glibc(sample),
        scanned=True,
        source="the wheel on PyPI" if release.index == "pypi" else "the wheel on PyTorch's index",
        libraries={file_name(path): code for path, code in wheel.libraries.items()},
    )


def _hash(file: IO[bytes]) -> str:
    file.seek(0)
    digest = hashlib.sha256()
    for chunk in iter(functools.partial(file.read, 2**20), b""):
        digest.update(chunk)
    return digest.hexdigest()


def _pythons(wheels: Sequence[IndexFile]) -> tuple[str, ...]:
    found: set[str] = set()
    for wheel in wheels:
        allowed = list(SpecifierSet(wheel.requires_python or "").filter(_PYTHONS))
        for tag in wheel.tags:
            if not tag.interpreter.startswith("cp3"):
                found.update(allowed)
                continue
            python = f"3.{tag.interpreter[3:]}"
            found.add(python)
            if tag.abi == "abi3":
                found.update(later for later in allowed if Version(later) > Version(python))
    return tuple(sorted(found, key=Version))


def _glibc(wheel: IndexFile) -> str | None:
    floors = []
    for tag in wheel.tags:
        if modern := re.match(r"manylinux_(\d+)_(\d+)_", tag.platform):
            floors.append(f"{modern[1]}.{modern[2]}")
        elif legacy := _LEGACY_GLIBC.get(tag.platform.partition("_")[0]):
            floors.append(legacy)
    return min(floors, key=Version, default=None)


def _say(text: str) -> None:
    print(for_terminal(text), file=sys.stderr, flush=True)


if __name__ == "__main__":
    raise SystemExit(main())
