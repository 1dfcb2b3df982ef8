"""What each node type has, as its last job saw it."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path

from packaging.version import Version

from pytest_gpumatrix._core.hardware import Machine
from pytest_gpumatrix._core.records import decode, plain

from ..._base import replace_file
from ..._base.config import NodeType
from ..stacks import Workspace, digest

_KEPT_DAYS = 14


def node_key(node: NodeType) -> str:
    """Changes with whatever may lead to other nodes."""
    options = {name: value for name, value in node.options.items() if name != "time"}
    cluster = [os.environ.get(name) for name in ("SLURM_CONF", "SLURM_CLUSTERS")]
    return f"{node.name}-{digest(options, node.setup, node.gpu, cluster)}"


def recall(node: NodeType, workspace: Workspace) -> Machine | None:
    file = _file(node, workspace)
    try:
        is_fresh = time.time() - file.stat().st_mtime < _KEPT_DAYS * 86400
        return decode(Machine, json.loads(file.read_bytes())) if is_fresh else None
    except (OSError, ValueError):
        return None


def remember(node: NodeType, workspace: Workspace, machine: Machine) -> None:
    """A node that has lost its GPU says nothing about its type."""
    if not lack_of_gpu(node, machine):
        replace_file(_file(node, workspace), json.dumps(plain(machine)))


def lack_of_gpu(node: NodeType, found: Machine) -> str:
    if found.gpus or not node.gpu:
        return ""
    hint = "Check the node type's `gres`, or set `gpu = false` if it has none"
    return f"the job found {found.hardware}" + (f". {hint}" if found.driver.state != "broken" else "")


def misfit(planned: Machine, found: Machine) -> str:
    """Why what was built for one must not run on the other."""
    same_cards = {card.cc for card in planned.gpus} == {card.cc for card in found.gpus}
    floors = [(planned.glibc, found.glibc)] + [(planned.driver.cuda, found.driver.cuda)] * bool(found.gpus)
    if same_cards and not any(was and now and Version(now) < Version(was) for was, now in floors):
        return ""
    return (
        f"it was built for {describe(planned)}, and the job found {describe(found)}. --resume builds for "
        "that; if the nodes differ, tell them apart with `constraint` or `gres`"
    )


def describe(machine: Machine) -> str:
    parts = {"driver for CUDA": machine.driver.cuda if machine.gpus else None, "glibc": machine.glibc}
    return ", ".join([machine.hardware, *(f"{name} {value}" for name, value in parts.items() if value)])


def _file(node: NodeType, workspace: Workspace) -> Path:
    return workspace.part("nodes") / f"{node_key(node)}.json"
