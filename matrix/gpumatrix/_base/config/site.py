"""Reads the `[site]` table."""

from __future__ import annotations

from pytest_gpumatrix._core import ARCHITECTURES, unknown
from pytest_gpumatrix._core.facts import OSES, resolve_gpu

from .model import Site
from .toml import Table


def read_site(table: Table) -> Site:
    table.allow(("title", "stacks", "targets", "os"))
    oses = tuple(name.lower() for name in table.strings("os"))
    for name in oses:
        if name not in OSES:
            raise table.error("os", unknown("OS", name, OSES))
    targets = table.strings("targets")
    for target in targets:
        if target.strip().lower() not in ("cpu", "tested", *ARCHITECTURES):
            try:
                resolve_gpu(target)
            except ValueError as error:
                raise table.error("targets", str(error)) from None
    return Site(table.get("title", str, ""), table.strings("stacks"), targets, oses)
