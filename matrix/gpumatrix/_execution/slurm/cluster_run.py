"""A run on a cluster from start to end: what it would submit, submitting, waiting and collecting."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..._base import RunError, UserError, shell_line
from ..runner import Outcome, Settings, describe, say
from ..stacks import Workspace
from . import hardware, scheduler
from .submission import Request, close_ended, dispatch, plan_node, unfinished_mark
from .tickets import open_tickets
from .watch import Watch


def submit(request: Request, outcomes: dict[str, Outcome], collect_line: str, *, detach: bool) -> bool:
    """Fills `outcomes` as they come, and tells whether the run is over."""
    settings = request.settings
    watch = Watch(settings.workspace, outcomes)
    scheduler.require_slurm()
    close_ended(settings)
    try:
        with _shared_pythons(settings.workspace):
            dispatch(request, watch)
        if watch.tickets:
            patience = "The jobs" if detach else "Ctrl-C cancels the jobs. If you log out, they"
            say(f"\n{patience} go on, and this collects them: {collect_line}")
            if detach:
                return False
        while watch.tickets:
            watch.wait()
    except KeyboardInterrupt:
        watch.cancel()
        raise
    if not outcomes:
        raise RunError("nothing is left to run on any node type; the lines above say why")
    return True


def collect(settings: Settings, outcomes: dict[str, Outcome]) -> None:
    watch = Watch(settings.workspace, outcomes)
    scheduler.require_slurm()
    watch.tickets = open_tickets(settings)
    if not watch.tickets:
        raise UserError(
            f"--collect: no job is waiting to be collected into {settings.records}. "
            "`gpumatrix report` shows the results so far, and --resume runs what is missing"
        )
    say("Collecting. Ctrl-C ends only the wait, and the jobs go on.")
    watch.look()
    while watch.tickets:
        watch.wait()
    if unfinished_mark(settings).exists():
        summary = "incomplete: not every job was submitted; --resume submits the rest"
        watch.add_outcome("the run", Outcome(1, summary))


def describe_jobs(request: Request) -> None:
    workspace = request.settings.workspace
    for node in request.nodes:
        if machine := hardware.recall(node, workspace):
            with _shared_pythons(workspace):
                describe(*plan_node(request, node, machine), workspace)
        else:
            say(f"\nNode type {node.name}: not seen yet, so a probe job goes first, and decides the builds")
            for spec in request.named or request.settings.config.stacks:
                if request.named or spec.when in ("always", "gpu" if node.gpu else "always"):
                    say(f"  job: {spec.name}")
        say(f"  each job on {node.name}: {shell_line(['sbatch', *scheduler.sbatch_flags(node)])}")
        for line in node.setup:
            say(f"    {line}")


@contextmanager
def _shared_pythons(workspace: Workspace) -> Iterator[None]:
    """The nodes may not see the home folder, where uv keeps the Pythons that it downloads."""
    variable = "UV_PYTHON_INSTALL_DIR"
    is_chosen = variable in os.environ
    os.environ.setdefault(variable, str(workspace.folder / "pythons"))
    try:
        yield
    finally:
        if not is_chosen:
            del os.environ[variable]
