"""The reports in cases.jsonl, and how a run under `gpumatrix try` is scored against one."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")

AGREES = "agrees"
FALSE_PASS = "false pass"
FALSE_FAILURE = "false failure"
OTHER_ERROR = "another error"
ABSTAINS = "abstention"
SCORES = (AGREES, FALSE_PASS, FALSE_FAILURE, OTHER_ERROR, ABSTAINS)


@dataclass(frozen=True)
class Case:
    name: str
    url: str
    card: str  # as `--gpu` takes it
    mechanism: str
    operation: str
    outcome: str  # `works` or `fails`
    versions: dict[str, str] = field(default_factory=dict)
    error: str | None = None  # as the report words it
    match: str | None = None  # the pattern that the same error has in today's words and in our program's
    #: A module of `programs` and its arguments. Without one, what nvcc built is the program.
    program: list[str] = field(default_factory=list)
    #: A source in `programs` and nvcc's flags. It is built before the run, as a prebuilt binary would be.
    nvcc: list[str] = field(default_factory=list)
    fills_memory: bool = False
    apart: str | None = None  # why the case is run and listed, but not scored

    @property
    def uses_torch(self) -> bool:
        source = PROGRAMS / f"{self.program[0]}.py" if self.program else None
        return bool(
            source and re.search(r"^(import|from) torch", source.read_text(encoding="utf-8"), re.MULTILINE)
        )

    def score(self, emulated_status: str | None, output: str) -> str:
        if emulated_status in (None, "untested"):
            return ABSTAINS
        if emulated_status in ("works", "clear"):
            return AGREES if self.outcome == "works" else FALSE_PASS
        if self.outcome == "works":
            return FALSE_FAILURE
        same_error = emulated_status != "hangs" and re.search(self.match or "", output)
        return AGREES if same_error else OTHER_ERROR


def load_cases() -> list[Case]:
    """In the file's order, which has the slowest first."""
    lines = Path(__file__).with_name("cases.jsonl").read_text(encoding="utf-8").splitlines()
    return [Case(**json.loads(line)) for line in lines]
