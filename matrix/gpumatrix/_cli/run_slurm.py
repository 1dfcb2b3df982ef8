"""`gpumatrix run --slurm`."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pytest_gpumatrix._core import unknown
from pytest_gpumatrix._emulation import parse_profile

from .._base import RunError, UserError, shell_line
from .._base.config import Config, NodeType, StackSpec
from .._execution.runner import Outcome, Settings, describe, say
from .._execution.slurm import (
    Request,
    Watch,
    close_ended,
    dispatch,
    hardware,
    open_tickets,
    plan_node,
    scheduler,
    unfinished_mark,
)
from .._execution.stacks import Workspace


def run_on_cluster(
    arguments: argparse.Namespace,
    named: Sequence[StackSpec],
    settings: Settings,
    outcomes: dict[str, Outcome],
) -> bool:
    """Fills `outcomes` as they come, and tells whether the run is over, so that the table is due."""
    watch = Watch(settings.workspace, outcomes)
    if arguments.collect:
        _collect(settings, watch)
        return True
    request = Request(settings, _node_types(arguments.node_type, settings.config), named, arguments.emulate)
    _refuse_bad_input(request)
    if arguments.dry_run:
        _describe(request)
        return False
    scheduler.require_slurm()
    close_ended(settings)
    try:
        with _shared_pythons(settings.workspace):
            dispatch(request, watch)
        if watch.tickets:
            patience = "The jobs" if arguments.detach else "Ctrl-C cancels the jobs. If you log out, they"
            say(f"\n{patience} go on, and this collects them: {_collect_line(arguments)}")
            if arguments.detach:
                return False
        while watch.tickets:
            watch.wait()
    except KeyboardInterrupt:
        watch.cancel()
        raise
    if not outcomes:
        raise RunError("nothing is left to run on any node type; the lines above say why")
    return True


def _collect(settings: Settings, watch: Watch) -> None:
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


def _collect_line(arguments: argparse.Namespace) -> str:
    places = {name: getattr(arguments, name) for name in ("config", "records", "out")}
    flags = [f"--{name}={place}" for name, place in places.items() if place]
    return shell_line(["gpumatrix", "run", "--slurm", "--collect", *flags])


def _node_types(names: Sequence[str], config: Config) -> list[NodeType]:
    nodes = {node.name: node for node in config.cluster.nodes}
    if not nodes:
        raise UserError(
            f"--slurm: {config.file or 'gpumatrix.toml'} names no node type. Add a table such as "
            '[slurm.nodes.p40], with partition = "gpu" and gres = "gpu:p40:1"'
        )
    for name in names:
        if name not in nodes:
            raise UserError(f"{config.file}: {unknown('node type', name, nodes)}")
    return [nodes[name] for name in dict.fromkeys(names or nodes)]


def _refuse_bad_input(request: Request) -> None:
    """Before any job has waited in a queue for it."""
    for word in request.emulate:
        try:
            if word.lower() not in ("all", "none"):
                parse_profile(word)
        except ValueError as error:
            raise UserError(f"--emulate: {error}") from None
    folder = request.settings.workspace.folder
    if re.search(r"[%\\\n]", str(folder)):
        raise UserError(
            f"{folder}: Slurm cannot log to a path with %, \\ or a line break; set [slurm] folder"
        )


def _describe(request: Request) -> None:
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
