"""Whether a package's compiled extensions fit the torch beside it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from packaging.version import Version

from pytest_gpumatrix._core.facts import in_range, parse_version

from ..._binaries import BUILT_HERE, BinaryNeeds, Linkage, file_name
from ..catalogue import Build, builds, linkage_of
from .model import LoadProblem, Member, Variants

_TORCH_IN_NAME = re.compile(r"torch[_-]?(\d+\.\d+(?:\.\d+)?)")
#: 2.8.3+cu12torch2.8cxx11abitrue, 2.1.2+pt28cu126, 0.17.5+torch270cu128
_TORCH_IN_LABEL = re.compile(r"\+.*(?:torch|pt)\.?(\d)(?:\.(\d+)|(\d)(?!\d))")
_BY_SYMBOLS = "the symbols that it takes, and those that torch exports"


def torch_problems(
    name: str, member: Member, binaries: list[Variants], torch: Member | None, os: str, torch_cuda: str | None
) -> Iterator[LoadProblem]:
    extensions = [each for each in binaries if each and all(needs.symbols for needs in each.values())]
    if torch is None:
        if any(needs.is_main for each in extensions for needs in each.values()):
            why = "it is an extension of torch, and works only where torch is installed beside it"
            yield LoadProblem(name, "system", why, _BY_SYMBOLS, "torch", lost="all that needs torch")
    elif member.code and member.code.libraries and (extensions or member.torch_pin) and torch_cuda == "cpu":
        why = "it is an extension of torch's CUDA builds, and the torch beside it is a CPU build"
        yield LoadProblem(name, "fails", why, _BY_SYMBOLS, "torch")
    elif (
        member.torch_pin
        and parse_version(torch.version)
        and not in_range(torch.version, f"=={member.torch_pin}")
    ):
        why = f"it is compiled against torch {member.torch_pin}, and the install has torch {torch.version}"
        yield LoadProblem(name, "fails", why, "its metadata", "torch")
    elif extensions and torch.code and "torch" in torch.linkage.offers:
        missing = list(_symbol_problems(name, extensions, torch))
        yield from missing or _interface_problems(name, member, extensions[0], torch.version, os)
    elif extensions and not member.torch_pin:
        why = f"it takes symbols from torch, and those of torch {torch.version} are not known"
        yield LoadProblem(name, "doubt", why, _BY_SYMBOLS, "torch")


def _symbol_problems(name: str, extensions: list[Variants], torch: Member) -> Iterator[LoadProblem]:
    for variants in extensions:
        built_for = {path: found[1] for path in variants if (found := _TORCH_IN_NAME.search(file_name(path)))}
        if len(set(built_for.values())) > 1 and not any(
            in_range(torch.version, f"=={v}.*") for v in built_for.values()
        ):
            path = max(built_for)
            why = f"it loads a library named after torch's version, as {file_name(path)}, "
            why += f"and has none for {torch.version}"
            yield LoadProblem(name, "fails", why, "the names of its files", "torch")
            return
        missing = {path: _unexported(needs, torch.linkage) for path, needs in variants.items()}
        path = min(missing, key=lambda path: len(missing[path]))
        if symbols := missing[path]:
            which = f"{len(symbols)} symbols" if symbols[1:] else "a symbol"
            example = min(symbols, key=len)
            why = f"{file_name(path)} needs {which} that torch {torch.version} does not export ({example})"
            if variants[path].is_main:
                yield LoadProblem(name, "fails", why, _BY_SYMBOLS, "torch")
                return
            yield LoadProblem(name, "feature", why, _BY_SYMBOLS, "torch", lost=f"what {file_name(path)} does")


def _interface_problems(
    name: str, member: Member, variants: Variants, torch: str, os: str
) -> Iterator[LoadProblem]:
    """torch's C++ types change with each minor release, even where symbols stay. Its C interface lasts."""
    needs, linkage = next(iter(variants.values())), member.linkage
    is_cpp = 2 * sum(symbol.startswith(("_Z", "?")) for symbol in needs.symbols) > len(needs.symbols)
    if not is_cpp or sum(bool(_TORCH_IN_NAME.search(path)) for path in variants) > 1:
        return
    if label := _TORCH_IN_LABEL.search(member.version):
        if not in_range(torch, f"=={label[1]}.{label[2] or label[3]}.*"):
            why = (
                f"it is compiled against torch {label[1]}.{label[2] or label[3]}, and the install has {torch}"
            )
            yield LoadProblem(name, "fails", why, "the label of its version", "torch")
    elif linkage.built != BUILT_HERE:
        minors = _may_be_built_for(needs, linkage.torch_range, linkage.built, os)
        if minors and not all(in_range(torch, f"=={minor}.*") for minor in minors):
            why = f"it seems compiled against torch {' or '.join(minors)}, and may crash beside {torch}, "
            why += "since torch's C++ interface changes with each minor release"
            yield LoadProblem(
                name, "doubt", why, "its symbols, its metadata and the date of its build", "torch"
            )


@lru_cache(maxsize=1024)
def _may_be_built_for(needs: BinaryNeeds, allowed: str, date: str, os: str) -> list[str]:
    """Of the minor releases with all its symbols, the newest at that date, or else the first after it."""
    fitting = [
        build
        for build in _torches(os)
        if in_range(build.version, allowed) and not _unexported(needs, linkage_of(build))
    ]
    if date:
        fitting = [build for build in fitting if str(build.released) <= date][-1:] or fitting[:1]
    return list(dict.fromkeys(".".join(build.version.split(".")[:2]) for build in fitting))


@cache
def _torches(os: str) -> list[Build]:
    found = (build for build in builds("torch") if build.os == os and build.index == "pypi")
    return sorted(found, key=lambda build: Version(build.version))


@lru_cache(maxsize=4096)
def _unexported(needs: BinaryNeeds, torch: Linkage) -> list[str]:
    return [symbol for symbol in needs.symbols if symbol not in torch.offers]
