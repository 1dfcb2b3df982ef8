"""Reads `[[rules]]` and `group_by` as the plugin does, with the file's name in each error."""

from __future__ import annotations

from pytest_gpumatrix._core.project_config import read_group_by, read_rules
from pytest_gpumatrix._core.records import GroupBy, Rule

from .toml import Table


def read_rows(table: Table) -> tuple[tuple[Rule, ...], GroupBy]:
    try:
        return read_rules(table.values), read_group_by(table.values)
    except ValueError as error:
        raise table.error("", str(error)) from None
