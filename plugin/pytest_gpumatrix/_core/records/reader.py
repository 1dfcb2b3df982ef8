"""Reads a run record. One that was cut off gives what it holds; a corrupt one is refused."""

from __future__ import annotations

import codecs
import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..capability import Capability
from .decoding import decode
from .model import FORMAT, SIMULATED_FORMAT, Check, Compile, End, Record, Result, Run, Setback
from .upgrade import upgrade

SIZE_LIMIT = 64 * 2**20
CARD_LIMIT = 256
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|\+00:00)", re.ASCII)


class RecordError(ValueError):
    """The message names the file and the cause."""


def read_record(path: Path) -> Record | None:
    """None for a record that was cut off inside its first line, and so holds nothing."""
    # A machine that loses power may leave zeros where the last lines were to be.
    lines = _read_text(path).rstrip("\0 \t\r\n").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    record = None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError) as error:
            if number == len(lines) and _was_cut_off(error, record):
                break
            problem = f"line {number} is corrupt" if record else "is not a run record"
            raise RecordError(f"{path}: {problem}: it is not JSON") from None
        try:
            if record is None:
                record = Record(_first_line(fields))
            else:
                _add_line(record, fields, line)
        except ValueError as error:
            raise RecordError(f"{path}: line {number}: {error}") from None
    if record:
        named = {result.card for result in record.results} - {None, *range(len(record.run.machine.gpus))}
        if named:
            raise RecordError(f"{path}: a result names card {named.pop()}, which the machine lacks")
        record.apply_corrections()
        upgrade(record)
    return record


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(2**20)  # asking for the whole limit at once is slow for a small file
            if len(data) == 2**20:
                data += file.read(SIZE_LIMIT + 1 - len(data))
    except OSError as error:
        raise RecordError(f"{path}: cannot be read: {error.strerror}") from None
    if len(data) > SIZE_LIMIT:
        raise RecordError(f"{path}: is larger than a record may be ({SIZE_LIMIT // 2**20} MiB)")
    try:
        # Unlike `bytes.decode`, this lets the file end in the middle of a character.
        return codecs.getincrementaldecoder(json.detect_encoding(data))().decode(data)
    except UnicodeError:
        raise RecordError(f"{path}: is corrupt or no run record: it is not UTF-8 or UTF-16 text") from None


def _was_cut_off(error: Exception, record: Record | None) -> bool:
    """Whether the last line is good JSON as far as it goes, and starts like the line that is due."""
    if not isinstance(error, json.JSONDecodeError) or (record and record.end):
        return False
    start = '{"type":"' if record else '{"type":"run",'
    at_the_end = error.msg.startswith("Unterminated") or not set(error.doc[error.pos :]) & set(",:{}[]")
    return at_the_end and start.startswith(error.doc.replace(" ", "")[: len(start)])


def _first_line(fields: Any) -> Run:
    if not isinstance(fields, dict) or fields.get("type") != "run" or type(fields.get("format")) is not int:
        raise ValueError('not a run record, which starts with {"type":"run","format":1,...}')
    if fields["format"] not in (FORMAT, SIMULATED_FORMAT):
        way_out = ". Upgrade gpumatrix" if fields["format"] > SIMULATED_FORMAT else ""
        raise ValueError(f"record format {fields['format']}; this gpumatrix reads formats 1 and 2{way_out}")
    run = decode(Run, fields)
    if run.is_simulated != (fields["format"] == SIMULATED_FORMAT):
        raise ValueError("a record has format 2 if its card was simulated, and only then")
    if not _TIME.fullmatch(run.started):
        raise ValueError(f"started: expected UTC such as 2026-01-31T12:00:00Z, found {run.started!r:.40}")
    if len(run.machine.gpus) > CARD_LIMIT:
        raise ValueError(f"a record may list at most {CARD_LIMIT} cards")
    return run


@lru_cache(maxsize=16)
def _checks_in(line: str) -> tuple[Check, ...]:
    """Most records of a folder list the same checks, and then share them."""
    return decode(tuple[Check, ...], json.loads(line).get("checks"))


def _add_line(record: Record, fields: Any, line: str) -> None:
    if not isinstance(fields, dict) or "type" not in fields:
        raise ValueError("not a line of a run record")
    kind = fields["type"]
    if kind == "result":
        record.results.append(decode(Result, fields))
    elif kind == "checks":
        record.checks.extend(_checks_in(line))
    elif kind == "compile":
        record.compiles.append(decode(Compile, fields))
        Capability.parse(record.compiles[-1].cc)
    elif kind == "setback":
        record.setback = decode(Setback, fields)
    elif kind == "end":
        record.end = decode(End, fields)
    elif kind == "run":
        raise ValueError("a second run starts here; keep one run to a file")
    elif "outcome" in fields:  # other kinds of line are a later release's, and this one would be lost
        raise ValueError(f"has an outcome, and its type is {kind!r:.40} instead of 'result'")
