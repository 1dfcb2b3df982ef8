import dataclasses
import typing

import pytest

from pytest_gpumatrix._core.hardware import Driver, Machine
from pytest_gpumatrix._core.records import (
    Check,
    Compile,
    Package,
    RecordWriter,
    Result,
    Setback,
    Stack,
    Suite,
    Timing,
    new_run,
    read_record,
    writer,
)

RUN = new_run(Machine("linux", "x86_64", Driver("absent")), Stack("here", "3.12", {}), Suite("tests", "1"))


def filled(line, text):
    """With that text in each field that takes free text, so that a new field is covered too."""
    values = {str: text, typing.Optional[str]: text, tuple[str, ...]: (text,)}
    fields = [field for field in dataclasses.fields(line) if field.type in values]
    return dataclasses.replace(line, **{field.name: values[field.type] for field in fields})


def test_every_field_is_scrubbed(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/nfs/people/alice")
    monkeypatch.setenv("USERPROFILE", "/nfs/people/alice")
    monkeypatch.setenv("OPENAI_KEY", "zq81JJkd02mxPw77")
    text = "x[/nfs/people/alice/data zq81JJkd02mxPw77]"
    run = dataclasses.replace(
        filled(RUN, text),
        id=RUN.id,
        started=RUN.started,
        machine=dataclasses.replace(filled(RUN.machine, text), driver=filled(RUN.machine.driver, text)),
        stack=Stack(text, text, {"torch": filled(Package(""), text)}),
        suite=filled(RUN.suite, text),
    )
    record = RecordWriter(tmp_path, run)
    record.add_checks([filled(Check("", needs=({"packages": [text]},)), text)])
    record.add_result(filled(Result("", "passed", timings={text: Timing(1, 0, 3)}), text))
    record.add_setback(filled(Setback("stack", ""), text))
    record.add_compile(filled(Compile("", "", "", True), text))
    record.end(0)
    written = record.path.name + record.path.read_text()
    assert written.count("<token>") > 25
    assert [word for word in ("people", "alice", "zq81") if word in written] == []


def test_long_failures_make_a_record_that_opens(tmp_path):
    record = RecordWriter(tmp_path, RUN)
    checks = [Check(f"test[{number}]") for number in range(8000)]
    record.add_checks([*checks, Check(f"test[{'x' * 10**6}]")])
    for check in checks:
        record.add_result(Result(check.id, "failed", reason="é" * 500, detail="é" * 8000, error="é" * 500))
    record.end(1)
    read = read_record(record.path)
    assert [result.check for result in read.results] == [check.id for check in checks]
    assert (len(read.results[0].detail), len(read.checks[-1].id) < 300) == (8000, True)
    assert all(result.reason and result.error for result in read.results)


def test_a_record_stops_before_it_would_be_too_large_to_open(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SIZE_LIMIT", 5000)
    record = RecordWriter(tmp_path, RUN)
    with pytest.raises(OSError, match="split the run"):
        for number in range(1000):
            record.add_result(Result(f"test[{number}]", "passed"))
    assert record.path.stat().st_size <= 5000
    assert read_record(record.path).end is None
