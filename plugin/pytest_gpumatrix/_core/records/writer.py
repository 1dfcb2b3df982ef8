"""Writes a run record line by line, so that whatever ends the run leaves what had finished."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import uuid
from collections.abc import Iterable, Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ..._version import __version__
from ..capability import Capability
from ..facts import words
from ..hardware import Machine, Profile
from .model import FORMAT, Check, Compile, End, Kernels, Result, Run, Setback, Stack, Suite
from .scrub import Scrubber

_REASON_LIMIT, _DETAIL_LIMIT = 500, 8000  # characters
_CHECKS_A_LINE = 500


def new_run(
    machine: Machine,
    stack: Stack,
    suite: Suite,
    profile: Profile | None = None,
    kernels: Mapping[str, Kernels] | None = None,
    note: str = "",
) -> Run:
    started = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return Run(
        uuid.uuid4().hex, started, __version__, machine, stack, suite, profile, dict(kernels or {}), note
    )


class RecordWriter:
    """Every text is scrubbed on its way in. Any method may raise OSError."""

    def __init__(self, folder: Path, run: Run) -> None:
        self._scrubber = Scrubber()
        driver = dataclasses.replace(run.machine.driver, problem=self._text(run.machine.driver.problem))
        run = dataclasses.replace(
            run, note=self._text(run.note), machine=dataclasses.replace(run.machine, driver=driver)
        )
        profile = run.profile.name if run.profile else ""
        parts = [re.sub(r"\D", "", run.started)[:14], run.stack.name[:60], profile]
        name = re.sub(r"[^A-Za-z0-9.]+", "-", "-".join(filter(None, parts)))
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{name}-{run.id[:8]}.jsonl"
        self._file = self.path.open("xb", buffering=0)
        self._write("run", {"format": FORMAT, **plain(run)})

    def add_checks(self, checks: Iterable[Check]) -> None:
        entries = [plain(self._clean_check(check)) for check in checks]
        for start in range(0, len(entries), _CHECKS_A_LINE):
            self._write("checks", {"checks": entries[start : start + _CHECKS_A_LINE]})

    def add_result(self, result: Result) -> None:
        clean = dataclasses.replace(
            result,
            check=self._scrubber.check_id(result.check),
            reason=self._line(result.reason),
            detail=self._text(result.detail),
            seconds=round(result.seconds, 3),
            known_issue=result.known_issue and self._scrubber.link(result.known_issue),
            notes=tuple(map(self._line, result.notes)),
        )
        self._write("result", plain(clean))

    def add_setback(self, setback: Setback) -> None:
        clean = Setback(setback.blame, self._line(setback.reason), self._text(setback.detail))
        self._write("setback", plain(clean))

    def add_compile(self, attempt: Compile) -> None:
        self._write("compile", plain(dataclasses.replace(attempt, message=self._line(attempt.message))))

    def end(self, exit_status: int) -> None:
        with self._file:
            self._write("end", plain(End(exit_status)))
            os.fsync(self._file.fileno())

    def close(self) -> None:
        """Leaves the record as one that was cut off."""
        self._file.close()

    def _clean_check(self, check: Check) -> Check:
        """Of a requirement such as `peft @ https://...` a condition uses only the name."""
        needs = tuple(
            {
                **need,
                "packages": [text.partition("@")[0].strip() for text in words("packages", need["packages"])],
            }
            if "@" in str(need.get("packages"))
            else need
            for need in check.needs
        )
        return dataclasses.replace(check, id=self._scrubber.check_id(check.id), needs=needs)

    def _line(self, text: str) -> str:
        line = " ".join(self._text(text).split())
        return line if len(line) <= _REASON_LIMIT else line[: _REASON_LIMIT - 3] + "..."

    def _text(self, text: str) -> str:
        # Scrubbing comes before the last cut, which could split a secret and leave half of it.
        return _ends(self._scrubber.text(_ends(text, 10 * _DETAIL_LIMIT)), _DETAIL_LIMIT)

    def _write(self, kind: str, fields: dict[str, Any]) -> None:
        line = json.dumps({"type": kind, **fields}, separators=(",", ":")).encode() + b"\n"
        try:
            while line:
                line = line[self._file.write(line) :]
        except OSError:
            self._file.close()  # nothing may follow half a line
            raise


def plain(value: Any) -> Any:
    """JSON's types for a record's. A field that has its default value is left out."""
    if isinstance(value, Capability):
        return str(value)
    if dataclasses.is_dataclass(value):
        given = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {field.name: plain(v) for field, v in given if v != field.default and v != {}}
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    return [plain(entry) for entry in value] if isinstance(value, (list, tuple)) else value


def _ends(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 4]}\n[...]\n{text[-limit * 3 // 4 :]}"
