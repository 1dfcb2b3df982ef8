import shutil

import pytest

from pytest_gpumatrix._core.records.model import Result, Setback
from tests.support.records import A100, GTX1660, H100, P40, P100, T4, failed, passed, scan, skipped

X, STEADY = "t.py::test_x", "t.py::test_steady"
PASCAL, TURING = "pascal 6.1 linux", "turing 7.5 linux"
UNRESOLVED = Setback("stack", "the versions do not resolve")
AS_PASCAL = {"cards": [H100], "profile": "pascal"}
HAS_CODE = {"packages": {"torch": "90.0+cu126"}, "kernels": scan(torch={"6.1": "native"})}
LACKS_CODE = {"packages": {"torch": "91.0+cu130"}, "kernels": scan(torch={"6.1": "no"})}

RUNS = {
    "works": [passed(X)],
    "fails": [failed(X)],
    "crashes": [Result(X, "crashed", 0, reason="SIGSEGV")],
    "hangs": [Result(X, "hung", 0, reason="over 300 s")],
    "flaky": [passed(X), failed(X)],
    "unsupported": [skipped(X, "floor")],
    "untested": [skipped(X)],
}
KINDS = {
    "R": {"regressions": 1},
    "L": {"lost_coverage": 1},
    "F": {"fixes": 1},
    "c": {"other_changes": 1},
    "n": {"not_compared": 1},
    "!": {"new_failures": 1},
    "+": {"new_results": 1},
    ".": {},
}
#: From the row's status to each status, in the order of RUNS.
EXPECTED = {
    "works": ". R R R R R L",
    "fails": "F . c c c c n",
    "crashes": "F c . c c c n",
    "hangs": "F c c . c c n",
    "flaky": "c c c c . R L",
    "unsupported": "F c c c c . n",
    "untested": "+ ! ! ! ! + .",
}


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [(old, *pair) for old, row in EXPECTED.items() for pair in zip(RUNS, row.split(), strict=True)],
)
def test_every_pair_of_statuses(sets, old, new, kind):
    for write, status in ((sets.old, old), (sets.new, new)):
        for result in RUNS[status]:
            write(result, passed(STEADY))
    assert sets.diff() == KINDS[kind]
    assert sets.status == (kind in "RL")


@pytest.mark.parametrize(("result", "kind"), [(passed(X), "fixes"), (failed(X), "regressions")])
def test_a_flaky_check_changes_only_after_as_many_runs(sets, result, kind):
    sets.old(passed(X))
    sets.old(failed(X))
    sets.new(result)
    sets.new(result)
    assert sets.diff() == {kind: 1}


def test_a_known_issue_is_a_regression_all_the_same(sets):
    sets.old(passed(X))
    sets.new(failed(X, known_issue="see https://example.org/1"))
    assert sets.diff() == {"regressions": 1}
    assert sets.data["regressions"][0]["new"]["known_issue"] == "https://example.org/1"


@pytest.mark.parametrize(
    ("results", "options", "reason"),
    [
        ([passed(STEADY)], {}, "no run lists it"),
        ([failed(X, "OSError: No space left on device")], {}, "the disk is full"),
        ([skipped(X, "no-gpu", card=None)], {"cards": []}, "not run on this target"),
        ([passed(X)], {"cards": [P100]}, "not run on this target"),
        ([passed(X)], {"os": "windows"}, "not run on this target"),
        ([passed(X, cuda_unused=True)], {}, "did no work on the card"),
        ([passed(X)], AS_PASCAL, "only works (emulated)"),
        ([failed("t.py", "ImportError: gone", card=None)], {}, "t.py was not collected: ImportError: gone"),
        ([], {"setback": Setback("machine", "the index cannot be reached")}, "cannot be reached"),
        ([], {"complete": False}, "no run lists it"),
    ],
)
def test_a_pass_that_is_gone_is_lost_coverage(sets, results, options, reason):
    sets.old(passed(X))
    sets.new(*results, **options)
    found = sets.diff()
    assert (found["lost_coverage"], "regressions" in found, sets.status) == (1, False, 1)
    assert reason in sets.data["lost_coverage"][0]["new"]["reason"]
    assert sets.verdicts[PASCAL] == "lost coverage"


def test_an_uninstallable_candidate_regresses_every_check(sets):
    sets.old(passed(X), passed(STEADY, card=None), skipped("t.py::test_skipped"))
    sets.new(setback=UNRESOLVED, stack="next")
    assert sets.diff() == {"regressions": 2}
    assert sets.verdicts == {"cpu linux": "regressed", PASCAL: "regressed"}
    assert {change["new"]["status"] for change in sets.data["regressions"]} == {"uninstallable"}
    apart = sets.text()
    assert sets.command(sets.root, "--stacks", "main", "next") == apart


def test_a_stack_that_installs_again_is_fixed_where_it_works(sets):
    sets.old(setback=UNRESOLVED)
    sets.new(passed(X), failed(STEADY))
    found = sets.diff()
    assert (found["fixes"], found["other_changes"], sets.status) == (1, 1, 1)  # the fault may be new


