"""Which project and release a run belongs to. A table is about one project, and shows one release."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import Version

from pytest_gpumatrix._core.records import BUILT_IN_SUITE, UNNAMED_SUITE, Run, run_order

from .._base import UserError
from .observe import ObservedRun


class ProjectRuns(NamedTuple):
    name: str  # `UNNAMED_SUITE` if no record or config gives one
    runs: list[ObservedRun]
    others: Counter[str]  # how many records each other project has


def choose_project(
    observed: Iterable[ObservedRun], named: str = "", likely: Sequence[str] = ()
) -> ProjectRuns:
    """The `named` project, or else the first of the `likely` ones that has records, or else the only one."""
    every = sorted(observed, key=lambda run: run_order(run.run))
    of_stacks = [run for run in every if run.is_of_a_stack]
    names = {_key(run.run.suite.name): run.run.suite.name for run in of_stacks}
    name = named if named and named != UNNAMED_SUITE else _likeliest(names, likely, has_own_tests=bool(named))
    name = names.get(_key(name), name)
    own = {_key(name)} if name == BUILT_IN_SUITE else {_key(name), UNNAMED_SUITE}
    if names and own.isdisjoint(names):
        wanted = "this folder's own tests" if name == UNNAMED_SUITE else f"the project {name}"
        raise UserError(f"no record is of {wanted}; --project chooses from {_listed(names)}")
    others = [run for run in of_stacks if _key(run.run.suite.name) not in own]
    left_out = set(others)
    runs = [_under(name, run) if run.is_of_a_stack else run for run in every if run not in left_out]
    return ProjectRuns(name, runs, Counter(names[_key(run.run.suite.name)] for run in others))


def by_release(runs: Sequence[ObservedRun]) -> dict[Version | None, list[ObservedRun]]:
    """The newest first. A run that names no version counts for the newest release."""
    found: dict[Version | None, list[ObservedRun]] = {}
    for run in runs:
        found.setdefault(release_of(run.run), []).append(run)
    releases = sorted(filter(None, found), reverse=True)
    if not releases:
        return {None: list(runs)}
    found[releases[0]] += found.get(None, ())
    return {release: found[release] for release in releases}


def release_of(run: Run) -> Version | None:
    """A record of the first release has the project's version only among its stack's packages."""
    if run.suite.name == BUILT_IN_SUITE:
        return None
    package = run.stack.packages.get(_key(run.suite.name))
    return as_release(run.project_version or (package.version if package else ""))


def as_release(text: str) -> Version | None:
    """The public version without `.devN`."""
    try:
        return Version(Version(text).public.partition(".dev")[0])
    except ValueError:
        return None


def _likeliest(names: dict[str, str], likely: Sequence[str], *, has_own_tests: bool) -> str:
    named = [name for key, name in names.items() if key != UNNAMED_SUITE]
    if (
        has_own_tests or UNNAMED_SUITE in names
    ):  # a user's record of the built-in suite must not displace them
        named = [name for name in named if name != BUILT_IN_SUITE]
    for name in likely:
        if name != UNNAMED_SUITE and names.get(_key(name)) in named:
            return name
    if not named or (has_own_tests and UNNAMED_SUITE in names):
        return UNNAMED_SUITE
    if len(named) > 1:
        raise UserError(f"the records are of several projects; --project chooses from {_listed(names)}")
    return named[0]


def _under(name: str, observed: ObservedRun) -> ObservedRun:
    """With the project's name, so that its suite is one with the project's later ones."""
    if observed.run.suite.name == name:
        return observed
    run = replace(observed.run, suite=replace(observed.run.suite, name=name))
    seen = {replace(each, run=run): checks for each, checks in observed.observed.items()}
    return replace(observed, run=run, observed=seen)


def _key(name: str) -> str:
    return canonicalize_name(name)


def _listed(names: dict[str, str]) -> str:
    return ", ".join(sorted(names.values()))
