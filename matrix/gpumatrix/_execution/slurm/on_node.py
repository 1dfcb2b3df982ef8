"""What a Slurm job does on its node. It reports through a file, which outlasts a kill."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_gpumatrix._core.hardware import Machine, probe
from pytest_gpumatrix._core.records import Setback

from ..._base import replace_file
from ..._base.config import Config, NodeType, StackSpec
from ..runner import Job, Outcome, as_seen_by, describe_suite, execute, record_setback, say
from ..stacks import stopping_cleanly
from .hardware import lack_of_gpu, misfit
from .memory_kills import count_kills, excuse_kills

_REPORT = "report.pickle"


@dataclass(frozen=True)
class Order:
    """One stack on one node type."""

    config: Config
    spec: StackSpec
    machine: Machine  # what it was built for
    jobs: tuple[Job, ...]  # one for each profile

    def untested(self, job: Job, reason: str) -> Outcome:
        setback = Setback("machine", reason)
        return record_setback(setback, job.new_run(self.machine), job.records)


@dataclass
class Report:
    machine: Machine | None = None
    outcomes: list[Outcome] = field(default_factory=list)  # of the order's jobs, as far as they came
    is_final: bool = False
    was_stopped: bool = False  # by a signal
    ran_out_of_memory: bool = False

    @classmethod
    def read(cls, folder: Path) -> Report:
        try:
            os.listdir(folder)  # makes NFS look again for a file that it has found missing
            report: Report = pickle.loads((folder / _REPORT).read_bytes())
        except OSError:
            return cls()
        return report

    def save(self, folder: Path) -> None:
        replace_file(folder / _REPORT, pickle.dumps(self))


def work(node: NodeType, order: Order | None, folder: Path) -> None:
    """Without an order, it only looks at the node. It exits with 1 where the command would."""
    if sys.platform == "win32":  # where --slurm is refused
        raise NotImplementedError
    report = Report()
    # A suspended check would later seem to have hung, so a suspension ends the run too.
    signal.signal(signal.SIGTSTP, signal.default_int_handler)
    signal.signal(signal.SIGCONT, signal.SIG_DFL)  # submitit's handler only clutters the log
    try:
        with stopping_cleanly():
            report.machine = found = probe()
            report.save(folder)
            if order:
                _run(node, order, found, report, folder)
    except KeyboardInterrupt:
        report.was_stopped = True
    finally:
        report.is_final = True
        report.save(folder)
    if report.was_stopped or lack_of_gpu(node, found) or any(outcome.status for outcome in report.outcomes):
        raise SystemExit(1)


def _run(node: NodeType, order: Order, found: Machine, report: Report, folder: Path) -> None:
    machine = as_seen_by(order.spec, found)
    problem = lack_of_gpu(node, found) or misfit(order.machine, machine) or _unshared(order.jobs[0])
    for job in order.jobs:
        say(f"\n{job.label}")
        kills = count_kills()
        outcome = order.untested(job, problem) if problem else execute(_as_now(job, order), machine, say)
        if outcome.record and count_kills() > kills:
            report.ran_out_of_memory |= excuse_kills(outcome.record)
        if outcome.status and not problem:
            time.sleep(0.3)  # if Slurm has ended pytest, our own signal is about to come
        say(f"{job.label}: {outcome.summary}")
        report.outcomes.append(outcome)
        report.save(folder)


def _as_now(job: Job, order: Order) -> Job:
    """A project's tests may have been edited while the job was queued. The built-in suite is a copy."""
    return job if job.builtin else replace(job, suite=describe_suite(order.config))


def _unshared(job: Job) -> str:
    for path in (job.environment.interpreter.executable, job.folder, *job.staged):
        if not path.exists():
            return f"the node lacks {os.path.realpath(path)}, which must lie on a shared file system"
    return ""
