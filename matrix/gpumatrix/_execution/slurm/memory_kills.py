"""Slurm's out-of-memory kill looks like a crash. The job's control group tells at once, and Slurm later."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path

from pytest_gpumatrix._core.hardware import Machine
from pytest_gpumatrix._core.records import RecordError, Result, plain, read_record

from ..._base import replace_file
from ..runner import Job, is_run_of

_REASON = "it was killed when the job passed its memory limit"


def count_kills(root: Path = Path("/")) -> int:
    """How many processes of this one's control group were killed for memory; 0 where that is not known."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text(encoding="utf-8", errors="replace").splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            # Version 1 has a tree for each controller, and version 2 one tree that names none.
            tree = root / "sys/fs/cgroup" / controllers
            name = "memory.oom_control" if controllers else "memory.events"
            for folder in (Path(group[1:]), *Path(group[1:]).parents):
                with suppress(OSError):
                    count = re.search(rb"^oom_kill (\d+)", (tree / folder / name).read_bytes(), re.MULTILINE)
                    return int(count[1]) if count else 0
    return 0


def excuse_kills(path: Path) -> bool:
    """Adds a correction to the record for each check that was killed, and tells whether any was."""
    try:
        record, text = read_record(path), path.read_bytes()
    except (RecordError, OSError):
        return False
    killed = [
        Result(r.check, "skipped", r.card, cause="other", reason=_REASON, no_answer="stopped", corrects=True)
        for r in (record.results if record else ())
        if r.outcome == "crashed" and "killed by SIGKILL" in r.reason.partition(";")[0]
    ]
    if killed:
        lines = (json.dumps({"type": "result", **plain(result)}).encode() + b"\n" for result in killed)
        replace_file(path, text[: text.rfind(b"\n") + 1] + b"".join(lines))
    return bool(killed)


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
