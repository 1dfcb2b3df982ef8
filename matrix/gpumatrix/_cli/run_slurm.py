"""`gpumatrix run --slurm`."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence

from pytest_gpumatrix._core import unknown
from pytest_gpumatrix._emulation import parse_profile

from .._base import UserError, shell_line
from .._base.config import Config, NodeType, StackSpec
from .._execution.runner import Outcome, Settings
from .._execution.slurm import (
    Request,
    collect,
    describe_jobs,
    submit,
)


def run_on_cluster(
    arguments: argparse.Namespace,
    named: Sequence[StackSpec],
    settings: Settings,
    outcomes: dict[str, Outcome],
) -> bool:
    """Fills `outcomes` as they come, and tells whether the run is over, so that the table is due."""
    if arguments.collect:
        collect(settings, outcomes)
        return True
    request = Request(settings, _node_types(arguments.node_type, settings.config), named, arguments.emulate)
    _refuse_bad_input(request)
    if arguments.dry_run:
        describe_jobs(request)
        return False
    return submit(request, outcomes, _collect_line(arguments), detach=arguments.detach)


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
