"""Records that a release wrote open, whole, in every later one. The samples are real and never change."""

import json
from pathlib import Path

import pytest

from pytest_gpumatrix._core.records import reader
from pytest_gpumatrix._core.records.reader import read_record
from pytest_gpumatrix._core.records.writer import plain


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("format-*/*.jsonl")), ids=lambda p: p.stem)
def test_nothing_of_a_released_record_is_lost(path, monkeypatch):
    monkeypatch.setattr(
        reader, "upgrade", lambda record: None
    )  # tests/matrix/table/test_old_records.py has that
    written = {}
    for fields in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        kind = fields.pop("type")
        fields.pop("format", None)
        written.setdefault(kind, []).extend(fields["checks"] if kind == "checks" else [fields])

    record = read_record(path)

    parts = {"checks": record.checks, "result": record.results, "compile": record.compiles}
    read = {"run": [record.run], **parts, "setback": [record.setback], "end": [record.end]}
    assert {kind: plain(entries) for kind, entries in read.items() if any(entries)} == written
