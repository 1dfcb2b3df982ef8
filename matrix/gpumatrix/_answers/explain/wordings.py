"""The kinds of fault and their wordings, loaded from data/. docs/reference/explain.md has the fields."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from .error_codes import spellings_of

_DATA = Path(__file__).parent / "data"
#: As a meaning's `package`: the library that the error came from.
BY_THE_LOG = "?"
#: The library whose source holds the phrase, for words that no other one says.
BY_THE_WORDS = "author"
_TEXTS = ("cause", "fix", "confirm")


@dataclass(frozen=True, eq=False)
class Meaning:
    """What some words mean, where its clues and its condition hold."""

    kind: str
    cause: str
    fix: str
    confirm: str
    package: str  # the one at fault; empty where it is the card or the machine
    confidence: str  # in the kind, where the condition is met: `proven`, `likely` or `possible`
    if_no_version: str = ""  # where the hardware fits and a version is unknown; by default `if_unknown`
    if_unknown: str = "possible"
    if_not: str = "none"
    when: Mapping[str, Any] = field(default_factory=dict)
    known_issue: str = ""  # its condition replaces `when`
    floor: str = ""  # a feature whose floor, in the package's library entry, gives condition, cause and fix
    needs: Sequence[str] = ()
    unless: Sequence[str] = ()
    role: str = "error"  # or `warning`, or `symptom` for an error that another fault may have caused
    usually: str = ""  # the package, where that goes by the log and the log does not tell
    rule: str = ""
    ask: str = ""
    about: Sequence[str] = ("",)  # for a refusal: it holds one of these words
    subject: str = "this operation"  # for a refusal: what the card is refused

    def fits(self, clues: Set[str]) -> bool:
        return all(clue in clues for clue in self.needs) and clues.isdisjoint(self.unless)


@dataclass(frozen=True, eq=False)
class Wording:
    says: Mapping[str, str]  # each phrase, and the source that holds its fixed words
    meanings: Sequence[Meaning]  # the first that gives a finding counts
    codes: Sequence[str] = ()  # NVIDIA's error codes, whose names and messages are among the phrases


@cache
def kinds() -> dict[str, Any]:
    return {path.stem: load(f"kinds/{path.name}") for path in sorted((_DATA / "kinds").glob("*.json"))}


@cache
def clues() -> dict[str, list[str]]:
    """Words in lower case that tell, anywhere in a log, what the program was doing."""
    loaded: dict[str, list[str]] = load("clues.json")
    return loaded


@cache
def wordings() -> tuple[Wording, ...]:
    return tuple(_wording(kind, entry) for kind, data in kinds().items() for entry in data["wordings"])


@cache
def refusal_meanings() -> dict[str, list[Meaning]]:
    """What each shape of a refusal means, by what it is about. The first that fits counts."""
    return {
        of: [Meaning(**{**defaults_of(each["kind"]), "confidence": "likely", **each}) for each in meanings]
        for of, meanings in load("refusals.json").items()
    }


def defaults_of(kind: str) -> dict[str, Any]:
    data = kinds()[kind]
    return {"kind": kind, "package": data.get("package", ""), **{key: data[key] for key in _TEXTS}}


def _wording(kind: str, entry: dict[str, Any]) -> Wording:
    fields = {key: value for key, value in entry.items() if key not in ("says", "codes", "else")}
    first = Meaning(**{**defaults_of(fields.get("kind", kind)), **fields})
    others = [
        replace(first, **{**(defaults_of(changes["kind"]) if "kind" in changes else {}), **changes})
        for changes in entry.get("else", ())
    ]
    says, codes = dict(entry.get("says", {})), entry.get("codes", ())
    for code in codes:
        says |= spellings_of(code)
    return Wording(says, (first, *others), codes)


def load(name: str) -> Any:
    return json.loads((_DATA / name).read_text(encoding="utf-8"))
