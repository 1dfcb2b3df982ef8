"""Plans and builds for each node type on the login node, and hands the jobs to Slurm."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pytest_gpumatrix._core.hardware import Machine, Profile

from ..._base import RunError, UserError
from ..._base.config import NodeType, StackSpec
from ..runner import (
    Job,
    Outcome,
    Planned,
    Settings,
    Task,
    builds_of,
    choose_profiles,
    default_stacks,
    execute,
    find_earlier,
    get_ready,
    is_complete,
    label,
    plan_all,
    record_failure,
    runnable,
    say,
    show_detail,
)
from ..stacks import StackError, digest, machine_error
from . import hardware, scheduler, tickets
from .on_node import Order
from .scheduler import SlurmError
from .watch import Watch


@dataclass(frozen=True)
class Request:
    settings: Settings
    nodes: Sequence[NodeType]
    named: Sequence[StackSpec]  # empty for the usual ones
    emulate: Sequence[str]


def plan_node(
    request: Request, node: NodeType, machine: Machine
) -> tuple[list[Planned], list[Profile | None]]:
    say(f"\nNode type {node.name}: {hardware.describe(machine)}")
    profiles: list[Profile | None] = []
    for word in request.emulate or ["none"]:
        try:
            profiles += choose_profiles([word], machine)
        except UserError as error:  # another node type may take it on
            say(f"{word}: left out on {node.name}: {error}")
    if not profiles:
        return [], []
    config = request.settings.config
    specs = request.named or default_stacks(config, has_gpu=bool(machine.gpus))
    planned = plan_all(specs, machine, config, request.settings.workspace)
    return runnable(planned, named=bool(request.named)), list(dict.fromkeys(profiles))


def dispatch(request: Request, watch: Watch) -> None:
    """A node type whose probe is still queued holds up no other."""
    workspace = request.settings.workspace
    waiting = list(request.nodes)
    unfinished_mark(request.settings).touch()
    for node in request.nodes:
        if hardware.recall(node, workspace) is None:
            try:
                _submit(hardware.node_key(node), node, None, request.settings, watch)
            except SlurmError as error:
                status = 1 if "Unable to contact" in str(error) else 2
                watch.add_outcome(
                    node.name, Outcome(status, f"Slurm refused a job for this node type: {error}")
                )
    if watch.tickets:
        say("A probe learns a node type's cards and driver. Stay logged in until its stacks are submitted.")
    while waiting:
        probing = [ticket.node.name for ticket in watch.tickets if not ticket.order]
        ready = next((node for node in waiting if node.name not in probing), None)
        if ready is None:
            watch.wait()
            continue
        waiting.remove(ready)
        if machine := hardware.recall(ready, workspace):
            for stack, profiles in builds_of(*plan_node(request, ready, machine)):
                _dispatch_stack(stack, profiles, ready, request.settings, watch)
    unfinished_mark(request.settings).unlink(missing_ok=True)


def unfinished_mark(settings: Settings) -> Path:
    """A file that tells `--collect` that the submitted jobs are not all."""
    if sys.platform == "win32":  # where --slurm is refused
        raise NotImplementedError
    return settings.workspace.part("jobs") / f"unfinished-{digest(settings.records, os.getuid())}"


def _dispatch_stack(
    stack: Planned, profiles: Sequence[Profile | None], node: NodeType, settings: Settings, watch: Watch
) -> None:
    # Node types run one stack at the same time, and neither may take the other's records for its own.
    own = replace(settings, records=settings.records / node.name)
    names = {profile: f"{label(stack.spec.name, profile)} on {node.name}" for profile in profiles}
    job = Task(f"{stack.spec.name} on {node.name}", partial(get_ready, stack, own, runs_here=False)).result()
    if isinstance(job, StackError):
        show_detail(job)
        for profile, name in names.items():
            watch.add_outcome(name, record_failure(stack, job, profile, own))
        return
    left = []
    for profile, name in names.items():
        if _is_done(run := replace(job, profile=profile), stack.machine):
            watch.add_outcome(name, execute(run, stack.machine, say))  # it only reads the records
        else:
            left.append(run)
    if not left:
        return
    order = Order(settings.config, stack.spec, stack.machine, tuple(left))
    task = [job.stack.name, job.stack.identity, job.suite, job.arguments, job.environment.variables, profiles]
    try:
        _submit(digest(hardware.node_key(node), task), node, order, settings, watch)
    except SlurmError as error:
        for run in left:
            outcome = order.untested(run, "Slurm refused the job")
            watch.add_outcome(names[run.profile], replace(outcome, summary=f"{outcome.summary}: {error}"))


def _is_done(job: Job, machine: Machine) -> bool:
    return job.resume and is_complete(job, machine, find_earlier(job, machine))


def _submit(key: str, node: NodeType, order: Order | None, settings: Settings, watch: Watch) -> None:
    """Follows the job that already does this, if there is one."""
    try:
        with settings.workspace.locked("submit"), _uninterrupted():
            ticket = next((ticket for ticket in tickets.open_tickets(settings) if ticket.key == key), None)
            verb = "following" if ticket else "submitted as"
            ticket = ticket or tickets.submit(key, node, order, settings)
            watch.tickets.append(ticket)
    except OSError as error:
        raise RunError(f"a job's files cannot be written: {machine_error(error)}; --resume goes on") from None
    say(f"{ticket.title}: {verb} job {ticket.id}")


def close_ended(settings: Settings) -> None:
    """Tells what became of the jobs that nobody waited for. What they left undone may then be submitted."""
    found = tickets.open_tickets(settings)
    states = scheduler.states([ticket.name for ticket in found])
    earlier = Watch(settings.workspace, {})
    earlier.tickets = [ticket for ticket in found if states[ticket.name].is_ending]
    if earlier.tickets:
        say("Jobs that have ended since the last run:")
        earlier.let_end()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """A job that Slurm has taken must get its ticket, or nobody would cancel or collect it."""
    if sys.platform == "win32":  # where --slurm is refused
        raise NotImplementedError
    numbers, came = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP), []
    handlers = {number: signal.signal(number, lambda number, _: came.append(number)) for number in numbers}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)  # sbatch inherits this
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if came:
            os.kill(os.getpid(), came[0])
