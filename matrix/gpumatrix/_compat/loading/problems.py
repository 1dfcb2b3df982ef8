"""Will it load? Holds what each package of an install needs against what the others bring."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

from pytest_gpumatrix._core.facts import in_range, library_of, parse_version

from ..._binaries import BinaryNeeds, Linkage, Soname, file_name, missing_module, variant_key
from ..fit import Host
from ..releases import fits
from .model import LoadProblem, Member, Variants
from .nvidia import NvidiaSupply

_TORCH_IN_NAME = re.compile(r"torch[_-]?(\d+\.\d+(?:\.\d+)?)")
_BY_SYMBOLS = "the symbols that it takes, and those that torch exports"


def load_problems(
    install: Mapping[str, Member], host: Host, on_system: Collection[Soname] = ()
) -> Iterator[LoadProblem]:
    """`on_system` are those of NVIDIA's libraries that the loader is known to find outside the install."""
    nvidia = NvidiaSupply(install, on_system)
    modules = {name: entry.module for name in install if (entry := library_of(name))}
    sources = {
        name: modules.get(name, "") for name, member in install.items() if member.lacks or name in modules
    }
    for name, member in install.items():
        yield from _import_problems(name, member.linkage, install, sources)
        yield from _reported_import_problems(name, install)
        if member.code or member.linkage.binaries:
            binaries = _loaded(member, host)
            yield from _torch_problems(name, member, binaries, install.get("torch"))
            yield from nvidia.problems(name, member.linkage, binaries)


def _loaded(member: Member, host: Host) -> list[Variants]:
    """The main binaries first. Of a package with a binary for each CUDA release, the one that it picks."""
    code, binaries = member.code, member.linkage.binaries
    if code and code.cuda_versions:
        cuda = host.chosen_cuda or code.cuda_beside(host.torch_cuda, {})
        picked = set(map(file_name, code.essential(host.cc, cuda)))
        return (
            [{path: needs} for path, needs in binaries.items() if file_name(path) in picked]
            if cuda
            else [binaries]
        )
    groups: dict[str, dict[str, BinaryNeeds]] = {}
    for path in sorted(binaries, key=lambda path: not binaries[path].is_main):
        groups.setdefault(variant_key(path), {})[path] = binaries[path]
    return list(groups.values())


def _import_problems(
    name: str, linkage: Linkage, install: Mapping[str, Member], modules: Mapping[str, str]
) -> Iterator[LoadProblem]:
    """`modules` has each package that may lack something, with its top-level module if it has an entry."""
    for other, module in modules.items() if linkage.imports else ():
        source = install[other]
        if missing := _first_missing(linkage, module, source.linkage, source.lacks):
            why = f"importing it imports {missing}, which {other} {source.version} does not have"
            yield LoadProblem(name, "fails", why, f"its Python files, and those of {other}", other)
    numpy = install.get("numpy")
    if linkage.numpy_1 and numpy and in_range(numpy.version, ">=2"):
        binary = file_name(linkage.numpy_1)
        why = f"{binary} is compiled against NumPy 1, and cannot be imported beside numpy {numpy.version}"
        yield LoadProblem(name, "fails", why, "the NumPy module that it asks for", "numpy", ("numpy==1.*",))


def _reported_import_problems(name: str, install: Mapping[str, Member]) -> Iterator[LoadProblem]:
    """Of other packages beside this one, for causes that no import statement shows."""
    entry, version = library_of(name), install[name].version
    for demand in entry.demands if entry else ():
        other = install.get(demand.needs) if demand.breaks_import else None
        if other and in_range(version, demand.versions) and not fits(other.version, demand.specifier):
            why = f"beside {name} {version} only {demand.needs}{demand.specifier} can be imported"
            yield LoadProblem(demand.needs, "fails", why, f"reported: {demand.why} {demand.source}", name)


def _torch_problems(
    name: str, member: Member, binaries: list[Variants], torch: Member | None
) -> Iterator[LoadProblem]:
    extensions = [each for each in binaries if each and all(needs.symbols for needs in each.values())]
    if torch is None:
        if any(needs.is_main for each in extensions for needs in each.values()):
            why = "it is an extension of torch, and works only where torch is installed beside it"
            yield LoadProblem(name, "system", why, _BY_SYMBOLS, "torch", lost="all that needs torch")
    elif (
        member.torch_pin
        and parse_version(torch.version)
        and not in_range(torch.version, f"=={member.torch_pin}")
    ):
        why = f"it is compiled against torch {member.torch_pin}, and the install has torch {torch.version}"
        yield LoadProblem(name, "fails", why, "its metadata", "torch")
    elif extensions and torch.code and "torch" in torch.linkage.offers:
        yield from _symbol_problems(name, extensions, torch)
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


@lru_cache(maxsize=4096)
def _unexported(needs: BinaryNeeds, torch: Linkage) -> list[str]:
    return [symbol for symbol in needs.symbols if symbol not in torch.offers]


@lru_cache(maxsize=16384)
def _first_missing(importer: Linkage, module: str, other: Linkage, lacks: frozenset[str]) -> str | None:
    if lacking := lacks.intersection(importer.imports):
        return min(lacking).replace(":", ".")
    wanted = (name for name in importer.imports if name.startswith(f"{module}."))
    return next(filter(None, (missing_module(name, other.offers) for name in wanted)), None)
