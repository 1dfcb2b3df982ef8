"""Reads `[[rules]]` and `group_by`, which fit a project's tests into the table without editing them."""

from __future__ import annotations

from typing import Any, cast, get_args

from pytest_gpumatrix._core import unknown
from pytest_gpumatrix._core.facts import HARDWARE_ARGUMENTS, Condition
from pytest_gpumatrix._core.records import GroupBy, Rule

from .toml import Table


def read_group_by(table: Table) -> GroupBy:
    choice = table.get("group_by", str, "test")
    if choice not in get_args(GroupBy):
        raise table.error("group_by", unknown("value", choice, get_args(GroupBy)))
    return cast(GroupBy, choice)


def read_rules(table: Table) -> tuple[Rule, ...]:
    entries = table.values.get("rules", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise table.error("rules", "must be tables, each under a [[rules]] line")
    return tuple(_rule(Table(entry, table.file, f"rule {number}")) for number, entry in enumerate(entries, 1))


def _rule(table: Table) -> Rule:
    table.allow(("match", "marks", "hardware", "feature"))
    match, marks, feature = (table.get(key, str, "").strip() for key in ("match", "marks", "feature"))
    if not match and not marks:
        raise table.error("", "chooses no tests: give it `match`, `marks` or both")
    if not feature and "hardware" not in table.values:
        raise table.error("", "says nothing of its tests: give it `hardware`, `feature` or both")
    return Rule(match, marks, _hardware(table), feature or None)


def _hardware(rule: Table) -> dict[str, Any] | None:
    if "hardware" not in rule.values:
        return None
    if rule.values["hardware"] is True:
        return {}
    table = rule.table("hardware")
    table.allow((*HARDWARE_ARGUMENTS, "kernels", "silicon"))
    table.strings("kernels")
    table.get("silicon", str, "")
    try:
        Condition.parse({key: value for key, value in table.values.items() if key in HARDWARE_ARGUMENTS})
    except ValueError as error:
        raise table.error("", str(error)) from None
    return table.values
