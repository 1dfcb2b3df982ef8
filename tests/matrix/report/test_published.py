"""The table that this repository publishes says what its records say.

Only what rests on runs is compared, so new wording or a new catalogue entry needs no rebuild.
"""

import csv
import json
import re
from collections import defaultdict
from pathlib import Path

import pytest

REPORTS = Path(__file__).parents[3] / "reports"
REBUILD = "stale; run: gpumatrix report reports/runs --out reports --page-only --readme README.md"
FAULTS = {"fails", "crashes", "hangs", "flaky", "uninstallable"}
CLAIM = re.compile(r"(\w+)(?: \d+/\d+)? \((measured|emulated)\b|(emulated): (\w+)")


def published_claims(markdown):
    """(stack, OS, feature, architecture, variant) -> {(status, evidence)}"""
    claims = {}
    for stack, os, section in re.findall(r"(?ms)^## (\S+) on (\w+)$(.*?)(?=^## |\Z)", markdown):
        rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")]
        for feature, *cells in rows[2:]:
            for heading, cell in zip(rows[0][1:], cells, strict=True):
                arch, *variant = re.findall(r"[a-z-]+", heading)
                found = {(a or d, b or c) for a, b, c, d in CLAIM.findall(cell)}
                claims[stack, os.lower(), feature, arch, "".join(variant)] = found
    return claims


@pytest.fixture(scope="module")
def recorded(published):
    """The same keys -> capability -> {(status, evidence)} of the feature's checks."""
    results = defaultdict(lambda: defaultdict(set))
    with (published / "support.csv").open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            seen = results[row["stack"], row["os"], row["feature"], row["arch"], row["variant"]][row["cc"]]
            seen.add((row["status"], row["evidence"]))
            if row["emulated_status"]:
                seen.add((row["emulated_status"], "emulated"))
    return results


def disagreements(markdown, recorded):
    claims = published_claims(markdown)
    for key in claims.keys() | recorded.keys():
        said, by_capability = claims.get(key, set()), recorded.get(key, {}).values()
        for status, evidence in said:
            spoilers = {(fault, evidence) for fault in FAULTS} if status == "works" else set()
            if not any((status, evidence) in seen and not seen & spoilers for seen in by_capability):
                yield f"{key}: the records do not say {status} ({evidence})"
        for seen in by_capability:
            ran = {status for status, evidence in seen if evidence in ("measured", "emulated")}
            shown = {status for status, _ in said}
            if ran & FAULTS and not shown & FAULTS:
                yield f"{key}: a fault is missing"
            if {status for status, _ in seen} == {"works"} and not shown:
                yield f"{key}: a pass is missing"


@pytest.fixture
def markdown():
    return (REPORTS / "support.md").read_text(encoding="utf-8")


def test_the_committed_page_links_only_to_files_that_are_committed():
    texts = [
        path.read_text(encoding="utf-8") for path in (REPORTS / "index.html", *REPORTS.glob("data/*.js"))
    ]
    linked = {name for text in texts for name in re.findall(r'(?:href=|"badge":)"([\w./-]+)"', text)}

    assert linked == {"support.md"}, REBUILD


def test_each_part_of_the_committed_page_is_in_it_or_beside_it():
    inline = dict(
        re.findall(r'id="part-([\w-]+)">(.*)</script>', (REPORTS / "index.html").read_text("utf-8"))
    )
    stacks = (f"stack-{number}" for number, _ in enumerate(json.loads(inline["index"])["stacks"]))
    beside = {path.stem for path in REPORTS.glob("data/*.js")}

    assert {*inline, *beside} == {"index", "cards", "history", "kernels", *stacks}, REBUILD


def test_the_published_table_agrees_with_the_records(markdown, recorded):
    assert sorted(disagreements(markdown, recorded)) == [], REBUILD


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("emulated: fails", "emulated: works"),
        ("works (emulated)", "works (measured)"),
        ("works (measured)", "untested"),
        (", emulated: fails", ""),
        (" on Linux\n", "-renamed on Linux\n"),
    ],
)
def test_one_wrong_word_is_found(markdown, recorded, true, false):
    before = set(disagreements(markdown, recorded))
    assert set(disagreements(markdown.replace(true, false, 1), recorded)) > before
