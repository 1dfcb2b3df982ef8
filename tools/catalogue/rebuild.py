"""Scans the releases that the catalogue lacks: `python -m tools.catalogue.rebuild`."""

from __future__ import annotations

import argparse
import dataclasses
import functools
import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from gpumatrix._base import UserError, for_terminal
from gpumatrix._base.index import IndexFile, PipSettings, Unreachable, list_files, open_url, read_pip_settings
from gpumatrix._binaries import file_name, loads_on, scan_wheel
from gpumatrix._compat.catalogue import PACKAGES, Build, store
from gpumatrix._compat.catalogue.linkage_store import LinkageFile
from gpumatrix._compat.catalogue.published import published_builds
from pytest_gpumatrix._core.facts import library_of

from .linkage import read_linkage
from .pins import read_pins
from .releases import SCOPES, Release, pinned_releases, releases_in_scope

TORCH_INDEX = "https://download.pytorch.org/whl"
_NVIDIA = "nvidia"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.catalogue.rebuild", description=__doc__)
    parser.add_argument("--data", type=Path, default=store.DATA, metavar="DIR", help="the catalogue's folder")
    parser.add_argument(
        "--package",
        action="append",
        choices=[*SCOPES, _NVIDIA],
        help=f"only this package; `{_NVIDIA}` is the libraries that torch pins",
    )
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
        rebuild = _Rebuild(arguments.data, pypi)
        for package in arguments.package or [*SCOPES, _NVIDIA]:
            if package == _NVIDIA:
                rebuild.nvidia_libraries()
                continue
            rebuild.update(package, releases_in_scope(package, _listed(package, pypi), own_index=False), pypi)
            if package == "torch" and arguments.torch_index != "none":
                rebuild.own_index(dataclasses.replace(pypi, index_url=arguments.torch_index))
    except UserError as error:
        _say(str(error))
        return error.exit_status
    return 1 if rebuild.failures else 0


@dataclasses.dataclass
class _Rebuild:
    folder: Path
    pypi: PipSettings
    failures: int = 0

    def own_index(self, settings: PipSettings) -> None:
        try:
            files = _listed("torch", settings)
        except Unreachable as error:
            _say(f"{error}\nThe builds of PyTorch's own index stay as they are.")
        else:
            self.update("torch", releases_in_scope("torch", files, own_index=True), settings)

    def nvidia_libraries(self) -> None:
        scanned = store.load(self.folder, "torch")
        wanted: dict[str, set[tuple[str, str]]] = {}
        for build in [*scanned, *published_builds(scanned)]:
            for name, version in build.pins.items():
                if name.startswith("nvidia-"):
                    wanted.setdefault(name, set()).add((version, build.processor))
        for name, pins in sorted(wanted.items()):
            self.update(name, pinned_releases(name, list_files(name, self.pypi), pins), self.pypi)

    def update(self, package: str, releases: Sequence[Release], settings: PipSettings) -> None:
        """Saves after each wheel, so that an interrupted rebuild goes on from there."""
        known = {_key(build): build for build in store.load(self.folder, package)}
        linkage = LinkageFile(self.folder, package)
        scanned = failures = 0
        for release in releases:
            key, wheel = _key(release), release.sample.filename
            if key not in known or known[key].wheel != wheel or known[key] not in linkage:
                _say(f"scanning {wheel} for {release.os}")
                try:
                    known[key] = self._scan(release, settings, known.get((*key[:-1], "pypi")))
                    with open_url(release.sample.url, settings) as file:
                        linkage.add(known[key], read_linkage(file, known[key]))
                except UserError as error:
                    _say(str(error))
                    failures += 1
                    continue
                scanned += 1
                store.save(self.folder, package, known.values())
                linkage.save()
            known[key] = dataclasses.replace(known[key], pythons=release.pythons)
            hashes = (known[key].sha256, *(each.sha256 for each in release.wheels))
            linkage.set_hashes(known[key], filter(None, hashes))
        if known:
            store.save(self.folder, package, known.values())
            linkage.save()
        _say(f"{package}: {scanned} scanned, {failures} failed")
        self.failures += failures

    def _scan(self, release: Release, settings: PipSettings, on_pypi: Build | None) -> Build:
        # Of torch and bitsandbytes, only the libraries that give the verdict are read, and kept by name.
        entry, main_only = library_of(release.package), release.package in PACKAGES

        def wanted(path: str) -> bool:
            return loads_on(release.os, path) and not (entry and main_only and not entry.names_binary(path))

        sample = release.sample
        with open_url(sample.url, settings) as file:
            wheel = scan_wheel(file, sample.filename, wanted, remote=True)
            sha256 = sample.sha256 or _hash(file)
        if release.package == "torch" and (wheel.torch_cuda == "cpu") == bool(wheel.libraries):
            raise UserError(
                f"{sample.filename}: its CUDA version and its libraries disagree; has the layout changed?"
            )
        return Build(
            package=release.package,
            version=release.version,
            os=release.os,
            processor=release.processor,
            cuda=wheel.torch_cuda,
            index=release.index,
            wheel=sample.filename,
            sha256=sha256,
            pythons=release.pythons,
            released=release.uploaded or (on_pypi.released if on_pypi else None),
            glibc=release.glibc,
            scanned=True,
            source=store.source_of(release.index),
            libraries={
                file_name(path) if main_only else path: code for path, code in wheel.libraries.items()
            },
            pins=read_pins(release, settings, self.pypi),
        )


def _key(build: Build | Release) -> tuple[str, str, str, str, str]:
    return build.package, build.version, build.os, build.processor, build.index


def _listed(package: str, settings: PipSettings) -> list[IndexFile]:
    if files := list_files(package, settings):
        return files
    raise Unreachable(f"the index does not list {package}")


def _hash(file: IO[bytes]) -> str:
    file.seek(0)
    digest = hashlib.sha256()
    for chunk in iter(functools.partial(file.read, 2**20), b""):
        digest.update(chunk)
    return digest.hexdigest()


def _say(text: str) -> None:
    print(for_terminal(text), file=sys.stderr, flush=True)


if __name__ == "__main__":
    raise SystemExit(main())
