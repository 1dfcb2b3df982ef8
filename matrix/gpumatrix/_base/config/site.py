"""Reads what a config says of its table: `name`, `cards` and `[site]`."""

from __future__ import annotations

import glob
from contextlib import suppress
from dataclasses import replace

from pytest_gpumatrix._core import ARCHITECTURES, unknown
from pytest_gpumatrix._core.facts import OSES, GpuModel, resolve_gpu
from pytest_gpumatrix._core.project_config import Project, read_project
from pytest_gpumatrix._core.records import BUILT_IN_SUITE

from ..errors import UserError
from .model import Site
from .toml import Table


def read_owner(config: Table) -> Project:
    try:
        return read_project(config.values, config.file.parent)
    except ValueError as error:
        raise UserError(f"{config.file}: {error}") from None


def read_site(config: Table) -> Site:
    table = config.table("site")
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
    name = read_owner(config).name
    cards = read_cards(config) if config.values.keys() & {"tests", "cards"} else ()
    stacks = config.table("stacks")
    configured = tuple(
        glob.escape(key) + "-*" * ("vary" in stacks.table(key).values) for key in stacks.values
    )
    site = Site(table.get("title", str, ""), table.strings("stacks"), targets, oses, cards)
    if config.values.get("tests"):
        return replace(site, project=name, configured=configured)
    return replace(site, likely_projects=(name, BUILT_IN_SUITE), configured=configured)


def read_cards(config: Table) -> tuple[GpuModel, ...]:
    """By default the simulated ones. A profile that is no card, such as `no-prefetch`, promises none."""
    cards = []
    for name in config.strings("cards"):
        try:
            cards.append(resolve_gpu(name))
        except ValueError as error:
            raise config.error("cards", str(error)) from None
    for name in config.strings("simulate") if not cards else ():
        with suppress(ValueError):
            cards.append(resolve_gpu(name))
    return tuple(dict.fromkeys(cards))
