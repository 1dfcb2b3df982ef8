"""Builds the stack of a release and runs one check in it, unless the records already hold the answer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path

from packaging.version import Version

from pytest_gpumatrix._core.hardware import Machine, Profile
from pytest_gpumatrix._core.records import Check, Record, RecordError, is_placeholder, read_record

from ..._base import RunError, UserError
from ..._base.config import StackSpec
from ..runner import (
    Job,
    Outcome,
    Planned,
    Settings,
    Task,
    builds_of,
    execute,
    find_earlier,
    make_job,
    plan_all,
    plan_for_card,
    record_failure,
    say,
)
from ..stacks import Environment, StackError, machine_error, prepare
from .check_names import choose, matching
from .stacks import run_settings, with_release
from .trial import CheckResult, Trial, read_trial

# A stack's own -k or -m must not hide the check.
_PYTEST = ("-q", "--no-header", "--tb=short", "--disable-warnings", "-m", "", "-k", "")
#: A record lists every check, also where none is selected.
_SELECT_NONE = ("-k", "listing and not listing")


@dataclass
class ReleaseRunner:
    package: str
    base: StackSpec
    machine: Machine
    profile: Profile | None
    settings: Settings
    _built: dict[Version, tuple[Planned, Environment | StackError]] = field(default_factory=dict)

    def checks(self, version: Version) -> list[Check] | CheckResult:
        """What pytest collects with this release, or why it does not get that far."""
        folder = self.settings.workspace.part("listed")
        for record in self._earlier(version, {folder}).values():
            if record.end and record.checks and all("::" in check.id for check in record.checks):
                return _real(record.checks)
        outcome = self._run(version, _SELECT_NONE, folder)
        listed = [check for record in _read([outcome.record]).values() for check in record.checks]
        return _real(listed) or _trial_of(outcome, version, "").otherwise

    def trial(self, version: Version, check: str) -> Trial:
        folder = self.settings.records
        earlier = self._earlier(version, {folder, self.settings.workspace.folder / "records"})
        if telling := {path: record for path, record in earlier.items() if _ran(record, check)}:
            trial = read_trial(version, check, telling)
            if trial.answers:
                return replace(trial, reused=True)
        outcome = self._run(version, [check], folder)
        if outcome.status == UserError.exit_status:  # pytest found no such check; its file may tell why
            outcome = self._run(version, [check.partition("::")[0], *_SELECT_NONE], folder)
        return _trial_of(outcome, version, check)

    def find_check(self, text: str, ends: Sequence[Version]) -> Check:
        """A file may import with only one of the ends."""
        checks: dict[str, Check] = {}
        problems = []
        for version in ends:
            listed = self.checks(version)
            if isinstance(listed, CheckResult):
                problems.append(f"{self.package} {version} is {listed.status}: {listed.reason}")
                continue
            checks.update((check.id, check) for check in listed)
            if matching(text, listed):
                break
        if not checks:
            raise RunError("\n  ".join(["neither end gets as far as the checks:", *problems]))
        return choose(
            text, list(checks.values()), has_gpu=bool(self.machine.gpus), emulated=bool(self.profile)
        )

    def _run(self, version: Version, selection: Sequence[str], folder: Path) -> Outcome:
        planned, _ = self._build(version)
        settings = replace(self.settings, records=folder, pytest_args=(*_PYTEST, *selection))
        job = self._job(version, settings)
        if isinstance(job, StackError):
            return record_failure(planned, job, self.profile, settings)
        return execute(job, planned.machine, lambda step: say(f"{job.label}: {step}"))

    def _earlier(self, version: Version, folders: set[Path]) -> dict[Path, Record]:
        """Of an earlier search, or of a stack of the config that has this identity and these settings."""
        job = self._job(version, self.settings)
        if isinstance(job, StackError):
            return {}
        stacks, machine = self.settings.config.stacks, self._build(version)[0].machine
        alike = [spec.name for spec in stacks if run_settings(spec) == run_settings(self.base)]
        paths: set[Path] = set()
        for folder, label in product(folders, [job.stack.name, *alike]):
            twin = replace(job, stack=replace(job.stack, name=label), records=folder)
            paths.update(find_earlier(twin, machine).records)
        return _read(sorted(paths))

    def _job(self, version: Version, settings: Settings) -> Job | StackError:
        planned, environment = self._build(version)
        if isinstance(environment, StackError):
            return environment
        assert not isinstance(planned.plan, StackError)
        try:
            return replace(make_job(planned.plan, environment, settings), profile=self.profile)
        except OSError as error:
            return machine_error(error)
        except StackError as error:
            return error

    def _build(self, version: Version) -> tuple[Planned, Environment | StackError]:
        if version not in self._built:
            spec = with_release(self.base, self.package, version)
            config, workspace = self.settings.config, self.settings.workspace
            if self.profile and self.profile.simulated:
                stacks = plan_for_card([spec], self.profile, self.machine, config, workspace)
            else:
                stacks = plan_all([spec], self.machine, config, workspace)
            [(planned, _)] = builds_of(stacks, [self.profile])
            self._built[version] = planned, self._prepare(planned)
        return self._built[version]

    def _prepare(self, planned: Planned) -> Environment | StackError:
        if isinstance(planned.plan, StackError):
            return planned.plan
        try:
            return Task(planned.spec.name, partial(prepare, planned.plan, self.settings.workspace)).result()
        except OSError as error:
            return machine_error(error)
        except StackError as error:
            return error


def _trial_of(outcome: Outcome, version: Version, check: str) -> Trial:
    if records := _read([outcome.record]):
        return read_trial(version, check, records)
    return Trial(version, otherwise=CheckResult("untested", outcome.summary))


def _read(paths: Iterable[Path | None]) -> dict[Path, Record]:
    records = {}
    for path in filter(None, paths):
        with suppress(RecordError):  # deleted meanwhile, or spoilt by a full disk
            if record := read_record(path):
                records[path] = record
    return records


def _real(checks: Sequence[Check]) -> list[Check]:
    return [check for check in checks if not is_placeholder(check.id)]


def _ran(record: Record, check: str) -> bool:
    return any(result.check == check and result.cause != "deselected" for result in record.results)
