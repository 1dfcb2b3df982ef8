"""Makes a record's lines safe to post and of bounded size. Every field is scrubbed, also a new one."""

from __future__ import annotations

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, NamedTuple

from .scrub import Scrubber

_LONGEST_NAME = 1000  # characters


class Room(NamedTuple):
    """The characters that a line's texts may have."""

    reason: int
    error: int
    detail: int
    notes: int  # how many


FULL = Room(reason=500, error=2000, detail=8000, notes=50)


class Cleaner:
    def __init__(self, root: Path | None = None) -> None:
        self._scrubber = scrubber = Scrubber(root)
        self._label = lru_cache(maxsize=1024)(scrubber.label)
        self._prose = lru_cache(maxsize=64)(scrubber.text)  # one fault tends to fail many tests alike
        self.room = FULL
        self._by_field: dict[str, Callable[[str], str]] = {
            "check": self.check_id,
            "id": self.check_id,
            "name": self._label,  # of a stack, a suite or a card, as its owner chose it
            "card": self._label,
            "box": self._label,
            "collected": self._label,
            "reason": self._line,
            "message": self._line,
            "notes": self._line,
            "error": lambda text: self._text(text, self.room.error),
            "detail": self._detail,
            "note": self._detail,
            "problem": self._detail,
            "known_issue": lambda text: _one_line(scrubber.link(text), max(self.room.reason, FULL.reason)),
            "feature": lru_cache(maxsize=1024)(lambda text: _bounded(scrubber.feature(text))),
            # Of a requirement such as `peft @ https://...` a condition uses only the name.
            "packages": lambda text: scrubber.label(text.partition("@")[0].strip()),
        }

    def check_id(self, check: str) -> str:
        return _bounded(self._scrubber.check_id(check))

    def clean(self, value: Any, field: str = "") -> Any:
        """Takes JSON's types, and the name of the field that holds them."""
        if isinstance(value, str):
            return self._by_field.get(field, self._prose if " " in value else self._label)(value)
        if isinstance(value, list):
            kept = value[: self.room.notes] if field == "notes" else value
            return [self.clean(entry, field) for entry in kept]
        if isinstance(value, dict):
            values_are = "feature" if field == "uncollected" else None
            return {self._key(key, field): self.clean(v, values_are or key) for key, v in value.items()}
        return value

    def _key(self, key: str, field: str) -> str:
        """Other keys are the names of fields and packages, or paths from the suite's root."""
        return self._timing_name(key) if field == "timings" else self.check_id(key)

    def _timing_name(self, name: str) -> str:
        """What is taken out may be all that tells two timings apart."""
        clean = self._scrubber.text(name)
        return _bounded(clean if clean == name else f"{clean} ({_digest(name)[:4]})")

    def _line(self, text: str) -> str:
        return _one_line(self._text(text, FULL.detail), self.room.reason)

    def _detail(self, text: str) -> str:
        return self._text(text, self.room.detail)

    def _text(self, text: str, limit: int) -> str:
        # Scrubbing comes before the last cut, which could split a path or an address and leave half of it.
        return _ends(self._prose(_ends(text, 4 * limit + 1000)), limit) if limit else ""


def _one_line(text: str, limit: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def _ends(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 4]}\n[...]\n{text[-limit * 3 // 4 :]}"


def _bounded(name: str) -> str:
    """pytest puts a text parameter into the id whole, however long it is."""
    return name if len(name) <= _LONGEST_NAME else f"{name[:200]}...{_digest(name)}{name[-1]}"


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:12]
