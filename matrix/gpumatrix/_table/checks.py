"""The checks that the records list, and which of them a column is expected to have."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pytest_gpumatrix._core.records import Check, Suite, is_stand_in

from .facts import Demands
from .merge import suite_age
from .observe import ObservedRun

#: Carries a setback where no record lists a check that could.
INSTALL = Check("(install)")


def row_of(check: Check) -> str:
    """A test without a feature is its own row."""
    return check.feature or check.id


def _file_of(check: str) -> str:
    return check.partition("::")[0]


def _part(check: Check) -> tuple[str, str | None]:
    return _file_of(check.id), check.feature


@dataclass(eq=False)
class CheckSet:
    numbers: dict[str, int]  # the checks in order, each with its position in `demands`
    demands: list[Demands]


class CheckIndex:
    def __init__(self, runs: Sequence[ObservedRun]) -> None:
        self.checks: dict[str, Check] = {}  # each as the newest suite defines it
        self.broken_modules: dict[ObservedRun, list[str]] = {}  # those that failed at collection
        self._listed: dict[Suite, set[str]] = {}
        self._newest: dict[str, Suite] = {}
        listed_by: dict[str, set[str]] = {}
        for run in sorted(runs, key=lambda run: suite_age(run.run)):
            own = {check.id: check for check in run.checks}
            self.checks.update(own)
            self.broken_modules[run] = [check for check in own if "::" not in check]
            self._listed.setdefault(run.run.suite, set()).update(own.keys() - self.broken_modules[run])
            listed_by.setdefault(run.run.stack.name, set()).update(own)
            if own:
                self._newest[run.run.suite.name] = run.run.suite
        self._drop_needless_stand_ins(runs)
        self._demands = {check.id: Demands.of(check) for check in (*self.checks.values(), INSTALL)}
        self._rows = {label: self._rows_of(listed) for label, listed in listed_by.items()}
        self._expected: dict[tuple[frozenset[Suite], frozenset[str], bool], CheckSet] = {}

    def _drop_needless_stand_ins(self, runs: Sequence[ObservedRun]) -> None:
        """Once a run has collected a file whole, its suite's version has the real checks."""
        self.stand_ins = set(filter(is_stand_in, self.checks))
        for run in runs if self.stand_ins else ():
            partial = {_part(check) for check in run.checks if check.id in self.stand_ins}
            whole = set(map(_part, run.checks)) - partial
            self._listed[run.run.suite] -= {c for c in self.stand_ins if _part(self.checks[c]) in whole}

    def _rows_of(self, listed: set[str]) -> frozenset[str]:
        """The rows of a stack: those that its runs list or could not collect. With none listed, all."""
        modules = tuple(f"{check}::" for check in listed if "::" not in check)
        missed = [check for check in self.checks if check.startswith(modules)] if modules else []
        return frozenset(row_of(self.checks[check]) for check in ([*listed, *missed] or self.checks))

    def check_set(self, checks: Iterable[str]) -> CheckSet:
        demands: dict[Demands, int] = {}
        numbers = {check: demands.setdefault(self._demands[check], len(demands)) for check in sorted(checks)}
        return CheckSet(numbers, list(demands))

    def expected(self, runs: Sequence[ObservedRun], *, on_gpu: bool) -> CheckSet:
        """The checks of the newest version of these runs' suites: a feature works only if all of them do."""
        own = {run.run.suite.name: run.run.suite for run in runs}
        suites = frozenset([*own.values(), *(self._newest[name] for name in own if name in self._newest)])
        rows = self._rows[runs[0].run.stack.name]
        if (suites, rows, on_gpu) not in self._expected:
            listed = (self.checks[check] for suite in suites for check in self._listed[suite])
            wanted = {check.id for check in listed if check.gpu == on_gpu and row_of(check) in rows}
            self._expected[suites, rows, on_gpu] = self.check_set(wanted)
        return self._expected[suites, rows, on_gpu]

    def mended_modules(self, run: ObservedRun, later: Sequence[ObservedRun]) -> set[str]:
        """The modules that this run could not collect, and a later one could."""
        listed = {check.id for other in later for check in other.checks} - self.stand_ins
        collected = {_file_of(check) for check in listed if "::" in check}
        return collected.intersection(self.broken_modules[run])
