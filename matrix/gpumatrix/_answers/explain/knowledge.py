"""The kinds of fault and their wordings, loaded from data/. docs/reference/explain.md has the fields."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

_DATA = Path(__file__).parent / "data"


@dataclass(frozen=True, eq=False)
class Reading:
    """What some words mean, where its clues and its condition hold."""

    kind: str
    cause: str
    fix: str
    confirm: str
    confidence: str  # where the condition is met
    if_no_version: str = ""  # where the hardware fits and a version is unknown; by default `if_unknown`
    if_unknown: str = "possible"
    if_not: str = "none"
    when: Mapping[str, Any] = field(default_factory=dict)
    known_issue: str = ""  # its condition replaces `when`
    needs: Sequence[str] = ()
    unless: Sequence[str] = ()
    role: str = "error"  # or `warning`, or `symptom` for an error that another fault may have caused
    judge: str = ""
    ask: str = ""


@dataclass(frozen=True, eq=False)
class Wording:
    says: Sequence[str]
    source: str
    readings: Sequence[Reading]  # the first that gives a finding counts


@cache
def kinds() -> dict[str, Any]:
    return {path.stem: _load(path) for path in sorted((_DATA / "kinds").glob("*.json"))}


@cache
def clues() -> dict[str, list[str]]:
    """Words in lower case that tell, anywhere in a log, what the program was doing."""
    loaded: dict[str, list[str]] = _load(_DATA / "clues.json")
    return loaded


@cache
def wordings() -> tuple[Wording, ...]:
    return tuple(_wording(kind, entry) for kind, data in kinds().items() for entry in data["wordings"])


def defaults_of(kind: str) -> dict[str, Any]:
    return {"kind": kind, **{key: kinds()[kind][key] for key in ("cause", "fix", "confirm")}}


def _wording(kind: str, entry: dict[str, Any]) -> Wording:
    fields = {key: value for key, value in entry.items() if key not in ("says", "source", "else")}
    first = Reading(**{**defaults_of(fields.get("kind", kind)), **fields})
    others = [
        replace(first, **{**(defaults_of(changes["kind"]) if "kind" in changes else {}), **changes})
        for changes in entry.get("else", ())
    ]
    return Wording(entry["says"], entry["source"], (first, *others))


def _load(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))
