"""What `explain` says about one fault."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Confidence = Literal["certain", "likely", "possible"]


@dataclass(frozen=True)
class Finding:
    kind: str
    confidence: Confidence
    cause: str
    fix: str
    confirm: str  # one command that tells whether the library or the application is at fault
    evidence: tuple[str, ...] = ()  # what the finding rests on
    missing: tuple[str, ...] = ()  # the facts that would settle it, each with its flag
    package: str | None = None  # the one at fault; None where it is the card or the machine, or is not known
    quote: str = ""  # the words of the log that show the fault
