"""What a package needs in one install alone: beside these versions, and through its neighbours' modules."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from packaging.utils import canonicalize_name

from pytest_gpumatrix._core.facts import library_of, parse_version

from .absent import modules_of, surely_imported
from .bounds import Bound
from .changing import as_needed, changing_names, is_in_python
from .layout import with_parents
from .model import ANY_MODULE, Linkage
from .modules import asked_for, by_owner

#: For each package, what each of its importers takes; and in the answer, what it then needs.
Questions = Mapping[str, list[list[str]]]
Answers = Mapping[str, Sequence[Linkage]]
_INHERITED = ("imports", "needed", "checks", "language")


def with_reached(
    install: Mapping[str, Linkage], versions: Mapping[str, str], ask: Callable[[Questions], Answers]
) -> dict[str, Linkage]:
    """An importer inherits the needs of the modules that a neighbour would not load by itself."""
    found, followed = dict(install), dict[str, set[str]]()
    for name in asked_for(install):  # of any other package, its importers tell which modules run
        found[name] = _joined(found[name], Linkage(needed=found[name].core_needs), Linkage())
    # A library with GPU code may be catalogued, and is then not downloaded.
    plain = (n for n in asked_for(install) if not (entry := library_of(n)) or entry.gpu_code == "none")
    for name, answers in ask({n: [[ANY_MODULE, install[n].main]] for n in plain if install[n].main}).items():
        for each in answers:
            found[name] = replace(found[name], called=_of_sure_neighbours(each.called, found[name], install))
    while True:
        found = {name: _with_chosen_imports(each, install, versions) for name, each in found.items()}
        taken: dict[str, dict[str, list[str]]] = {}
        for importer in sorted(surely_imported(found)):
            new = set(found[importer].imports) - followed.setdefault(importer, set())
            followed[importer] |= new
            for owner, uses in by_owner(new, install).items() if new else ():
                if later := sorted(_loaded_later(uses, install[owner])):
                    taken.setdefault(owner, {})[importer] = later
        if not taken:
            return found
        for owner, answers in ask({owner: list(each.values()) for owner, each in taken.items()}).items():
            for importer, reached in zip(taken[owner], answers):
                found[importer] = _joined(found[importer], reached, install[owner])


def holder_of(bound: Bound, install: Mapping[str, Linkage], versions: Mapping[str, str]) -> str:
    """The distribution that is within the bound, which may name its module instead. Empty if none is."""
    if bound.is_absence:
        return "" if {bound.package, ANY_MODULE} & modules_of(install) else bound.package
    owners = [str(canonicalize_name(bound.package))]
    if owners[0] not in install:
        owners = [name for name, each in install.items() if bound.package in each.packages[:1]]
    version = parse_version(versions[owners[0]]) if len(owners) == 1 else None
    return owners[0] if version and bound.holds(version) else ""


def _of_sure_neighbours(
    called: Mapping[str, str], caller: Linkage, install: Mapping[str, Linkage]
) -> dict[str, str]:
    """A function that uses an optional package may be called only beside the releases that suit it."""
    sure = (*caller.requires, *changing_names())
    optional = {use for owner, uses in by_owner(called, install).items() if owner not in sure for use in uses}
    return {
        use: each for use, each in called.items() if use not in optional or as_needed(use) in caller.needed
    }


def _with_chosen_imports(
    linkage: Linkage, install: Mapping[str, Linkage], versions: Mapping[str, str]
) -> Linkage:
    """Those that it makes beside these very versions."""
    cases = {each.case for each in linkage.checks if each.use}
    holding = {case for case in cases if all(holder_of(bound, install, versions) for bound in case)}
    if not (chosen := [each for each in linkage.checks if each.use and each.case in holding]):
        return linkage
    of_parts = {each.use for each in chosen if each.is_of_a_part}
    linkage = replace(linkage, part_imports=tuple(sorted(of_parts.union(linkage.part_imports))))
    imports = tuple(each.use for each in chosen if not (each.is_of_a_part or is_in_python(each.use)))
    needed = tuple(as_needed(each.use) for each in chosen if each.is_needed)
    return _joined(linkage, Linkage(imports=imports, needed=needed), Linkage())


def _loaded_later(uses: Sequence[str], owner: Linkage) -> Iterator[str]:
    for use in uses if owner.requires else ():
        module, _, names = use.removesuffix("()").partition(":")
        if any(step in owner.later for step in with_parents(f"{module}.{names.partition('.')[0]}")):
            yield use


def _joined(importer: Linkage, reached: Linkage, owner: Linkage) -> Linkage:
    """What the owner needs in any case is its own fault."""
    joined: dict[str, Any] = {}
    for field in _INHERITED:
        more = set(getattr(reached, field)).difference(getattr(owner, field))
        joined[field] = tuple(sorted(more.union(getattr(importer, field))))
    return replace(importer, **joined)
