"""What earlier runs have already answered for a job."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_gpumatrix._core.hardware import Machine
from pytest_gpumatrix._core.records import Record, RecordError, Result, Run, read_record

from ..._base import UserError, machine_fault, replace_file
from ..stacks import digest
from .job import Job

#: With these, a run that ends well may still have left checks out.
_STOPS_EARLY = re.compile(r"-[a-z]*x[a-z]*|--(exitfirst|maxfail|lf|last-failed|sw|stepwise).*")


@dataclass(frozen=True)
class Earlier:
    results: dict[tuple[str, str], Result]  # the newest for each check and card name
    sizes: dict[str, int]  # of the records that they come from

    def unexpected(self, job: Job) -> int:
        """How many of them made pytest exit 1, as they do the run that they are now a part of."""
        is_fix = any(package.source for package in job.stack.packages.values())
        return sum(
            not result.known_issue if result.outcome != "passed" else bool(result.known_issue) and not is_fix
            for result in self.results.values()
            if result.outcome != "skipped"
        )


def is_run_of(job: Job, run: Run) -> bool:
    same_stack = (run.stack.name, run.stack.identity) == (job.stack.name, job.stack.identity)
    return same_stack and (run.suite, run.profile) == (job.suite, job.profile)


def find_earlier(job: Job, machine: Machine) -> Earlier:
    records = []
    for path in job.records.rglob("*.jsonl"):
        with suppress(RecordError, OSError):  # the table names a corrupt record
            record = read_record(path) if _may_match(path, job) else None
            if record and is_run_of(job, record.run) and _hardware(record.run.machine) == _hardware(machine):
                records.append((path, record))
    results = {}
    for _, record in sorted(records, key=lambda entry: entry[1].run.started):
        for result in record.results:
            if "::" in result.check and result.cause != "deselected" and not _blames_machine(result):
                card = "" if result.card is None else record.run.machine.gpus[result.card].name
                results[result.check, card] = result
    return Earlier(results, {str(path): path.stat().st_size for path, _ in records})


def is_complete(job: Job, machine: Machine, earlier: Earlier) -> bool:
    """Records cannot tell this alone, since they do not say which tests the arguments asked for."""
    try:
        sizes = json.loads(_receipt(job, machine).read_bytes())
    except (OSError, ValueError):
        return False
    return bool(sizes.items() <= earlier.sizes.items())


def note_if_complete(job: Job, machine: Machine, earlier: Earlier, path: Path, record: Record) -> None:
    """For a run that came to its end."""
    answered = {result.check for result in record.results} | {check for check, _ in earlier.results}
    broken_module = any("::" not in r.check and r.outcome != "skipped" for r in record.results)
    stops_early = any(map(_STOPS_EARLY.fullmatch, job.arguments))
    if broken_module or stops_early or any(map(_blames_machine, record.results)):
        return
    if all(check.id in answered for check in record.checks):
        with suppress(UserError):
            sizes = {**earlier.sizes, str(path): path.stat().st_size}
            replace_file(_receipt(job, machine), json.dumps(sizes))


def _blames_machine(result: Result) -> bool:
    """The table shows such a result as untested, so it is still missing."""
    if result.outcome == "passed" or result.cause not in (None, "other"):
        return False
    return machine_fault(result.reason, result.detail) is not None


def _receipt(job: Job, machine: Machine) -> Path:
    selection = [word for word in job.arguments if str(job.folder) not in word]
    asked = [selection, job.environ().get("PYTEST_ADDOPTS"), job.records]
    key = digest(job.stack.name, job.stack.identity, job.suite, job.profile, _hardware(machine), asked)
    return job.workspace.part("complete") / f"{key}.json"


def _hardware(machine: Machine) -> object:
    cards = sorted((card.name, card.cc) for card in machine.gpus)
    return machine.os, machine.processor, machine.driver.state == "broken", cards


def _may_match(path: Path, job: Job) -> bool:
    """Saves reading the whole of each record of other stacks."""
    with path.open("rb") as file:
        first = file.readline(2**20)
    return job.suite.version.encode() in first and json.dumps(job.stack.name).encode() in first
