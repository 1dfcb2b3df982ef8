"""What became of a job that has ended."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import chain

from ..runner import Outcome, say
from .hardware import lack_of_gpu
from .memory_kills import cut_off_records, excuse_kills
from .on_node import Report
from .scheduler import State
from .tickets import Ticket

_BY_STATE = {
    "BOOT_FAIL": "the job's node did not boot",
    "CANCELLED": "the job was cancelled",
    "DEADLINE": "the job passed its deadline",
    "NODE_FAIL": "the job lost its node",
    "OUT_OF_MEMORY": "the job passed its memory limit",
    "PREEMPTED": "the job was pre-empted",
    "TIMEOUT": "the job passed its time limit",
}
#: Slurm's last words in a job's log, which outlast its memory of the job.
_STATE_BY_LOG = {
    "DUE TO TIME LIMIT": "TIMEOUT",
    "DUE TO PREEMPTION": "PREEMPTED",
    "DUE TO NODE FAILURE": "NODE_FAIL",
    "CANCELLED AT": "CANCELLED",
}
_OOM_KILL = re.compile(r"Detected \d+ oom[-_]kill event")


def outcomes_of(ticket: Ticket, state: State, report: Report) -> dict[str, Outcome]:
    """By label. Each run that the job did not finish gets a record that says why."""
    order = ticket.order
    if order is None:
        problem = (
            lack_of_gpu(ticket.node, report.machine) if report.machine else _reason(ticket, state, report)
        )
        return {ticket.node.name: Outcome(1, f"nothing ran there: {problem}")} if problem else {}
    outcomes = list(report.outcomes)
    if any(outcome.status == 2 for outcome in outcomes):
        _show_log(ticket)
    slurm_says_so = state.name == "OUT_OF_MEMORY" or any(map(_OOM_KILL.search, ticket.log_lines()))
    ran_out_of_memory = report.ran_out_of_memory or slurm_says_so
    if ran_out_of_memory:
        begun = (cut_off_records(job, report.machine) for job in order.jobs[len(outcomes) :])
        for path in [*(outcome.record for outcome in outcomes if outcome.record), *chain(*begun)]:
            excuse_kills(path)
    if unfinished := order.jobs[len(outcomes) :]:
        reason = _reason(ticket, state, report)
        summary = f"incomplete: {reason}; what had not finished is untested, and --resume runs it"
        for job in unfinished:
            outcome = order.untested(job, reason)
            outcomes.append(replace(outcome, summary=summary) if outcome.record else outcome)
    elif ran_out_of_memory:  # the kernel killed a process, and the job went on
        warning = f"; {_BY_STATE['OUT_OF_MEMORY']}, so what was killed is untested: raise its `mem`"
        outcomes = [replace(o, status=max(o.status, 1), summary=o.summary + warning) for o in outcomes]
    labels = (f"{job.label} on {ticket.node.name}" for job in order.jobs)
    return dict(zip(labels, outcomes, strict=True))


def _reason(ticket: Ticket, state: State, report: Report) -> str:
    """Fit for a record: it has none of Slurm's or the log's words, which name hosts."""
    if state.name in _BY_STATE:
        return _BY_STATE[state.name]
    last_words = "\n".join(line for line in ticket.log_lines() if f"*** JOB {ticket.id} " in line)
    for words, name in _STATE_BY_LOG.items():
        if words in last_words:
            return _BY_STATE[name]
    if report.was_stopped:
        return "the job was suspended or signalled"
    if ticket.log.exists():
        _show_log(ticket)
        return "the job ended early, and its log may say why" if report.machine else "the job failed to start"
    if state.name == "FORGOTTEN":
        return "the job left the queue without a log, as when it is cancelled before its start"
    say(
        f"{ticket.title}: is {ticket.folder.parent} on a file system that the nodes share? See [slurm] folder"
    )
    return "the job failed without a log"


def _show_log(ticket: Ticket) -> None:
    say(f"{ticket.title}: its log ends:")
    for line in ticket.log_lines()[-20:]:
        say(f"  {line}")
