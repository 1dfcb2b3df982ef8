"""What earlier runs have already answered for a job."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_gpumatrix._core.hardware import Machine
from pytest_gpumatrix._core.records import Record, RecordError, Result, Run, decode, is_in_future, read_record

from ..._base import UserError, replace_file
from ..._table import FAULTS, answered, is_twin, observe
from ..stacks import digest
from .job import Job

#: With these, a run that ends well may still have left checks out.
_STOPS_EARLY = re.compile(r"-[a-z]*x[a-z]*|--(exitfirst|maxfail|lf|last-failed|sw|stepwise).*")
#: With these, the same checks are deselected each time.
_SELECTS = re.compile(r"-[xvqsl]*[km]|--deselect")


@dataclass(frozen=True)
class Earlier:
    results: dict[tuple[str, str], Result] = field(default_factory=dict)  # by check and card name
    records: dict[Path, str] = field(default_factory=dict)  # those of this very job, each with its run's id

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
    """The table decides what still counts."""
    coming = job.new_run(machine)
    dated = ((run, path) for run, path in first_lines(job.records) if not is_in_future(run))
    runs = [(run, path) for run, path in dated if run.stack.name == job.stack.name]
    twins = {path: run for run, path in runs if is_twin(run, coming)}
    since = min((run.started for run in twins.values()), default=coming.started)
    records: dict[str, Record] = {}
    for path in (path for run, path in runs if run.started >= since):
        with suppress(RecordError):  # the table names a corrupt record
            if record := read_record(path):
                records[record.run.id] = record
    earlier = {path: run.id for path, run in twins.items() if run.id in records and records[run.id].checks}
    return Earlier(_answers(records.values(), coming), earlier) if earlier else Earlier()


def _answers(records: Collection[Record], coming: Run) -> dict[tuple[str, str], Result]:
    answers = answered(map(observe, records), coming)
    results = {}
    for record in records:
        names = [card.name for card in record.run.machine.gpus]
        for result in record.results:
            key = result.check, "" if result.card is None else names[result.card]
            if key in answers and answers[key].run.id == record.run.id:
                results[key] = result
    # A pass that proved nothing, as where launches went unseen, may prove something next time.
    return {
        key: r for key, r in results.items() if (r.outcome, answers[key].status) != ("passed", "untested")
    }


def first_lines(folder: Path) -> Iterator[tuple[Run, Path]]:
    for path in folder.rglob("*.jsonl"):
        with suppress(OSError, ValueError, RecursionError), path.open("rb") as file:
            yield decode(Run, json.loads(file.readline(2**24))), path


def is_complete(job: Job, machine: Machine, earlier: Earlier) -> bool:
    """Records cannot tell this alone, since they do not say which tests the arguments asked for."""
    try:
        run, wanted = json.loads(_receipt(job, machine).read_bytes())
        return run in earlier.records.values() and all(tuple(key) in earlier.results for key in wanted)
    except (OSError, ValueError, TypeError):
        return False


def note_if_complete(job: Job, machine: Machine, earlier: Earlier, record: Record) -> None:
    """For a run that came to its end."""
    if any(map(_STOPS_EARLY.fullmatch, job.arguments)):
        return
    selects, run = job.only_gpu or any(map(_SELECTS.match, job.arguments)), observe(record)
    done = {check for check, _ in earlier.results}
    for seen, checks in run.observed.items():
        is_broken = seen.status in FAULTS and not run.collectors.isdisjoint(checks)
        is_open = seen.stage != "answered" and seen.applies and (seen.selected or not selects)
        if is_broken or (is_open and not done.issuperset(checks)):
            return
    with suppress(UserError):
        wanted = [*earlier.results, *_answers([record], job.new_run(machine))]
        replace_file(_receipt(job, machine), json.dumps([record.run.id, wanted]))


def _receipt(job: Job, machine: Machine) -> Path:
    selection = (
        [word for word in job.arguments if str(job.folder) not in word] if job.builtin else job.arguments
    )
    asked = [selection, job.environ().get("PYTEST_ADDOPTS"), job.records, job.settings, job.box]
    key = digest(job.stack.name, job.stack.identity, job.suite, job.profile, machine, asked)
    return job.workspace.part("complete") / f"{key}.json"
