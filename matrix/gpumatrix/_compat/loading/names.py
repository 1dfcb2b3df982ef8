"""Whether the modules, names and arguments that a package takes from its neighbours are there."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Literal

from ..._binaries import Linkage, first_dropped, first_missing
from .model import LoadProblem, Member

_When = Literal["imports", "part_imports", "called"]


def name_problems(
    name: str, install: Mapping[str, Member], modules: Mapping[str, str], with_parts: bool
) -> Iterator[LoadProblem]:
    """`modules` has each package that may lack something, with its top-level module if it has an entry."""
    linkage = install[name].linkage
    moments: list[_When] = ["imports", "part_imports", "called"] if with_parts else ["imports"]
    for other, module in modules.items():
        source = install[other]
        offered = other, module, source.version, source.linkage, source.lacks
        for when in (each for each in moments if getattr(linkage, each)):
            if found := _first_missing(linkage, when, *offered):
                yield _problem(name, when, *found, linkage.called, other, source.version)
                break


def _problem(
    name: str, when: _When, use: str, missing: str, called: Mapping[str, str], other: str, version: str
) -> LoadProblem:
    lacks = f"{missing}, which {other} {version} does not have"
    found = LoadProblem(name, "feature", "", f"its Python files, and those of {other}", other, use=use)
    if when == "imports":
        return found._replace(outcome="fails", why=f"importing it imports {lacks}")
    if when == "part_imports":
        return found._replace(why=f"one of its modules imports {lacks}", lost="that module")
    callee, _, keyword = missing.removesuffix("=)").partition("(")
    what = f"passes {keyword} to {callee}, which in {other} {version} has no such argument"
    return found._replace(why=f"{called[use]} {what if keyword else f'uses {lacks}'}", lost=called[use])


@lru_cache(maxsize=16384)
def _first_missing(
    importer: Linkage,
    when: _When,
    name: str,
    module: str,
    version: str,
    other: Linkage,
    lacks: frozenset[str],
) -> tuple[str, str] | None:
    """What the importer takes in vain from that version of the package `name`, and the step that fails."""
    uses: Collection[str] = getattr(importer, when)
    if lacks and (lacking := next((use for use in uses if use in lacks), None)):
        return lacking, lacking.replace(":", ".").removesuffix("()")
    for use in (each for each in uses if not each.endswith("=)")):
        step = first_missing(use, other.offers) if use.startswith((f"{module}.", f"{module}:")) else None
        step = step or first_dropped([use], name, version)
        # `absent_imports` judges that one, since a venv may keep an older setuptools.
        if step and (step != "pkg_resources" or when == "part_imports"):
            return use, step
    return None
