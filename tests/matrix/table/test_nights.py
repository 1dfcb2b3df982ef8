"""Three boxes run every night, and their keeper wants one alert for each thing that goes wrong."""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from gpumatrix._cli import main
from gpumatrix._table import histories, load_table
from pytest_gpumatrix._core.records import time_text
from tests.support import driver
from tests.support.projects import SMALL_SITE, project  # noqa: F401
from tests.support.records import P40, T4, failed, gpu_check, passed, skipped, target, write_record

MATMUL, LORA = "tests/test_a.py::test_matmul", "tests/test_a.py::test_lora"
BOXES = {"attic": P40, "cellar": P40, "shed": T4}
EXPECT = [word for name in BOXES for word in ("--expect-box", name)]


def write_nights(folder, nights):
    """Each night says what went wrong on which box. The last one was six hours ago."""
    for nights_ago, troubles in enumerate(reversed(nights)):
        started = time_text(datetime.now(timezone.utc) - timedelta(days=nights_ago, hours=6))
        for box, card in BOXES.items():
            trouble = troubles.get(box)
            results = [failed(check) if check == trouble else passed(check) for check in (MATMUL, LORA)]
            if trouble == "no driver":
                results = [skipped(check, "no-gpu", card=None) for check in (MATMUL, LORA)]
            if trouble != "silent":
                cards = [] if trouble == "no driver" else [card]
                run = {"checks": [gpu_check(MATMUL), gpu_check(LORA)], "cards": cards, "versioned": True}
                write_record(folder, results, box=box, started=started, **run)
    return str(folder)


#: What went wrong; then diff's exit status, and the kinds of change that it tells, each with its box.
WEEK = [
    ({}, 0, set()),
    ({"attic": MATMUL}, 1, {("regressions", "attic")}),
    ({}, 0, {("fixes", "attic")}),
    ({"cellar": "no driver"}, 1, {("lost_coverage", "cellar")}),
    ({"shed": LORA}, 1, {("regressions", "shed")}),
    ({"cellar": "silent"}, 1, {("fixes", "shed"), ("lost_coverage", "cellar")}),
    ({"shed": LORA}, 0, set()),
    ({"shed": LORA}, 1, {("regressions", "shed")}),
]


@pytest.mark.parametrize("night", range(len(WEEK)))
def test_a_week_gives_the_right_alert_each_night(tmp_path, capsys, night):
    records = write_nights(tmp_path, [{}, *(troubles for troubles, _, _ in WEEK[: night + 1])])
    troubles, status, expected = WEEK[night]
    assert main(["diff", records, "--since", "1d", "--json"]) == status
    told = json.loads(capsys.readouterr().out)
    kinds = ("regressions", "fixes", "lost_coverage", "new_failures")
    assert {(kind, change["old"]["box"]) for kind in kinds for change in told[kind]} == expected
    assert [box["name"] for box in told["boxes"]] == ["cellar"] * ("cellar" in troubles)


def test_the_markdown_names_the_box(tmp_path, capsys):
    records = write_nights(tmp_path, [{}, {"attic": MATMUL, "cellar": "no driver"}])
    assert main(["diff", records, "--since", "1d", "--markdown"]) == 1
    alert = capsys.readouterr().out
    assert "Box cellar has lost its GPU" in alert
    assert re.search(r"Tesla P40, box attic \|.*test_matmul.*works -> fails", alert)


def test_another_boxs_newer_versions_hide_no_regression(tmp_path):
    for hours, result in ((30, passed(MATMUL)), (6, failed(MATMUL))):
        for minutes, (box, own) in enumerate([("cellar", passed(MATMUL)), ("attic", result)]):
            started = time_text(datetime.now(timezone.utc) - timedelta(hours=hours, minutes=minutes))
            write_record(tmp_path, [own], box=box, packages={"lib": str(minutes)}, started=started)
    assert main(["diff", str(tmp_path), "--since", "1d"]) == 1


def test_a_box_that_stays_silent_is_lost_coverage_once(tmp_path):
    assert main(["diff", write_nights(tmp_path, [{}, *[{"shed": "silent"}] * 2]), "--since", "1d"]) == 0
    assert main(["diff", str(tmp_path), "--since", "2d"]) == 1


