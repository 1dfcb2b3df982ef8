"""Reads what a catalogued wheel needs in order to load."""

from __future__ import annotations

from dataclasses import replace
from typing import IO

from gpumatrix._binaries import Linkage, WheelFiles, take_inventory
from gpumatrix._compat.catalogue import Build
from pytest_gpumatrix._core.facts import libraries


def read_linkage(file: IO[bytes], build: Build) -> Linkage:
    files = WheelFiles(file, build.wheel or "")
    linkage = take_inventory(files, build.package, build.os, build.libraries).linkage
    # Only the catalogued libraries' own lists of modules can answer without a download.
    tops = {entry.module for entry in libraries().values()}
    modules = {
        each for each in linkage.imports if ":" not in each and each.partition(".")[0] in tops and "." in each
    }
    imports = tuple(sorted(modules - {each.rpartition(".")[0] for each in modules}))
    linkage = replace(linkage, imports=imports, packages=())
    if "torch" not in build.pins:
        return linkage
    # Its pin tells which torch has all that it takes.
    binaries = {path: replace(needs, symbols=()) for path, needs in linkage.binaries.items()}
    return replace(linkage, binaries=binaries, imports=())
