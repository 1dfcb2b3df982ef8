import json

import pytest

from gpumatrix._cli.commands import main
from gpumatrix._report.readme import END, START
from tests.support.records import passed, write_record

A = "test_a.py::test_a"


@pytest.fixture
def record(tmp_path):
    return write_record(tmp_path / "runs", [passed(A)])


def columns(tmp_path):
    data = json.loads((tmp_path / "out" / "support.json").read_bytes())
    return {(column["stack"], column["cc"], column["os"]) for column in data["columns"]}


def test_without_arguments_it_takes_the_last_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["report"]) == 2
    write_record(tmp_path / ".gpumatrix" / "records", [passed(A)])
    assert main(["report"]) == 0
    assert (tmp_path / ".gpumatrix" / "site" / "index.html").is_file()
    assert "works (measured)" in capsys.readouterr().out


def test_every_bad_file_is_named_and_the_old_table_stays(tmp_path, record, report, capsys):
    report(record)
    before = (tmp_path / "out" / "support.csv").read_bytes()
    record.with_name("notes.jsonl").write_text("hello\n")
    record.with_name("newer.jsonl").write_bytes(record.read_bytes().replace(b'"format":1', b'"format":3'))
    assert report(record.parent) == 2
    error = capsys.readouterr().err
    assert "notes.jsonl: is not a run record" in error
    assert "newer.jsonl: line 1: record format 3" in error
    assert (tmp_path / "out" / "support.csv").read_bytes() == before


@pytest.mark.parametrize("name", ["missing", "empty-folder", "empty.jsonl"])
def test_no_record_is_an_error(tmp_path, report, capsys, name):
    (tmp_path / "empty-folder").mkdir()
    (tmp_path / "empty.jsonl").touch()
    assert report(tmp_path / name) == 2
    assert name in capsys.readouterr().err


@pytest.mark.parametrize("lines", [0, 1, 2])
def test_a_record_that_was_cut_off_early_gives_a_table(tmp_path, record, report, lines):
    kept = record.read_bytes().splitlines(keepends=True)
    record.write_bytes(b"".join(kept[:lines]) + kept[lines][:20])
    assert report(record) == 0
    assert b",works," not in (tmp_path / "out" / "support.csv").read_bytes()


def test_a_file_in_place_of_the_folder_is_an_error(tmp_path, record, report, capsys):
    (tmp_path / "out").write_text("mine")
    assert report(record) == 2
    assert "out: cannot be written" in capsys.readouterr().err


def test_a_lab_shows_its_own_title_stacks_and_targets(tmp_path, sample, report):
    own = ["--stack", "legacy", "--target", "Tesla P40", "--target", "volta", "--os", "Linux"]
    assert report(sample / "runs", "--title", "Our lab", *own) == 0
    assert columns(tmp_path) == {("legacy", "6.1", "linux"), ("legacy", "7.0", "linux")}
    assert b"<title>Our lab</title>" in (tmp_path / "out" / "index.html").read_bytes()
    assert not [path for path in (tmp_path / "out").glob("*.*") if b"mid-2023" in path.read_bytes()]


def test_tested_keeps_the_targets_that_were_run(tmp_path, record, report):
    report(record, "--target", "tested")
    assert columns(tmp_path) == {("main", "", "linux"), ("main", "6.1", "linux")}


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["--stack", "mian"], "did you mean 'main'"),
        (["--target", "P41"], "unknown GPU"),
        (["--os", "wsl"], "wsl"),
    ],
)
def test_a_choice_that_matches_nothing_is_an_error(record, report, capsys, words, hint):
    assert report(record, *words) == 2
    assert hint in capsys.readouterr().err


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n")]
)
def test_the_readme_changes_only_between_its_comments(tmp_path, record, report, encoding, newline):
    readme = tmp_path / "README.md"
    before, after = f"# Café{newline}Use `{START}`.{newline}{START}{newline}", f"{END}{newline}The end"
    readme.write_bytes(f"{before}stale{newline}{after}".encode(encoding))
    assert report(record, "--readme", readme, "--target", "tested") == 0
    once = readme.read_bytes()
    text = once.decode(encoding)
    assert text.startswith(before) and text.endswith(after)
    assert text.encode(encoding) == once
    assert "Tesla P40" in text and "stale" not in text
    assert text.count("\n") == text.count(newline)
    report(record, "--readme", readme, "--target", "tested")
    assert readme.read_bytes() == once


@pytest.mark.parametrize(
    "text", ["none", f"{START}\n", f"{END}\n{START}\n", f"{START}\n{END}\n{START}\n{END}\n"]
)
def test_a_readme_without_one_pair_of_comments_is_left_alone(tmp_path, record, report, capsys, text):
    readme = tmp_path / "README.md"
    readme.write_text(text)
    assert report(record, "--readme", readme) == 2
    assert START in capsys.readouterr().err
    assert (readme.read_text(), (tmp_path / "out").exists()) == (text, False)
