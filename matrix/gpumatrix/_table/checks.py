"""The checks that the records list, and which of them a column is expected to have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from pytest_gpumatrix._core.records import (
    ANY_FEATURE,
    BUILT_IN_SUITE,
    Check,
    Suite,
    file_of,
    holds,
    placeholder_id,
)

from .facts import Demands
from .merge import suite_age
from .observe import ObservedRun
from .parameters import Parameters
from .suite_state import SuiteState, SuiteStates
from .unmarked import is_for_another_device
from .vocabulary import PASSES

#: Carries a setback where no record lists a check that could.
INSTALL = Check("(install)")


def row_of(check: Check) -> str:
    """A test without a feature is its own row."""
    return check.feature or check.id


def _grouped(check: Check, group_by: str) -> Check:
    """Gives a test without a feature the row of its function, class or file."""
    if check.feature or group_by not in ("function", "class", "file") or "::" not in check.id:
        return check
    file, _, name = check.id.partition("::")
    steps = name.partition("[")[0].split("::")
    kept = {"function": steps, "class": steps if check.collector else steps[:-1], "file": []}[group_by]
    return replace(check, feature="::".join([file, *kept]))


@dataclass(eq=False)
class CheckSet:
    numbers: dict[str, int]  # the checks in order, each with its position in `demands`
    demands: list[Demands]


class CheckIndex:
    def __init__(self, runs: Sequence[ObservedRun]) -> None:
        self.checks: dict[str, Check] = {}  # each as the newest suite defines it
        self.states: SuiteStates = defaultdict(SuiteState)
        #: The checks that ask for no GPU, and were seen using one.
        self.seen_on_gpu: set[str] = set()
        self.boxes_with_gpus = {
            run.run.box for run in runs if run.run.machine.gpus and not run.run.is_simulated
        }
        #: Oldest suite first.
        self.ages = {run: age for age, run in enumerate(sorted(runs, key=lambda run: suite_age(run.run)))}
        self._listed: dict[Suite, set[str]] = {}
        self._newest: dict[str, Suite] = {}
        self._version_on_gpu: dict[str, str | None] = {}
        listed_by: dict[str, set[str]] = {}
        grouping: dict[str, tuple[str, set[str]]] = {}
        for run in self.ages:
            own = self._add(run)
            listed_by.setdefault(run.run.stack.name, set()).update(own)
            if own:
                _, members = grouping.get(run.run.suite.name, ("", set()))
                members.update(own)
                grouping[run.run.suite.name] = run.run.group_by, members
        self.placeholders: set[str] = set()
        for group_by, members in grouping.values():
            self.checks.update({check: _grouped(self.checks[check], group_by) for check in members})
        #: The checks that were removed or renamed.
        self.gone = set().union(*(state.gone for state in self.states.values()))
        self.gone -= set().union(*(state.checks for state in self.states.values()))
        self._alive = {name: self._with_placeholders(state) for name, state in self.states.items()}
        #: The placeholders for tests that ask for no GPU and have never passed beside one.
        is_built_in = BUILT_IN_SUITE in self.states
        has_met_a_card = not is_built_in and any(run.run.machine.gpus and run.checks for run in runs)
        self.unplaced = self._placeholders_for_unplaced(runs) if has_met_a_card else set()
        self._demands = {
            c.id: Demands.of(c, is_built_in=is_built_in) for c in (*self.checks.values(), INSTALL)
        }
        self.parameters = Parameters(list(self.ages), self.states)
        self._held: dict[str, list[str]] = {}
        self._rows = {label: self._rows_of(listed) for label, listed in listed_by.items()}
        self._expected: dict[tuple[frozenset[Suite], frozenset[str], bool], CheckSet] = {}

    def _add(self, run: ObservedRun) -> dict[str, Check]:
        suite = run.run.suite
        own = {check.id: check for check in run.checks}
        for check in (check for check in run.checks if check.seen):
            self.seen_on_gpu.add(check.id)
            self._version_on_gpu[check.id] = suite.version_of(file_of(check.id))
        self.checks.update({**own, **dict(self._still_on_gpu(run, own))} if self.seen_on_gpu else own)
        self.states[suite.name].add(run.run, run.listed)
        self._listed.setdefault(suite, set()).update(run.listed)
        if own:
            self._newest[suite.name] = suite
        return own

    def _still_on_gpu(self, run: ObservedRun, own: dict[str, Check]) -> Iterator[tuple[str, Check]]:
        """Such a check is the CPU's again only once a new version of it has passed beside an idle GPU."""
        passed = {check for seen, checks in run.observed.items() if seen.status in PASSES for check in checks}
        for check in self.seen_on_gpu.intersection(own):
            if not own[check].gpu and self.checks[check].seen:
                has_changed = run.run.suite.version_of(file_of(check)) != self._version_on_gpu[check]
                if not (has_changed and run.run.machine.gpus and check in passed):
                    yield check, replace(own[check], gpu=True, seen=True)

    def _with_placeholders(self, state: SuiteState) -> set[str]:
        """A placeholder keeps a row from working on the strength of those of its checks that are known."""
        alive = state.checks
        rows = {(check.feature, check.gpu): check for check in map(self.checks.__getitem__, sorted(alive))}
        for (feature, gpu), example in rows.items():
            if feature is None:
                continue
            if file_of(feature) == file_of(example.id):  # a row of `group_by` has checks in no other file
                files = list(state.open_files.keys() & {file_of(feature)})
            else:
                files = [
                    file for file, named in state.open_files.items() if {feature, ANY_FEATURE} & {*named}
                ]
            for file in files:
                placeholder = Check(placeholder_id(file, feature, gpu=gpu), feature, gpu, example.kernels)
                self.checks[placeholder.id] = placeholder
                self.placeholders.add(placeholder.id)
                self.gone.discard(placeholder.id)
                alive.add(placeholder.id)
        return alive

    def _placeholders_for_unplaced(self, runs: Sequence[ObservedRun]) -> set[str]:
        """Only a pass beside a GPU shows that such a test leaves the GPU alone."""
        placed = {
            check
            for run in runs
            if run.run.machine.gpus
            for seen, checks in run.observed.items()
            if seen.status in PASSES or not seen.applies
            for check in checks
        }
        added = set()
        for alive in self._alive.values():
            checks = [self.checks[check] for check in sorted(alive - self.placeholders)]
            kernels = {row_of(check): check.kernels for check in checks if check.seen}
            for check in checks:
                if not (check.gpu or check.id in placed or is_for_another_device(check.id)):
                    row = row_of(check)
                    name = placeholder_id(file_of(check.id), row, gpu=True)
                    self.checks[name] = Check(name, row, True, kernels.get(row, ()))
                    added.add(name)
                    alive.add(name)
        self.placeholders |= added
        self.gone -= added
        return added

    def held_by(self, collector: str) -> list[str]:
        """The known checks in a folder, file or class."""
        if collector not in self._held:
            self._held[collector] = [c for c in self.checks if c != collector and holds(collector, c)]
        return self._held[collector]

    def _rows_of(self, listed: set[str]) -> frozenset[str]:
        """The rows of a stack: those that its runs list or could not collect. With none listed, all."""
        collectors = (check for check in listed if self.checks[check].collector)
        missed = [check for collector in collectors for check in self.held_by(collector)]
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
            listed = set().union(*(self._listed[s] | self._alive[s.name] for s in suites)) - self.gone
            checks = map(self.checks.__getitem__, listed)
            wanted = {check.id for check in checks if check.gpu == on_gpu and row_of(check) in rows}
            self._expected[suites, rows, on_gpu] = self.check_set(wanted)
        return self._expected[suites, rows, on_gpu]
