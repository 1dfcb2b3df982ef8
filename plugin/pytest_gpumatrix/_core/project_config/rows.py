"""Reads `[[rules]]` and `group_by`, which fit a project's tests into the table without editing them."""

from __future__ import annotations

from typing import Any, cast, get_args

from ..facts import HARDWARE_ARGUMENTS, Condition, words
from ..records import GroupBy, Rule
from ..spelling import unknown

_RULE_KEYS = ("match", "marks", "hardware", "feature")
_HARDWARE_KEYS = (*HARDWARE_ARGUMENTS, "kernels", "silicon")


def read_group_by(settings: dict[str, Any]) -> GroupBy:
    choice = settings.get("group_by", "test")
    if choice not in get_args(GroupBy):
        raise ValueError(f"group_by: {unknown('value', str(choice), get_args(GroupBy))}")
    return cast(GroupBy, choice)


def read_rules(settings: dict[str, Any]) -> tuple[Rule, ...]:
    entries = settings.get("rules", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ValueError("rules: must be tables, each under a [[rules]] line")
    return tuple(_rule(entry, f"rule {number}") for number, entry in enumerate(entries, 1))


def _rule(entry: dict[str, Any], place: str) -> Rule:
    _allow(entry, _RULE_KEYS, place)
    match, marks, feature = (_text(entry, key, place) for key in ("match", "marks", "feature"))
    if not match and not marks:
        raise ValueError(f"{place}: chooses no tests: give it `match`, `marks` or both")
    if not feature and "hardware" not in entry:
        raise ValueError(f"{place}: says nothing of its tests: give it `hardware`, `feature` or both")
    hardware = _hardware(entry["hardware"], f"{place}.hardware") if "hardware" in entry else None
    return Rule(match, marks, hardware, feature or None)


def _hardware(given: object, place: str) -> dict[str, Any]:
    if given is True:
        return {}
    if not isinstance(given, dict):
        raise ValueError(f"{place}: must be a table, not {given!r:.60}")
    _allow(given, _HARDWARE_KEYS, place)
    _text(given, "silicon", place)
    try:
        words("kernels", given.get("kernels", []))
        Condition.parse({key: value for key, value in given.items() if key in HARDWARE_ARGUMENTS})
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    return given


def _allow(table: dict[str, Any], keys: tuple[str, ...], place: str) -> None:
    for key in table:
        if key not in keys:
            raise ValueError(f"{place}: {unknown('key', key, keys)}")


def _text(table: dict[str, Any], key: str, place: str) -> str:
    value = table.get(key, "")
    if not isinstance(value, str):
        raise ValueError(f"{place}.{key}: must be a string in quotes, not {value!r:.60}")
    return value.strip()
