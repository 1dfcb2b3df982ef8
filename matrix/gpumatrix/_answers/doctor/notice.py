"""What the doctor looks at, and what it finds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pytest_gpumatrix._core.hardware import Card, Machine

from ..._compat import ADVISED_LIBRARIES, COMPANIONS, Environment, Needs, command_line, needs_of, pip_line
from ..advise import Advice, advise

#: problem: GPU work fails. warning: some kinds of work fail, or it cannot be told. note: good to know.
Severity = Literal["problem", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("problem", "warning", "note")


@dataclass(frozen=True)
class Notice:
    kind: str
    severity: Severity
    cause: str
    fix: str  # a command; empty for a note that calls for nothing
    remark: str = ""  # what to know beside the command


@dataclass(frozen=True)
class Setup:
    machine: Machine
    environment: Environment

    @property
    def cards(self) -> list[Card]:
        """One of each model."""
        return [self.machine.gpus[position] for position in self.machine.models]

    @cached_property
    def needs(self) -> Needs:
        return needs_of(self.machine, self.environment)

    @cached_property
    def advice(self) -> Advice:
        return advise(self.needs)

    def pip(self, verb: str, *words: str) -> str:
        return pip_line(verb, words, self.machine.os, self.environment)

    def fixed_by_advice(self, kind: str, cause: str, package: str, severity: Severity = "problem") -> Notice:
        """All faults of the packages share one line, so that no fix undoes another or drops a card."""
        if package not in ("torch", *ADVISED_LIBRARIES, *COMPANIONS):
            return self._fixed_by_upgrade(kind, cause, package, severity)
        advice = self.advice
        if advice.install and package in advice.packages:
            return Notice(kind, severity, cause, advice.install)
        python = str(self.environment.interpreter.executable)
        ask = command_line(["gpumatrix", "advise", "--python", python], self.machine.os)
        why = advice.problem or f"no known release of {package} fixes it here"
        return Notice(kind, severity, cause, ask, f"{why[0].upper()}{why[1:]}.")

    def _fixed_by_upgrade(self, kind: str, cause: str, package: str, severity: Severity) -> Notice:
        """For a library that advice does not cover. Unless torch is held, pip may replace it."""
        torch = self.environment.versions.get("torch")
        fix = self.pip("install", "--upgrade", package, *([f"torch=={torch}"] if torch else []))
        return Notice(kind, severity, cause, fix, f"If no release of {package} fixes it, uninstall it.")
