import csv
import json
import random
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from gpumatrix._report.site import page
from pytest_gpumatrix._core.records.model import Result, Setback
from tests.support.hostile import HOSTILE, write_hostile_record
from tests.support.records import H100, P100, failed, gpu_check, passed, scan, skipped, write_record
from tests.support.sample_runs import DTYPE

A = "test_a.py::test_a"
TEXTS = ("index.html", "support.md", "support.csv", "support.json")


def read(folder, name):
    return (folder / name).read_text(encoding="utf-8")


def csv_rows(folder):
    with (folder / "support.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_csv_has_a_row_for_a_cell(sample):
    (row,) = [
        r
        for r in csv_rows(sample)
        if (r["check"], r["cc"], r["os"], r["stack"]) == (DTYPE, "6.1", "linux", "mid-2023")
    ]
    assert row == {
        **dict.fromkeys(["simulated_status", "simulated_reason", "release"], ""),
        "check": DTYPE,
        "feature": "int8-training",
        "arch": "pascal",
        "cc": "6.1",
        "os": "linux",
        "variant": "",
        "stack": "mid-2023",
        "status": "fails",
        "evidence": "measured",
        "emulated_status": "fails",
        "emulated_reason": "RuntimeError: expected mat1 and mat2 to have the same dtype, "
        "but got: c10::Half != float",
        "boxes": "",
        "reason": "RuntimeError: expected mat1 and mat2 to have the same dtype, but got: c10::Half != float",
        "known_issue": "https://github.com/bigcode-project/starcoder/issues/156",
        "cards": "Tesla P40",
        "date": "2026-01-01",
        "versions": "Python 3.11, torch 2.0.1+cu117, transformers 4.30.2, bitsandbytes 0.39.0, peft 0.4.0",
    }


def test_csv_and_json_hold_the_same_cells(sample):
    data, rows = json.loads(read(sample, "support.json")), csv_rows(sample)
    shared = [key for key in data["cells"][0] if key != "detail"]
    assert [[cell[key] or "" for key in shared] for cell in data["cells"]] == [
        [r[key] for key in shared] for r in rows
    ]
    assert all(data["details"][cell["detail"]]["status"] == cell["status"] for cell in data["cells"])
    assert all(row["evidence"] or row["reason"] for row in rows)


def test_the_terminal_says_once_what_holds_for_a_column(sample):
    text = read(sample, "terminal.txt")
    newest = text.partition("Stack newest on Linux")[2].partition("\nStack ")[0]
    assert newest.count("* unsupported (inspected): an installed build") == 1
    assert newest.count("works *") >= 6
    assert "unsupported (inspected), emulated" not in newest
    assert "works (measured)" not in newest
    assert "6.0: fails; 6.1: works" in text
    assert "https://github.com/bigcode-project/starcoder/issues/156" in text


def test_markdown_shows_evidence_the_emulated_result_and_capabilities_that_differ(sample):
    text = read(sample, "support.md")
    assert "unsupported (inspected), emulated: works" in text
    assert "6.0: fails (measured); 6.1: works (measured)" in text
    assert "fails 1/2 (emulated)" in text
    assert "https://github.com/bigcode-project/starcoder/issues/156" in text


def test_a_failed_cell_is_explained(sample):
    details = json.loads(read(sample, "support.json"))["details"]
    kinds = {f["explanation"]["kind"] for detail in details for f in detail["findings"] if "explanation" in f}
    assert kinds == {"int8-fallback-dtype", "library-version-conflict", "prefetch-unsupported"}
    assert "Cause (" in read(sample, "support.md")


def test_markdown_has_the_release_and_toolkit_tables(sample):
    text = read(sample, "support.md")
    assert "### torch on Linux" in text
    assert "| ptxas 11.7 | yes | no |" in text


def test_any_order_of_records_gives_the_same_bytes_in_another_process(sample, tmp_path):
    files = sorted((sample / "runs").iterdir()) * 2
    random.Random(1).shuffle(files)
    (tmp_path / "runs").mkdir()
    for number, file in enumerate(files):
        (tmp_path / "runs" / f"{number}.jsonl").write_bytes(file.read_bytes())
    command = [sys.executable, "-m", "gpumatrix", "report", tmp_path / "runs", "--out", tmp_path / "out"]
    subprocess.run(command, check=True, capture_output=True)
    built, expected = contents(tmp_path / "out"), contents(sample)
    assert [name for name in built if built[name] != expected[name]] == []


def test_a_run_without_a_gpu_shows_every_architecture_as_untested(tmp_path, report, capsys):
    assert (
        report(write_record(tmp_path, [skipped(A, "no-gpu", card=None)], checks=[gpu_check(A)], cards=[]))
        == 0
    )
    out, terminal = tmp_path / "out", capsys.readouterr().out
    assert {row["status"] for row in csv_rows(out)} == {"untested"}
    overview = json.loads(read(out, "support.json"))["overview"]
    assert {group["features"][A]["status"] for group in overview if group["arch"] != "cpu"} == {"untested"}
    for text in (terminal, read(out, "support.md"), read(out, "index.html")):
        assert "No GPU was tested" in text
        assert all(word in text for word in ("maxwell", "pascal", "blackwell", "untested"))


@pytest.mark.parametrize(("blame", "status"), [("stack", "uninstallable"), ("machine", "untested")])
def test_a_setback_shows_in_every_output(tmp_path, report, capsys, blame, status):
    report(write_record(tmp_path, setback=Setback(blame, "it went sideways")))
    for text in (capsys.readouterr().out, *(read(tmp_path / "out", name) for name in TEXTS)):
        assert "it went sideways" in text
    assert {row["status"] for row in csv_rows(tmp_path / "out")} == {status}


def test_text_in_a_record_stays_text(tmp_path, report, capsys):
    assert report(write_hostile_record(tmp_path), "--title", HOSTILE) == 0
    out = tmp_path / "out"
    assert not {"\x1b", "\u202e", "\r"} & set(capsys.readouterr().out + read(out, "support.csv"))
    for name in ("index.html", "support.md"):
        assert "<img src=x" not in read(out, name)
    assert "[link](" not in read(out, "support.md").replace("\\[link\\](", "")
    tables = [block.splitlines() for block in read(out, "support.md").split("\n\n") if block.startswith("|")]
    assert all(len({line.replace("\\|", "").count("|") for line in lines}) == 1 for lines in tables)
    pieces = [
        piece.lstrip(' "') for row in csv_rows(out) for value in row.values() for piece in value.split(";")
    ]
    assert not [piece for piece in pieces if piece.startswith(("=", "+", "-", "@"))]
    badges = list(out.glob("badges/*.svg"))
    tags = {element.tag.rpartition("}")[2] for badge in badges for element in ElementTree.parse(badge).iter()}
    assert tags == {"svg", "title", "rect", "path", "g", "text"}


@pytest.mark.parametrize(
    ("name", "words", "is_green"),
    [
        ("legacy-linux-hopper", "8/8 work (measured)", True),
        ("legacy-linux-ampere", "8/8 work (emulated)", False),
        ("mid-2023-linux-pascal", "5/8 work (measured), 1 fails", False),
        ("newest-linux-pascal", "unsupported (inspected), emulated: 6 work", False),
        ("legacy-linux-ada", "untested", False),
    ],
)
def test_a_badge_is_green_only_for_what_was_measured(sample, name, words, is_green):
    badge = read(sample, f"badges/{name}.svg")
    assert f">{words}</text>" in badge
    assert ("#1a7f37" in badge) == is_green


def test_a_badge_is_not_green_where_no_feature_works(tmp_path, report):
    checks = [gpu_check("t.py::test_a", "f"), gpu_check("t.py::test_b", "f")]
    results = [passed("t.py::test_a"), skipped("t.py::test_b", "floor")]
    report(write_record(tmp_path, results, checks=checks, cards=[H100], profile="pascal"))
    assert "#6a737d" in read(tmp_path / "out", "badges/main-linux-pascal.svg")


def test_the_readme_s_row_of_a_stack_says_no_more_than_its_cells(tmp_path, report):
    one, two = "t.py::test_1", "t.py::test_2"
    write_record(tmp_path, [passed(one)], stack="on-p100", cards=[P100])
    write_record(tmp_path, [skipped(one, "floor"), skipped(two)], stack="floor")
    no_code = {"packages": {"torch": "2.8.0+cu128"}, "kernels": scan(torch={"6.1": "no"})}
    write_record(
        tmp_path, [failed(one), passed(two)], stack="dropped", cards=[H100], profile="pascal", **no_code
    )
    readme = tmp_path / "README.md"
    readme.write_text("<!-- gpumatrix:start -->\n<!-- gpumatrix:end -->\n")
    report(tmp_path, "--readme", readme)
    lines = read(tmp_path, "README.md").splitlines()
    assert "| Stack | cpu | pascal 6.0, 6.1 |" in lines
    assert "| on-p100 on Linux | n/a | 6.0: 1/1 work (measured) |" in lines
    assert "| floor on Linux | n/a | 6.1: 1/2 unsupported (measured) |" in lines
    assert "| dropped on Linux | n/a | 6.1: unsupported (inspected), emulated: 1 work, 1 fails |" in lines


def test_what_does_not_fit_the_page_goes_to_side_files_which_go_with_their_stack(tmp_path, report):
    many = [failed(f"t.py::test_{n}", detail=f"{n} " + "x " * 3000) for n in range(200)]
    report(write_record(tmp_path / "big", many, stack="big"))
    out = tmp_path / "out"
    assert (out / "index.html").stat().st_size <= page.PAGE_LIMIT < 10**6
    assert (out / "data" / "stack-0.js").stat().st_size > 10**6
    (out / "data" / "mine.js").write_text("// the user's")
    report(write_record(tmp_path / "small", [passed(A)], cards=[H100]))
    assert [path.name for path in out.glob("data/*")] == ["mine.js"]
    assert not list(out.glob("badges/big-*"))


def test_the_terminal_gives_a_row_only_to_what_was_selected(tmp_path, report, capsys):
    features = {"t.py::test_a": "ran", "t.py::test_b": "ran", "t.py::test_c": "left-out"}
    results = [passed("t.py::test_a"), *(skipped(f"t.py::test_{n}", "deselected") for n in "bc")]
    checks = [gpu_check(*entry) for entry in features.items()]
    report(write_record(tmp_path, results, checks=checks, cards=[H100], profile="pascal"))
    lines = capsys.readouterr().out.splitlines()
    assert [line.split() for line in lines if line.startswith(("ran", "left-out"))] == [
        ["ran", "untested", "1/2"]
    ]
    assert "Left out of these runs: left-out" in lines


def test_a_crash_is_called_one_once(tmp_path, report, capsys):
    report(write_record(tmp_path, [Result(A, "crashed", 0, reason="crashes: SIGSEGV during call")]))
    assert "    SIGSEGV during call" in capsys.readouterr().out.splitlines()


def test_a_long_table_is_cut_in_the_terminal_with_the_worst_rows_first(tmp_path, report, capsys):
    report(write_record(tmp_path, [*(passed(f"t.py::test_{n}") for n in range(99)), failed("t.py::test_z")]))
    rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith(("t.py", "..."))]
    assert rows[0].startswith("t.py::test_z")
    assert rows[-1].startswith("... and 60 more rows")
