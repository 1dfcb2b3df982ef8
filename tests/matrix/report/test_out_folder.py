"""The folder that the site goes into, and the terminal, belong to others too."""

import csv
import subprocess
import sys

from tests.support.records import H100, failed, gpu_check, passed, scan, write_record

A = "test_a.py::test_a"
KILLED = """import os, sys
from pathlib import Path
from gpumatrix._report.out_folder import write_files

def files():
    yield "support.csv", ["half"]
    os._exit(9)

write_files(files(), Path(sys.argv[1]))
"""


def test_a_strangers_page_is_left_alone(report, tmp_path, capsys):
    record, page = write_record(tmp_path / "runs", [passed(A)]), tmp_path / "out" / "index.html"
    page.parent.mkdir()
    page.write_text("<h1>My blog</h1>")
    assert report(record) == 2
    assert "index.html: was not written by gpumatrix" in capsys.readouterr().err
    assert (page.read_text(), list(page.parent.iterdir())) == ("<h1>My blog</h1>", [page])
    page.unlink()
    assert (report(record), report(record)) == (0, 0)


def test_a_kill_leaves_no_draft_in_the_site_and_the_next_report_tidies_up(report, tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "out"], check=False).returncode == 9
    assert list((tmp_path / "out").iterdir()) == []
    (tmp_path / "out" / ".draft-of_an_old_release").mkdir()
    assert report(write_record(tmp_path / "runs", [passed(A)])) == 0
    assert sys.platform != "linux" or list(tmp_path.rglob("*.draft-*")) == []


def test_no_line_is_a_workflow_command(report, tmp_path, capsys):
    checks = [gpu_check(A, "::error::x")]
    assert report(write_record(tmp_path / "runs", [failed(A, "::warning::y ##[error]z")], checks=checks)) == 0
    output = capsys.readouterr().out
    assert "error::x" in output
    assert not any(line.lstrip().startswith("::") or "##[" in line for line in output.splitlines())


def test_the_csv_has_the_emulated_error_behind_an_inspected_headline(report, tmp_path):
    run = {"cards": [H100], "profile": "pascal", "packages": {"torch": "2.11.0+cu130"}}
    report(
        write_record(tmp_path / "runs", [failed(A, "same dtype")], kernels=scan(torch={"6.1": "no"}), **run)
    )
    with (tmp_path / "out" / "support.csv").open() as file:
        [row] = [row for row in csv.DictReader(file) if (row["cc"], row["os"]) == ("6.1", "linux")]
    assert (row["evidence"], row["emulated_reason"]) == ("inspected", "same dtype")
