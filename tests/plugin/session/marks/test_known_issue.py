import json

import pytest

from tests.support.driver import H100, P40

ISSUE = """
import pytest
known = pytest.mark.known_issue("https://example.org/1", cc="<7.5", match="same dtype")
@known
def test_symptom(gpu): raise RuntimeError("expected mat1 and mat2 to have the same dtype")
@known
def test_cause(gpu): raise ValueError("wrapped") from RuntimeError("same dtype")
@known
def test_other(gpu):
    "The source says same dtype, the error does not."
    raise RuntimeError("out of memory")
@known
def test_passes(gpu): pass
"""


def test_only_the_named_symptom_is_expected(run, cards):
    cards(P40)
    ran = run(ISSUE, "-k", "not passes")
    ran.process.assert_outcomes(xfailed=2, failed=1, deselected=1)
    assert (ran["test_symptom"].outcome, ran["test_symptom"].known_issue) == (
        "failed",
        "https://example.org/1",
    )
    assert (ran["test_other"].outcome, ran["test_other"].known_issue) == ("failed", None)


def test_nothing_is_expected_where_the_condition_does_not_hold(run, cards):
    cards(H100)
    run(ISSUE).process.assert_outcomes(failed=3, passed=1)


def test_a_pass_is_recorded_as_one_and_exits_1(run, cards, launching):
    cards(P40)
    ran = run(ISSUE, "-k", "passes")
    assert (ran.status, ran["test_passes"].outcome) == (1, "passed")


@pytest.mark.parametrize(
    ("origin", "status"), [({"vcs_info": {"commit_id": "abc"}}, 0), ({"dir_info": {}}, 0), ({}, 1)]
)
def test_a_pass_on_a_checkout_is_a_fix(run, pytester, origin, status):
    info = pytester.mkdir("lib-1.0.dist-info")
    (info / "METADATA").write_text("Name: lib\nVersion: 1.0\n")
    (info / "direct_url.json").write_text(json.dumps(origin))
    ran = run("import pytest\n@pytest.mark.known_issue('slow', packages=['lib<2'])\ndef test_it(): pass")
    assert (ran.status, ran["test_it"].outcome) == (status, "passed")
    assert ("fixed in this build" in ran.output) == (status == 0)


def test_a_crash_or_a_hang_can_be_expected(run):
    ran = run(
        """
        import os, time, pytest
        @pytest.mark.known_issue("dies", outcome="crashes", match="invalid device")
        def test_crash(): os.write(2, b"invalid device ordinal"); os._exit(1)
        @pytest.mark.known_issue("dies", outcome="crashes", match="invalid device")
        def test_other_crash(): os._exit(1)
        @pytest.mark.known_issue("dies", outcome="crashes")
        def test_only_fails(): assert False
        @pytest.mark.known_issue("stalls", outcome="hangs")
        def test_hang(): time.sleep(60)
        """,
        "--gpumatrix-timeout=1",
    )
    ran.process.assert_outcomes(xfailed=2, failed=2)
    assert [(result.outcome, result.known_issue) for result in ran.record.results] == [
        ("crashed", "dies"),
        ("crashed", None),
        ("failed", None),
        ("hung", "stalls"),
    ]
