"""`gpumatrix check`."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from textwrap import shorten

from pytest_gpumatrix._core import cache_folder
from pytest_gpumatrix._core.records import Record, Scrubber, Stack, read_record

from .._answers.advise import wrapped
from .._answers.check import Conclusion, judge
from .._answers.doctor import Diagnosis, as_json, as_text, diagnose, set_up
from .._base import one_line, require_writable
from .._base.config import Config, StackSpec
from .._execution.runner import Settings, plan_all, run_matrix, say, stdout_to_stderr
from .._execution.stacks import Workspace, stopping_cleanly
from . import options

_QUICK = ("-m", "quick")
_QUIET = ("-q", "--tb=no", "--disable-warnings", "--gpumatrix-timeout=120")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Arguments after -- go to pytest, and choose the checks in place of the quick ones."
    parser.set_defaults(pytest_args=[])
    options.add_interpreter(parser)
    parser.add_argument(
        "--records", type=Path, metavar="DIR", help="where the record goes (default: gpumatrix's cache)"
    )
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    # Not the working folder: that is often the application's.
    workspace = Workspace(cache_folder() / "check")
    records = Path(os.path.abspath(arguments.records or workspace.folder / "records"))
    diagnosis = diagnose(set_up(arguments.python))
    require_writable(workspace.folder, records)
    with stopping_cleanly(), stdout_to_stderr() if arguments.json else nullcontext():
        say(as_text(diagnosis))
        path = _run_checks(diagnosis, workspace, records, arguments.pytest_args or _QUICK)
    record: Record | None = read_record(path) if path else None
    verdict = judge(diagnosis.findings, record)
    if arguments.json:
        rows = [row.as_data() for row in verdict.rows]
        answer = {"at_fault": verdict.side, "verdict": verdict.words, "record": path and str(path)}
        options.print_json({**answer, "features": rows, "doctor": as_json(diagnosis)})
    else:
        say("\n".join(_report(verdict, diagnosis, path)))
    return 0 if verdict.side == "application" else 1


def _run_checks(
    diagnosis: Diagnosis, workspace: Workspace, records: Path, chosen: Sequence[str]
) -> Path | None:
    machine, environment = diagnosis.setup.machine, diagnosis.setup.environment
    # A label shows only its newest versions, so under a common one people's records would hide each other.
    label = f"check-{Stack('', environment.interpreter.minor, environment.packages).identity[:6]}"
    spec = StackSpec(label, interpreter=str(environment.interpreter.executable))
    found = [f"{f.kind}: {f.cause}" for f in diagnosis.findings if f.severity != "note"]
    note = Scrubber().text(" ".join(["The checks of gpumatrix check.", *found]))
    settings = Settings(Config(workspace.folder), workspace, records, (*_QUIET, *chosen), note)
    stacks = plan_all([spec], machine, settings.config, workspace)
    [(_, outcome)] = run_matrix(stacks, [None], settings)
    workspace.prune()
    return outcome.record


def _report(verdict: Conclusion, diagnosis: Diagnosis, record: Path | None) -> Iterator[str]:
    yield ""
    width = max((len(row.feature) for row in verdict.rows), default=0)
    for target in dict.fromkeys(row.target for row in verdict.rows):
        yield f"{target}:"
        for row in (row for row in verdict.rows if row.target == target):
            status = f"{row.status} ({row.evidence})" if row.evidence else row.status
            yield f"  {row.feature:<{width}}  {status}  {shorten(one_line(row.reason), 200)}".rstrip()
    yield from ("", "Verdict:", wrapped(verdict.words))
    for fix in dict.fromkeys(problem.fix for problem in diagnosis.problems):
        yield f"  Fix: {fix}"
    if record:
        yield from ("", "The record to send, with no user name, host name or home path in it:", str(record))