@pytest.mark.parametrize(("when", "status"), [("1h", 1), ("2000-01-31", 1), ("2999-01-31", 2), ("soon", 2)])
def test_a_period_with_nothing_on_one_side_is_no_success(tmp_path, when, status):
    assert main(["diff", write_nights(tmp_path, [{}, {}]), "--since", when]) == status


def test_expected_boxes(tmp_path, capsys):
    def report(records, *words):
        status = main(["report", records, "--out", str(tmp_path / "site"), "--target", "P40", *words])
        return status, capsys.readouterr().err, (tmp_path / "site" / "index.html").read_text(encoding="utf-8")

    records = write_nights(
        tmp_path / "runs", [{}, {"shed": "silent"}, {"cellar": "no driver", "shed": "silent"}]
    )
    status, errors, page = report(records, *EXPECT, "--expect-box", "barn")
    assert status == 1
    assert re.findall(r"box (\w+) has (lost its GPU|not reported|never reported)", errors) == [
        ("cellar", "lost its GPU"),
        ("shed", "not reported"),
        ("barn", "never reported"),
    ]
    assert re.search(r"<dt>cellar</dt><dd>[\d-]+ \d\d:\d\d UTC: has lost its GPU", page)
    assert report(records, "--expect-box", "shed", "--within", "3d") == (0, "", page)


def test_a_cells_history_goes_by_date_and_box(tmp_path):
    table = load_table([Path(write_nights(tmp_path, [{}, {}, {"attic": MATMUL}, {"attic": MATMUL}, {}]))])
    history = histories(table)[table.columns["main", target("6.1")]][MATMUL]
    dates = sorted({run.started[:10] for run in table.runs})
    assert [(period.source.box, *period[1:]) for period in history] == [
        ("attic", "works", dates[0], dates[1], 2),
        ("attic", "fails", dates[2], dates[3], 2),
        ("attic", "works", dates[4], dates[4], 1),
        ("cellar", "works", dates[0], dates[4], 5),
    ]


def test_a_table_cites_no_more_runs_as_nights_pass(tmp_path):
    table = load_table([Path(write_nights(tmp_path, [{}] * 12))])
    assert len(table.cited_runs) == 5 * len(BOXES)


@pytest.mark.skipif(not shutil.which("git"), reason="it needs git")
def test_the_manuals_recipe(project, cards, tmp_path):  # noqa: F811
    def sh(script, *words, cwd=project.root):
        env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        env |= {f"GIT_{who}_{what}": "box" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        command = ["sh", "-c", script, "recipe", *map(str, words)]
        return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)

    guide = (Path(__file__).parents[3] / "docs/guides/lab-admins.md").read_text(encoding="utf-8")
    by_rsync, by_git, morning = re.findall(r"(?ms)^```bash\n(.*?)^```", guide)
    project.configure(f"{SMALL_SITE}tests = ['tests']\n[stacks.lab]\ninterpreter = '{sys.executable}'")
    (tmp_path / "gpumatrix.toml").write_text(SMALL_SITE)
    project.write("tests/test_it.py", "def test_it(gpu): pass")
    sh("git init -q --bare hub && git clone -q hub records", cwd=tmp_path)
    sh("git commit -q --allow-empty -m start && git push -q -u origin HEAD", cwd=tmp_path / "records")
    sh("git clone -q ../hub records")

    cards(driver.P40)
    assert sh(by_git, "attic").returncode == 0
    sh("git pull -q", cwd=tmp_path / "records")
    cards()
    if shutil.which("rsync"):
        assert sh(by_rsync, "cellar", tmp_path / "records").returncode == 0
        assert list((tmp_path / "records" / "cellar").glob("*.jsonl"))
    alert = sh(morning, cwd=tmp_path)
    assert alert.returncode == 1
    assert "box shed has never reported" in alert.stdout
    assert "attic" not in "".join(line for line in alert.stdout.splitlines() if "gpumatrix: box" in line)
    assert "<dt>attic</dt>" in (tmp_path / "site" / "index.html").read_text(encoding="utf-8")