@pytest.mark.parametrize(
    ("results", "options"),
    [([skipped(X)], {}), ([], {"setback": UNRESOLVED}), ([], {"complete": False})],
)
def test_no_clean_verdict_where_nothing_was_compared(sets, results, options):
    sets.old(*results, **options)
    sets.new(*results, **options)
    sets.diff()
    assert (set(sets.verdicts.values()), sets.status) == ({"not compared"}, 1)
    assert sets.data["summary"].startswith("Nothing could be compared")


@pytest.mark.parametrize(
    ("result", "expected", "verdict", "status"),
    [
        (passed(X), {"not_compared": 1, "new_results": 1}, "not compared", 0),
        (failed(X), {"lost_coverage": 1, "new_failures": 1}, "lost coverage", 1),
    ],
)
def test_one_card_never_speaks_for_another(sets, result, expected, verdict, status):
    sets.old(passed(X), passed(STEADY, card=None), cards=[T4])
    sets.new(result, passed(STEADY, card=None), cards=[GTX1660])
    assert sets.diff() == expected
    assert (sets.verdicts[TURING], sets.status) == (verdict, status)
    assert "No GPU result was compared" in sets.data["summary"]


def test_a_failing_card_hides_no_regression_on_another(sets):
    sets.old(passed(X, card=0), failed(X, card=1), cards=[T4, GTX1660])
    sets.new(failed(X, card=0), passed(X, card=1), cards=[T4, GTX1660])
    assert sets.diff() == {"regressions": 1, "fixes": 1}
    assert sets.data["regressions"][0]["new"]["card"] == T4.name


def test_a_card_that_dropped_out_is_lost_coverage(sets):
    sets.old(passed(X, card=0), passed(X, card=1), cards=[T4, GTX1660])
    sets.new(passed(X), cards=[T4])
    assert sets.diff() == {"lost_coverage": 1}


def test_an_emulated_pass_fixes_no_measured_failure(sets):
    sets.old(failed(X))
    sets.new(passed(X), **AS_PASCAL)
    assert sets.diff() == {"not_compared": 1, "new_results": 1}
    assert sets.status == 1


def test_an_emulated_regression_shows_beneath_a_measured_pass(sets):
    for write, emulated in ((sets.old, passed(X)), (sets.new, failed(X))):
        write(passed(X))
        write(emulated, **AS_PASCAL)
    assert sets.diff() == {"regressions": 1}
    assert sets.data["regressions"][0]["new"]["evidence"] == "emulated"


def test_a_profile_is_compared_across_the_cards_beneath_it(sets):
    sets.old(passed(X), **AS_PASCAL)
    sets.new(failed(X), cards=[A100], profile="pascal")
    assert sets.diff() == {"regressions": 1}
    assert f"a profile on {H100.name} -> a profile on {A100.name}" in sets.text()


def test_an_emulated_fix_shows_where_the_build_lacks_the_card(sets):
    sets.old(failed(X), **AS_PASCAL, **LACKS_CODE)
    sets.new(passed(X), **AS_PASCAL, **LACKS_CODE)
    assert sets.diff() == {"fixes": 1}
    assert "still unsupported (inspected)" in sets.data["fixes"][0]["remark"]
    assert "no GPU code" in sets.data["verdicts"][0]["details"]


@pytest.mark.parametrize(("old", "new"), [({}, {"cards": [H100]}), (AS_PASCAL, AS_PASCAL)])
def test_a_build_that_drops_a_working_card_is_a_regression(sets, old, new):
    sets.old(passed(X), **old, **HAS_CODE)
    sets.new(passed(X), **new, **LACKS_CODE)
    assert sets.diff()["regressions"] == 1
    assert sets.data["regressions"][0]["new"]["evidence"] == "inspected"


def test_a_dropped_card_that_nobody_ran_is_a_note(sets):
    sets.old(passed(X), cards=[H100], **HAS_CODE)
    sets.new(passed(X), cards=[H100], **LACKS_CODE)
    assert (sets.diff(), sets.status) == ({}, 0)
    assert "torch no longer holds GPU code for 6.1 on linux" in sets.notes


@pytest.mark.parametrize(("where", "fixes"), [({"cards": [P40]}, 1), (AS_PASCAL, 0)])
def test_only_a_measurement_fixes_a_build_that_lacked_the_card(sets, where, fixes):
    sets.old(passed(X), cards=[H100], **LACKS_CODE)
    sets.new(passed(X), **where, **HAS_CODE)
    assert sets.diff().get("fixes", 0) == fixes


def test_changed_versions_and_tests_are_named(sets):
    sets.old(passed(X), packages={"peft": "0.1"})
    sets.new(failed(X), packages={"peft": "0.2"}, suite="v2")
    assert sets.diff() == {"regressions": 1}
    assert "peft 0.1 -> 0.2" in sets.notes
    assert "may come from the tests" in sets.notes


def test_a_target_that_was_not_run_again_says_so(sets):
    sets.old(passed(X))
    shutil.copytree(sets.root / "old", sets.root / "new")
    sets.new(passed(X), cards=[T4])
    sets.diff()
    assert "the same runs on both sides" in sets.data["verdicts"][0]["details"]
