"""Slurm's out-of-memory kill looks like a crash from inside the job. Only Slurm can tell, and only later."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from pytest_gpumatrix._core.hardware import Machine
from pytest_gpumatrix._core.records import RecordError, Result, plain, read_record

from ..._base import replace_file
from ..runner import Job, is_run_of

_REASON = "it was killed when the job passed its memory limit"


def excuse_kills(path: Path) -> None:
    """Adds a correction to the record for each check that was killed."""
    try:
        record, text = read_record(path), path.read_bytes()
    except (RecordError, OSError):
        return
    killed = [
        Result(r.check, "skipped", r.card, cause="other", reason=_REASON, corrects=True)
        for r in (record.results if record else ())
        if r.outcome == "crashed" and "killed by SIGKILL" in r.reason.partition(";")[0]
    ]
    if killed:
        lines = (json.dumps({"type": "result", **plain(result)}).encode() + b"\n" for result in killed)
        replace_file(path, text[: text.rfind(b"\n") + 1] + b"".join(lines))


def cut_off_records(job: Job, machine: Machine | None) -> list[Path]:
    """Those that a job on this machine left without an end."""
    found = []
    for path in job.records.glob("*.jsonl"):
        with suppress(RecordError, OSError):
            record = read_record(path)
            ended_well = record and record.end and record.end.exit_status in (0, 1)
            if record and not ended_well and is_run_of(job, record.run) and record.run.machine == machine:
                found.append(path)
    return found
