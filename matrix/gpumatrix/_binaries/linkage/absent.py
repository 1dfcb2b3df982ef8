"""What importing a package needs, and neither Python nor any package of the install has."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from pytest_gpumatrix._core.facts import in_range, library_of

from .changing import FROM_SETUPTOOLS, first_dropped, is_in_python
from .language import first_lacking
from .model import ANY_MODULE, Linkage
from .modules import asked_for

_VENV_HAS_SETUPTOOLS = "<3.12"


class Absent(NamedTuple):
    name: str
    where: str  # "Python 3.12", "Python on Windows" or "the install"
    #: False if nothing may ever import the package, or if the environment may well have the name.
    is_fatal: bool
    verb: str = "imports"
    part: str = ""  # what fails, where the package itself can be imported


def absent_imports(
    install: Mapping[str, Linkage],
    python: str,
    os: str,
    beside: Collection[str] = (),
    *,
    may_keep_setuptools: bool = False,
) -> Iterator[tuple[str, Absent]]:
    """By package. `beside` are top-level modules that no package accounts for.

    `may_keep_setuptools` is for an install that has yet to be made, and does not pin setuptools.
    """
    there = {*beside, *modules_of(install)}
    there |= {"distutils"} if "_distutils_hack" in there else set()
    imported, asked = surely_imported(install), asked_for(install)
    # Requirements often leave torch out, and with it all that torch brings.
    awaits_torch = "torch" not in there and any("torch" in each.needed for each in install.values())
    venv_brings = FROM_SETUPTOOLS if in_range(python, _VENV_HAS_SETUPTOOLS) else ()
    for name, linkage in install.items():
        uses = [use for use in linkage.needed if use.partition(":")[0].partition(".")[0] not in there]
        if name not in imported:
            is_a_part = (entry := library_of(name)) and entry.part_of  # torch works without it
            uses = [use for use in uses if use not in venv_brings and not is_a_part]
            # A plugin lies idle without the package that it is named after, as matplotlib-inline does.
            uses = [] if name.partition("-")[0] in uses else uses
        if dropped := first_dropped(uses, "python", python):
            yield name, Absent(dropped, f"Python {python}", name in imported)
        elif feature := first_lacking(linkage.language, python):
            yield name, Absent(feature, f"Python {python}", name in imported, "needs")
        elif os == "windows" and (dropped := first_dropped(uses, "windows", python)):
            yield name, Absent(dropped, "Python on Windows", name in imported)
        elif ANY_MODULE not in there and (modules := [use for use in uses if not is_in_python(use)]):
            module = min(modules, key=lambda each: (each != "torch", each in venv_brings))
            is_fatal = (
                name in imported and not awaits_torch and not (may_keep_setuptools and module in venv_brings)
            )
            yield name, Absent(module, "the install", is_fatal)
        elif name in asked and ANY_MODULE not in there and not awaits_torch:
            yield from ((name, each) for each in islice(_of_parts(linkage, there, python), 1))


def _of_parts(linkage: Linkage, there: Collection[str], python: str) -> Iterator[Absent]:
    """A subpackage such as `gluonts.torch` is taken to be used where the module of its name is installed."""
    for part, needs in linkage.part_needs.items():
        if not part or part.rpartition(".")[2] in there:
            for module in (each for each in needs if each not in there):
                yield Absent(module, "the install", False, part=part or "most of its subpackages")
    for use, function in linkage.called.items():
        if use.partition(":")[0].partition(".")[0] not in there and (
            name := first_dropped([use], "python", python)
        ):
            yield Absent(name, f"Python {python}", False, "uses", function)


def modules_of(install: Mapping[str, Linkage]) -> set[str]:
    """The top-level ones."""
    return {top for name, linkage in install.items() for top in _tops(name, linkage)}


def _tops(name: str, linkage: Linkage) -> Collection[str]:
    if linkage.tops or not (entry := library_of(name)):
        return linkage.tops or ["nvidia" if name.startswith("nvidia-") else ANY_MODULE]
    return [entry.module.partition(".")[0]]


def surely_imported(install: Mapping[str, Linkage]) -> list[str]:
    """The packages that were asked for, and what importing those imports."""
    imported, tops = asked_for(install), {name: _tops(name, linkage) for name, linkage in install.items()}
    for name in imported:
        needed = {*install[name].needed, *install[name].imports}  # the latter, where they are installed
        imported += [
            other for other in install if other not in imported and not needed.isdisjoint(tops[other])
        ]
    return imported
