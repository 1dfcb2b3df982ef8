"""What earlier runs have already answered for a job."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_gpumatrix._core.hardware import Machine
from pytest_gpumatrix._core.records import (
    Record,
    RecordError,
    Result,
    Run,
    decode,
    holds,
    is_in_future,
    read_record,
)

from ..._base import UserError, excusing_fault, replace_file
from ..stacks import digest
from .job import Job

#: With these, a run that ends well may still have left checks out.
_STOPS_EARLY = re.compile(r"-[a-z]*x[a-z]*|--(exitfirst|maxfail|lf|last-failed|sw|stepwise).*")
#: With these, the same checks are deselected each time.
_SELECTS = re.compile(r"-[xvqsl]*[km]|--deselect")
#: The plugin's own reasons for a check that got no answer.
_NO_ANSWER = re.compile(r"set-up error:|only its fixtures|ran on another card|.*\bworker\b")


@dataclass(frozen=True)
class Earlier:
    results: dict[tuple[str, str], Result]  # the newest for each check and card name
    sizes: dict[str, int]  # of the records that they come from

    def without_skips(self) -> Earlier:
        """Once pytest has to start, it costs nothing to ask a skipped check again."""
        return replace(self, results={key: r for key, r in self.results.items() if r.cause != "other"})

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
    return same_stack and (run.suite, run.profile, run.box) == (job.suite, job.profile, job.box)


def find_earlier(job: Job, machine: Machine) -> Earlier:
    records = list(_usable_records(job, machine))
    results: dict[tuple[str, str], Result] = {}
    for _, record in reversed(records):
        collectors = record.collectors
        in_doubt = {*collectors, *filter(None, [record.died_in])}
        for key in [key for key in results if any(holds(part, key[0]) for part in in_doubt)]:
            del results[key]  # the table no longer counts its pass
        for result in record.results:
            if result.check not in collectors and result.cause != "deselected" and not _is_missing(result):
                card = "" if result.card is None else record.run.machine.gpus[result.card].name
                results[result.check, card] = result
    return Earlier(results, {str(path): path.stat().st_size for path, _ in records})


def _usable_records(job: Job, machine: Machine) -> Iterator[tuple[Path, Record]]:
    """Newest first, back to the last run of something else. The table counts that one, not those before."""
    for run, path in sorted(first_lines(job.records), key=lambda entry: entry[0].started, reverse=True):
        if run.suite.name != job.suite.name or is_in_future(run):
            continue
        if run.suite != job.suite and run.suite.files.keys() & job.suite.files.keys():
            return
        place = (run.stack.name, run.profile, run.box, _hardware(run.machine))
        if place != (job.stack.name, job.profile, job.box, _hardware(machine)):
            continue
        record = None
        with suppress(RecordError):  # the table names a corrupt record
            record = read_record(path)
        if record is None or (record.setback.blame == "machine" if record.setback else not record.checks):
            continue
        if record.setback or not is_run_of(job, run) or run.settings.get("env") != job.settings.get("env"):
            return
        if run.settings == job.settings:
            yield path, record


def first_lines(folder: Path) -> Iterator[tuple[Run, Path]]:
    for path in folder.rglob("*.jsonl"):
        with suppress(OSError, ValueError, RecursionError), path.open("rb") as file:
            yield decode(Run, json.loads(file.readline(2**24))), path


def is_complete(job: Job, machine: Machine, earlier: Earlier) -> bool:
    """Records cannot tell this alone, since they do not say which tests the arguments asked for."""
    try:
        sizes, results = json.loads(_receipt(job, machine).read_bytes())
        return bool(sizes.items() <= earlier.sizes.items() and results <= len(earlier.results))
    except (OSError, ValueError, AttributeError):
        return False


def note_if_complete(job: Job, machine: Machine, earlier: Earlier, path: Path, record: Record) -> None:
    """For a run that came to its end."""
    selects = any(map(_SELECTS.match, job.arguments))
    answered = {result.check for result in record.results if selects or result.cause != "deselected"}
    answered.update(check for check, _ in earlier.results)
    collectors = record.collectors
    broken = any(result.check in collectors and result.outcome != "skipped" for result in record.results)
    if broken or any(map(_STOPS_EARLY.fullmatch, job.arguments)) or any(map(_is_missing, record.results)):
        return
    if all(check.id in answered for check in record.checks):
        with suppress(UserError):
            sizes = {**earlier.sizes, str(path): path.stat().st_size}
            new = {(r.check, r.card) for r in record.results if r.cause != "deselected"}
            results = len(earlier.results) + sum(check not in collectors for check, _ in new)
            replace_file(_receipt(job, machine), json.dumps([sizes, results]))


def _is_missing(result: Result) -> bool:
    """The table shows such a result as untested, and another run may do better."""
    if result.outcome == "passed" or result.cause not in (None, "other"):
        return False
    return bool(excusing_fault(result) or (result.outcome == "skipped" and _NO_ANSWER.match(result.reason)))


def _receipt(job: Job, machine: Machine) -> Path:
    selection = (
        [word for word in job.arguments if str(job.folder) not in word] if job.builtin else job.arguments
    )
    asked = [selection, job.environ().get("PYTEST_ADDOPTS"), job.records, job.settings, job.box]
    key = digest(job.stack.name, job.stack.identity, job.suite, job.profile, _hardware(machine), asked)
    return job.workspace.part("complete") / f"{key}.json"


def _hardware(machine: Machine) -> object:
    cards = sorted((card.name, card.cc) for card in machine.gpus)
    return machine.os, machine.processor, machine.driver.state == "broken", cards
