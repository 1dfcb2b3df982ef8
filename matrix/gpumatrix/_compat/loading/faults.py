"""Faults at import or at first use that only running the code shows, so they are kept as data."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import in_range, library_of

from ..._binaries import Linkage, asked_for, modules_of
from ..fit import Host
from ..releases import fits
from .model import LoadProblem, Member

DATA_FILE = Path(__file__).with_name("faults.json")
_SAFE_LOADING = ">=2.6"  # torch.load takes weights_only=True from here on


class Fault(NamedTuple):
    package: str
    versions: str
    why: str  # a clause about the package
    source: str
    needs: str = ""  # it shows where this distribution is installed, and is outside the specifier
    specifier: str = ""
    beside: str = ""  # it shows only where this requirement is met too
    without: str = ""  # it shows only where no other package has this top-level module
    below_cc: str = ""  # the lowest compute capability without it
    os: str = ""  # it shows only there
    loses: str = ""  # a module, a `module:function` or a feature in words; empty if nothing works
    only_users: bool = False  # the verdict is for the users of what it loses, and not for the package


@cache
def faults() -> tuple[Fault, ...]:
    return tuple(Fault(**each) for each in json.loads(DATA_FILE.read_bytes())["faults"])


def known_faults(install: Mapping[str, Member], host: Host) -> Iterator[LoadProblem]:
    for fault in faults():
        if fault.package in install and _shows(fault, install, host):
            yield from _problems_of(fault, install)
    for name, member in install.items():
        yield from _unmet_demands(name, install)
        torch = install.get("torch")
        if torch and "torch:load()" in member.linkage.imports and in_range(torch.version, _SAFE_LOADING):
            why = f"importing it calls torch.load on a file that torch {torch.version} may refuse, "
            yield LoadProblem(name, "doubt", f"{why}as it sets no weights_only", "its Python files", "torch")


def _shows(fault: Fault, install: Mapping[str, Member], host: Host) -> bool:
    other = install.get(fault.needs)
    return (
        in_range(install[fault.package].version, fault.versions)
        and not (fault.needs and (not other or fits(other.version, fault.specifier)))
        and not (fault.beside and not _is_installed(Requirement(fault.beside), install))
        and not (fault.without and _another_brings(fault.without, fault.package, install))
        and not (fault.below_cc and host.cc >= Capability.parse(fault.below_cc))
        and fault.os in ("", host.os)
    )


def _is_installed(wanted: Requirement, install: Mapping[str, Member]) -> bool:
    return wanted.name in install and in_range(install[wanted.name].version, str(wanted.specifier))


def _another_brings(module: str, package: str, install: Mapping[str, Member]) -> bool:
    """A distribution of that name is taken to, since a source may not tell its modules."""
    others = {name: member.linkage for name, member in install.items() if name != package}
    return canonicalize_name(module) in others or module in modules_of(others)


def _problems_of(fault: Fault, install: Mapping[str, Member]) -> Iterator[LoadProblem]:
    why, needed = fault.why, fault.needs + fault.specifier
    why += f", so it needs {needed}, and the install has {install[fault.needs].version}" if needed else ""
    other, pins = fault.needs or fault.without, (needed,) if needed else ()
    found = LoadProblem(fault.package, "fails", why, f"reported: {fault.source}", other, pins)
    if not fault.only_users:
        yield found._replace(outcome="feature", lost=fault.loses) if fault.loses else found
    yield from _of_users(fault, found, install) if fault.loses else ()


def _of_users(fault: Fault, found: LoadProblem, install: Mapping[str, Member]) -> Iterator[LoadProblem]:
    """A lost module fails as it is imported, and a lost function only as it is called."""
    linkages = {name: member.linkage for name, member in install.items()}
    lost, is_function, asked = fault.loses.replace(":", "."), ":" in fault.loses, asked_for(linkages)
    why = f"{lost}, which fails in {fault.package} {install[fault.package].version}: {found.why}"
    for name, linkage in linkages.items():
        if name == fault.package:
            continue
        # Whoever calls into a package without requiring it can do without.
        counts = name in asked and (not is_function or fault.package in linkage.requires)
        if f"{fault.loses}()" in linkage.imports if is_function else _holds(linkage.imports, lost):
            yield found._replace(package=name, why=f"importing it needs {why}")
        elif counts and _holds(_all_uses(linkage), lost):
            part = f"what it does with {lost}"
            yield found._replace(package=name, outcome="feature", why=f"it uses {why}", lost=part)


def _all_uses(linkage: Linkage) -> tuple[str, ...]:
    return (*linkage.imports, *linkage.part_imports, *linkage.called)


def _holds(uses: Iterable[str], path: str) -> bool:
    """That module or name, or something in it."""
    return any(f"{use.removesuffix('()')}.".replace(":", ".").startswith(f"{path}.") for use in uses)


def _unmet_demands(name: str, install: Mapping[str, Member]) -> Iterator[LoadProblem]:
    """Those that `advise` must know too are among the demands of a library."""
    entry, version = library_of(name), install[name].version
    for demand in entry.demands if entry else ():
        other, needed = install.get(demand.needs), demand.needs + demand.specifier
        if not other or not in_range(version, demand.versions) or fits(other.version, demand.specifier):
            continue
        evidence = f"reported: {demand.why} {demand.source}"
        if demand.breaks_import:
            why = f"beside {name} {version} only {needed} can be imported"
            yield LoadProblem(demand.needs, "fails", why, evidence, name)
        if demand.breaks_itself:
            why = f"it works only with {needed}, and the install has {other.version}"
            yield LoadProblem(name, "fails", why, evidence, demand.needs, (needed,))
