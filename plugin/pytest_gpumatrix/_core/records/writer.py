"""Writes a run record line by line, so that whatever ends the run leaves what had finished."""

from __future__ import annotations

import dataclasses
import errno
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
from ..hardware import Machine, Profile
from .cleaning import FULL, Cleaner, Room
from .dates import time_text
from .model import FORMAT, SIMULATED_FORMAT, Check, Compile, End, Kernels, Result, Run, Setback, Stack, Suite
from .reader import SIZE_LIMIT

#: A record must stay within what its reader takes, so its texts get shorter as it grows past these sizes.
_ROOMS = (
    (SIZE_LIMIT // 2, Room(reason=60, error=60, detail=0, notes=0)),
    (SIZE_LIMIT // 4, Room(reason=200, error=200, detail=0, notes=3)),
    (SIZE_LIMIT // 8, Room(reason=500, error=500, detail=1000, notes=10)),
    (0, FULL),
)
_CHECKS_A_LINE = 500


def new_run(
    machine: Machine,
    stack: Stack,
    suite: Suite,
    profile: Profile | None = None,
    kernels: Mapping[str, Kernels] | None = None,
    note: str = "",
) -> Run:
    started = time_text(datetime.now(timezone.utc))
    return Run(
        uuid.uuid4().hex, started, __version__, machine, stack, suite, profile, dict(kernels or {}), note
    )


class RecordWriter:
    """Every text is scrubbed on its way in. `root` is the suite's. Any method may raise OSError."""

    def __init__(self, folder: Path, run: Run, root: Path | None = None) -> None:
        self._cleaner = Cleaner(root)
        self._size = 0
        profile = f"{'simulated ' * run.is_simulated}{run.profile.name}" if run.profile else ""
        parts = [re.sub(r"\D", "", run.started)[:14], self._cleaner.clean(run.stack.name)[:60], profile]
        name = re.sub(r"[^A-Za-z0-9.]+", "-", "-".join(filter(None, parts)))
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{name}-{run.id[:8]}.jsonl"
        self._file = self.path.open("xb", buffering=0)
        self._write("run", {"format": SIMULATED_FORMAT if run.is_simulated else FORMAT, **plain(run)})

    @classmethod
    def reopen(cls, path: Path) -> RecordWriter:
        """To add to the record of a process that has ended, perhaps in the middle of a line."""
        writer = cls.__new__(cls)
        writer.path, writer._cleaner, writer._size = path, Cleaner(), path.read_bytes().rfind(b"\n") + 1
        os.truncate(path, writer._size)
        writer._file = path.open("ab", buffering=0)
        return writer

    def add_checks(self, checks: Iterable[Check]) -> None:
        entries = [plain(check) for check in checks]
        for start in range(0, len(entries), _CHECKS_A_LINE):
            self._write("checks", {"checks": entries[start : start + _CHECKS_A_LINE]})

    def add_result(self, result: Result) -> None:
        self._write("result", plain(dataclasses.replace(result, seconds=round(result.seconds, 3))))

    def add_setback(self, setback: Setback) -> None:
        self._write("setback", plain(setback))

    def add_compile(self, attempt: Compile) -> None:
        self._write("compile", plain(attempt))

    def end(self, exit_status: int) -> None:
        with self._file:
            self._write("end", plain(End(exit_status)))
            os.fsync(self._file.fileno())

    def close(self) -> None:
        """Leaves the record as one that was cut off."""
        self._file.close()

    def _write(self, kind: str, fields: dict[str, Any]) -> None:
        self._cleaner.room = next(room for size, room in _ROOMS if self._size >= size)
        line = (
            json.dumps({"type": kind, **self._cleaner.clean(fields)}, separators=(",", ":")).encode() + b"\n"
        )
        self._size += len(line)
        try:
            if self._size > SIZE_LIMIT:
                raise OSError(errno.EFBIG, f"a record may have {SIZE_LIMIT // 2**20} MiB; split the run")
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
