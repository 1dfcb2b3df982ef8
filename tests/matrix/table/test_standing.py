"""What becomes of results as time passes, and as other cards and boxes run."""

import pytest

from pytest_gpumatrix._core.records import Check, Result, Setback
from pytest_gpumatrix._emulation import parse_profile
from tests.support.records import H100, P40, card, failed, passed, skipped

A = "test_a.py::test_a"
GTX1080 = card("NVIDIA GeForce GTX 1080", "6.1")
OUTCOMES = {"p": passed(A), "f": failed(A), "c": Result(A, "crashed", 0, reason="killed by SIGSEGV")}


def night(number):
    return f"2026-03-{number:02}T02:00:00.000000Z"


@pytest.mark.parametrize(
    ("outcomes", "status", "words"),
    [
        ("pf", "flaky", "1 fails, 1 works"),
        ("fp", "flaky", "1 fails, 1 works"),
        ("pppff", "fails", "since 2026-03-04"),
        ("ppfc", "crashes", "since 2026-03-03"),
        ("pfffffff", "fails", "since 2026-03-02"),
        ("fpppp", "flaky", "1 fails, 4 works"),
        ("fppppp", "works", ""),
        ("ffffpf", "flaky", "4 fails, 1 works"),
    ],
)
def test_the_last_five_runs_decide(runs, outcomes, status, words):
    for number, letter in enumerate(outcomes, 1):
        runs.add(OUTCOMES[letter], started=night(number))
    assert runs.cell(A).status == status
    assert words in runs.cell(A).reason


def test_a_pass_on_the_third_try_is_flaky(runs):
    runs.add(passed("test_a.py::test_first"), failed(A), failed(A), passed(A))
    assert runs.cell(A).status == "flaky"


@pytest.mark.parametrize("files", [False, True], ids=["partial", "whole"])
@pytest.mark.parametrize("fault", [failed(A), OUTCOMES["c"], skipped(A, "refused")])
def test_a_fault_stands_until_its_card_model_runs_again(runs, fault, files):
    runs.add(fault, suite="v1", versioned=files)
    before = runs.cell(A).status
    runs.add(passed(A), cards=[GTX1080], suite="v2", versioned=files)
    assert runs.cell(A).status == before != "works"
    assert f"Tesla P40: {before}" in runs.cell(A).reason
    runs.add(passed(A), suite="v2", versioned=files)
    assert runs.cell(A).status == "works"


def test_a_fault_outlasts_another_cards_newer_versions(runs):
    runs.add(failed(A), packages={"lib": "1.0"})
    runs.add(passed(A), cards=[GTX1080], packages={"lib": "2.0"})
    assert runs.cell(A).status == "fails"
    assert "with lib 1.0" in runs.cell(A).reason
    runs.add(passed(A), packages={"lib": "2.0"})
    assert runs.cell(A).status == "works"


def test_a_stack_that_one_card_cannot_install_stays_so_for_that_card(runs):
    runs.add(setback=Setback("stack", "cannot import"))
    runs.add(passed(A), cards=[GTX1080])
    assert runs.cell(A).status == "uninstallable"
    runs.add(passed(A))
    assert runs.cell(A).status == "works"


def test_a_fault_outlasts_another_cards_run_without_that_check(runs):
    runs.add(failed(f"{A}[P40]"), suite="v1", versioned=True)
    runs.add(passed(f"{A}[GTX 1080]"), cards=[GTX1080], suite="v2", versioned=True)
    assert runs.cell(f"{A}[P40]").status == "fails"


def test_two_cards_that_each_passed_half_of_a_feature_do_not_make_it_work(runs):
    checks = [Check(A, "f", True), Check(f"{A}_too", "f", True)]
    runs.add(passed(A), checks=checks, complete=False)
    runs.add(passed(f"{A}_too"), checks=checks, cards=[GTX1080], complete=False)
    assert runs.roll_up("f").counts == {"untested": 1, "works": 1}
    runs.add(passed(f"{A}_too"), checks=checks, complete=False)
    assert runs.roll_up("f").counts == {"works": 2}


