import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_gpumatrix._core.records import reader
from pytest_gpumatrix._core.records.decoding import decode
from pytest_gpumatrix._core.records.model import Result, Timing
from pytest_gpumatrix._core.records.reader import RecordError, read_record
from pytest_gpumatrix._core.records.writer import plain
from tests.support.records import failed, passed, skipped, write_record

RESULTS = [
    passed("t.py::test_a", seconds=1.5, timings={"step": Timing(1.5, 0.25, 9)}),
    failed("t.py::test_b[é]", detail='line "one"\nline two', seconds=0.25),
    skipped("t.py::test_c", card=None),
    passed("t.py::test_d", seconds=0.125),
]


@pytest.fixture
def path(tmp_path):
    return write_record(tmp_path, RESULTS)


def edited(path, old, new):
    data = path.read_bytes()
    assert old in data
    path.write_bytes(data.replace(old, new, 1))
    return path


def test_a_record_reads_as_it_was_written(path):
    record = read_record(path)
    assert (record.results, record.run.stack.packages, record.end.exit_status) == (RESULTS, {}, 0)


@pytest.mark.parametrize("tail", [b"", b"\n", b"\0" * 50], ids=["bare", "newline", "zeros"])
def test_a_record_cut_off_at_any_byte_gives_its_whole_lines(path, tail):
    data = path.read_bytes()
    for size in reversed(range(len(data))):
        with path.open("ab") as file:
            file.truncate(size)
            file.write(tail)
        whole_lines = data[: size + 1].count(b"\n")
        record = read_record(path)
        assert (record and record.results) == (RESULTS[: max(whole_lines - 2, 0)] if whole_lines else None)


@pytest.mark.parametrize("newline", ["\r\n\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_record_saved_again_reads_the_same(path, encoding, newline):
    clean = read_record(path)
    path.write_bytes(path.read_text().replace("\n", newline).encode(encoding))
    assert read_record(path) == clean


def test_unknown_fields_and_kinds_of_line_are_ignored(path):
    clean = read_record(path)
    lines = [{**json.loads(line), "later": [1]} for line in path.read_text().splitlines()]
    lines.insert(1, {"type": "later"})
    path.write_text("\n".join(map(json.dumps, lines)))
    assert read_record(path) == clean


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        (b'"format":1', b'"format":3', "format 3.*Upgrade"),
        (b'"format":1', b'"format":2', "if its card was simulated"),
        (b'"started":"2026', b'"started":"soon', "started"),
        (b'"outcome":"skipped"', b'"outcome":"great"', "line 5: outcome"),
        (b'"outcome":"skipped"', b'"outcome":', "line 5 is corrupt"),
        (b'"card":0', b'"card":3', "card 3"),
        (b'"card":0', b'"card":-1', "card -1"),
        (b'"card":0', b'"card":true', "card: expected int"),
        (b'"seconds":0.125', b'"seconds":NaN', "seconds"),
        (b'"gpu":true', b'"gpu":"yes"', "line 2: gpu"),
        (b'"gpu":true', b'"needs":[{"cc":' + b"[" * 50 + b"]" * 50 + b"}]", "too deeply"),
        (b'"type":"result"', b'"type":"Result"', "line 3: has an outcome"),
        (b'Z","tool"', b'+05:30","tool"', "expected UTC"),
        (b'"exit_status":0}', b'"exit_status":0,}', "line 7 is corrupt"),
        (b"test_d", b"test_\xff", "not UTF-8"),
        (b'{"type":"end","exit_status":0}', b"rubbish", "line 7 is corrupt"),
        (b'"exit_status":0}\n', b'"exit_status":0}\n{"type":"res', "line 8 is corrupt"),
    ],
)
def test_a_corrupt_record_is_refused_by_name(path, old, new, problem):
    with pytest.raises(RecordError, match=f"{path.name}: .*{problem}"):
        read_record(edited(path, old, new))


@pytest.mark.parametrize(
    "data", [b"hello", b"{}", b"[1]\n", b'{\n "a": 1\n}', b"\x1f\x8b\x08\xff", b"[" * 10**5]
)
def test_what_is_no_record_is_refused(path, data):
    path.write_bytes(data)
    with pytest.raises(RecordError, match="run record"):
        read_record(path)


def test_two_runs_in_one_file_are_refused(path):
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(RecordError, match="second run"):
        read_record(path)


def test_a_file_past_the_limit_is_refused(path):
    with path.open("ab") as file:
        file.truncate(reader.SIZE_LIMIT + 1)
    with pytest.raises(RecordError, match="64 MiB"):
        read_record(path)


awkward_text = st.lists(st.sampled_from(['"', "\\", "}", ',"seconds":1.5', '","check":"', "é", "a"])).map(
    "".join
)


@given(
    st.builds(
        Result,
        check=st.sampled_from(["t.py::a", "t.py::a[1]"]) | awkward_text,
        outcome=st.sampled_from(["passed", "failed"]),
        card=st.sampled_from([None, 0]),
        reason=awkward_text,
        seconds=st.sampled_from([0.0, 0.001, 12.5, 1e-07]),
        notes=st.tuples(awkward_text) | st.just(()),
    )
)
def test_any_result_is_decoded_as_it_was_written(result):
    line = json.dumps({"type": "result", **plain(result)}, separators=(",", ":"))
    assert decode(Result, json.loads(line)) == result
