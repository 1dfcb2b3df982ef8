"""From marked tests, through the real plugin and probe, to the table."""

import csv

from tests.support.driver import GTX_980, P40

TESTS = """
import pytest

def test_plain(): pass
def test_any_card(gpu): gpu.confirm_use(); assert gpu.cc > (6, 0)
@pytest.mark.maxwell
def test_maxwell(gpu): gpu.confirm_use()
@pytest.mark.hardware(features=["bf16"])
def test_bf16(): pass
@pytest.mark.known_issue("https://example.org/issues/1", cc="<7.5", match="same dtype")
def test_known(gpu): raise RuntimeError("same dtype")
"""


def test_three_machines_make_one_table(pytester, cards, report, tmp_path):
    pytester.makepyfile(test_demo=TESTS)
    for machine in ([P40], [GTX_980], []):
        cards(*machine)
        pytester.runpytest_subprocess("--gpumatrix-record", tmp_path / "runs")
    assert report(tmp_path / "runs") == 0
    with (tmp_path / "out" / "support.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["evidence"]]
    assert {(row["check"].partition("::")[2], row["arch"]): row["status"] for row in rows} == {
        **{("test_bf16", arch): "unsupported" for arch in ("kepler", "volta", "turing")},  # by their markers
        **{("test_known", arch): "fails" for arch in ("kepler", "volta")},
        ("test_plain", "cpu"): "works",
        ("test_any_card", "pascal"): "works",
        ("test_any_card", "maxwell"): "fails",
        ("test_maxwell", "maxwell"): "works",
        ("test_bf16", "pascal"): "unsupported",
        ("test_bf16", "maxwell"): "unsupported",
        ("test_known", "pascal"): "fails",
        ("test_known", "maxwell"): "fails",
    }
    assert {row["known_issue"] for row in rows} == {"", "https://example.org/issues/1"}
