"""Reads the `[slurm]` table: the node types, and what they have in common."""

from __future__ import annotations

import datetime
import os
import re
from pathlib import Path

from .model import Cluster, NodeType
from .packages import local_path
from .toml import Table

_TEXT_KEYS = ("partition", "gres", "constraint", "account")
_KEYS = (*_TEXT_KEYS, "time", "setup", "options", "gpu")
_TIME = re.compile(r"(\d+-)?\d+(:\d+){0,2}|(?i:infinite|unlimited)")
#: With any of these, a job could not be followed, or would not be one run on one node.
_RESERVED = (
    "array", "chdir", "clusters", "error", "job-name", "nodes", "output", "parsable", "quiet", "test-only",
    "wait", "wrap",
)  # fmt: skip


def read_cluster(table: Table, root: Path) -> Cluster:
    table.allow((*_KEYS, "folder", "nodes"))
    common = _node_type(table, NodeType("default"))
    nodes, listed = [], table.table("nodes")
    for name in listed.values:
        if not re.fullmatch(r"\w[\w.-]{0,49}", name, re.ASCII):  # it names a folder
            raise listed.error("", f"{name!r:.60}: a node type's name is 1 to 50 letters, digits, _, . or -")
        listed.table(name).allow(_KEYS)
        nodes.append(_node_type(listed.table(name), NodeType(name, common.options, common.setup, common.gpu)))
    folder = os.path.expandvars(table.get("folder", str, ""))
    if unset := re.search(r"\$\{?\w+\}?", folder):
        raise table.error("folder", f"{unset[0]} is not set")
    if not nodes and table.values:
        nodes = [common]
    return Cluster(tuple(nodes), local_path(folder, root) if folder else None)


def _node_type(table: Table, base: NodeType) -> NodeType:
    options = base.options | _options(table.table("options"))
    options |= {key: _line(table, key) for key in _TEXT_KEYS if key in table.values}
    if "time" in table.values:
        options["time"] = _time(table)
    return NodeType(
        base.name,
        {name: value for name, value in options.items() if value},
        base.setup + table.strings("setup"),
        table.get("gpu", bool, base.gpu),
    )


def _options(table: Table) -> dict[str, str | bool]:
    options: dict[str, str | bool] = {}
    for key, value in table.values.items():
        name = key.removeprefix("--").replace("_", "-")
        if not re.fullmatch(r"[a-z][a-z0-9-]+", name):
            raise table.error("", f"{key!r:.60} is not the long name of an sbatch option")
        if name in _RESERVED:
            raise table.error(key, "cannot be set, since gpumatrix must follow each job on its one node")
        options[name] = (
            value if type(value) is bool else str(value) if type(value) is int else _line(table, key)
        )
    return options


def _line(table: Table, key: str) -> str:
    text = table.get(key, str, "")
    if not text.isprintable():
        raise table.error(key, "must be one line of printable characters")
    return text


def _time(table: Table) -> str:
    value = table.values["time"]
    if type(value) not in (str, int, datetime.time) or not _TIME.fullmatch(str(value)):
        raise table.error(
            "time", f'must be minutes, or a limit such as "1:30:00" or "2-0", not {value!r:.60}'
        )
    return str(value)