def test_an_edit_that_any_record_saw_retires_the_passes_of_all(runs):
    runs.add(passed(A), suite="v1", versioned=True)
    runs.add(passed(A), cards=[H100], stack="other", suite="v2", versioned=True)
    assert runs.cell(A).status == "untested"


def test_a_pass_goes_with_the_env_that_it_had(runs):
    runs.add(passed(A), versioned=True)
    runs.add(skipped(A, "deselected"), versioned=True, settings={"env": "other"})
    assert (runs.cell(A).status, runs.cell(A).reason[-33:]) == (
        "untested",
        "the stack's env has changed since",
    )


def test_boxes_of_one_model_are_named_and_not_flaky(runs):
    runs.add(failed(A), box="attic")
    runs.add(passed(A), box="cellar")
    assert runs.cell(A).status == "fails"
    assert runs.cell(A).reason.startswith("Tesla P40 on attic: fails, Tesla P40 on cellar: works")


def test_a_fault_from_before_boxes_had_names_goes_with_its_fix(runs):
    runs.add(failed(A), suite="v1", versioned=True)
    runs.add(passed(A), suite="v2", versioned=True, box="attic")
    assert runs.cell(A).status == "works"


def test_a_record_from_the_future_outranks_nothing(runs, capsys):
    path = runs.add(passed(A), suite="old", started="2999-01-01T00:00:00.000000Z")
    runs.add(failed(A), suite="new")
    assert runs.cell(A).status == "fails"
    assert f"{path.name}: is dated in the future" in capsys.readouterr().err


def test_running_out_of_memory_counts_against_the_profiles_card(runs):
    small, large = parse_profile("GTX 1060 3GB"), parse_profile("P40")
    runs.add(failed(A, "torch.OutOfMemoryError", out_of_memory=True), cards=[H100], profile=small)
    assert runs.cell(A).reason.startswith(f"{small.name}: fails")
    runs.add(passed(A), cards=[H100], profile=large)
    cards = {card.name: card.status for card in runs.cell(A).headline.cards}
    assert cards == {small.name: "fails", large.name: "works"}


def test_a_build_that_dropped_the_card_gives_both_facts(runs):
    runs.add(passed(A, dropped=("torch",)), cards=[H100], profile="pascal")
    assert (*runs.headline(A), runs.cell(A).emulated_status) == ("unsupported", "inspected", "works")


@pytest.mark.parametrize(
    ("later", "status"),
    [
        (failed(A, card=None), "flaky"),
        (passed(A, card=None), "untested"),
        (skipped(A, card=None), "untested"),
        (skipped(A, "deselected", card=None), "works"),
    ],
)
def test_an_unmarked_test_that_no_longer_gets_to_the_gpu_loses_its_pass_there(runs, later, status):
    runs.add(passed(A), checks=[Check(A, "f", gpu=True, seen=True)], versioned=True)
    runs.add(later, checks=[Check(A, "f")], versioned=True, cards=[P40])
    assert runs.roll_up("f").status == status


def test_a_row_works_on_a_card_only_once_all_its_unmarked_tests_have_run_there(runs):
    other = "test_a.py::test_other"
    checks = [Check(A, "f", gpu=True, seen=True), Check(other, "f")]
    runs.add(passed(A), skipped(other, "deselected", card=None), checks=checks, versioned=True)
    assert runs.roll_up("f").status == "untested"
    runs.add(passed(A), passed(other, card=None), checks=checks, versioned=True)
    assert runs.roll_up("f").status == "works"


@pytest.mark.parametrize("passed_before", [False, True])
def test_an_unmarked_test_in_which_pytest_died_keeps_its_feature_untested(runs, passed_before):
    first, second = (Check(f"tests/test_a.py::test_{n}", "f", gpu=True, seen=True) for n in (1, 2))
    if passed_before:
        runs.add(passed(first.id), passed(second.id), checks=[first, second], versioned=True)
    checks = [first, Check(second.id, "f")]
    runs.add(passed(first.id), checks=checks, versioned=True, in_process=True, complete=False)
    assert runs.roll_up("f").counts == {"untested": 1, "works": 1}
