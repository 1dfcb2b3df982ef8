"""What one result says, and about which target."""

import pytest

from pytest_gpumatrix._core.records.model import Check, Compile, Result, Setback, Timing
from tests.support.records import H100, P40, T4, failed, gpu_check, passed, skipped, target

A, B = "test_a.py::test_a", "test_b.py::test_b"
UNTESTED = ("untested", None)


@pytest.mark.parametrize(
    ("result", "status"),
    [
        (passed(A), "works"),
        (passed(A, known_issue="int8-fallback-nan"), "works"),
        (failed(A), "fails"),
        (failed(A, known_issue="int8-fallback-nan"), "fails"),
        (Result(A, "crashed", 0), "crashes"),
        (Result(A, "hung", 0), "hangs"),
        (skipped(A, "floor"), "unsupported"),
        (skipped(A, "refused"), "unsupported"),
    ],
)
def test_outcome_gives_a_measured_status(runs, result, status):
    runs.add(result)
    assert runs.headline(A) == (status, "measured")


@pytest.mark.parametrize("cause", ["inapplicable", "no-gpu", "emulation", "deselected", "other", None])
def test_a_skip_is_untested_with_its_reason(runs, cause):
    runs.add(skipped(A, cause, "the reason"))
    cell = runs.cell(A)
    assert (cell.status, cell.evidence, cell.reason) == ("untested", None, "the reason")
    assert cell.applies == (cause != "inapplicable")


@pytest.mark.parametrize(
    ("issue", "link"),
    [
        ("int8-fallback-nan", "https://github.com/bitsandbytes-foundation/bitsandbytes/issues/165"),
        ("https://example.org/issues/1", "https://example.org/issues/1"),
        ("overflows, see https://example.org/issues/1.", "https://example.org/issues/1"),
        ("javascript:alert(1)", ""),
        ("it overflows", ""),
    ],
)
def test_only_http_addresses_become_links(runs, issue, link):
    runs.add(failed(A, known_issue=issue))
    assert runs.cell(A).headline.link == link
    assert runs.cell(A).headline.known_issue


def test_one_card_speaks_for_no_other_target(runs):
    runs.add(passed(A))
    works = [
        key
        for key, column in runs.table().columns.items()
        if column.cells.get(A) and column.cells[A].evidence
    ]
    assert works == [("main", target("6.1"))]
    assert runs.cell(A, "6.0").reason == "never run"


def test_each_card_of_a_mixed_box_has_its_own_cell(runs):
    runs.add(passed(A, card=1), checks=[gpu_check(A)], cards=[P40, T4], complete=False)
    assert runs.headline(A, "7.5") == ("works", "measured")
    assert "interrupted" in runs.cell(A, "6.1").reason


def test_a_test_that_asks_for_no_gpu_counts_for_the_cpu_only(runs):
    runs.add(passed(A, card=None))
    assert runs.headline(A, None) == ("works", "measured")
    assert runs.headline(A) == UNTESTED


def test_a_test_that_never_used_cuda_counts_for_the_cpu_only(runs):
    runs.add(passed(A, cuda_unused=True))
    assert runs.headline(A, None) == ("works", "measured")
    assert runs.headline(A) == UNTESTED
    assert "did no work on the card" in runs.cell(A).reason


@pytest.mark.parametrize("result", [skipped(A, "no-gpu", card=None), passed(A, card=None)])
@pytest.mark.parametrize("cards", [[], [P40]])
def test_a_gpu_check_that_got_no_card_works_nowhere(runs, result, cards):
    runs.add(result, checks=[gpu_check(A)], cards=cards)
    cells = [column.cells[A] for column in runs.table().columns.values() if A in column.cells]
    assert {(cell.status, cell.evidence) for cell in cells} == {UNTESTED}


def test_a_skip_for_want_of_a_gpu_leaves_the_cpu_roll_up_alone(runs):
    checks = [gpu_check(A, "int8"), Check(B, "int8")]
    runs.add(skipped(A, "no-gpu", card=None), passed(B, card=None), checks=checks, cards=[])
    assert runs.roll_up("int8", "cpu").counts == {"works": 1}


def test_a_profile_gives_emulated_results_that_name_the_real_card(runs):
    timed = passed(A, timings={"step": Timing(1.0, 0.1, 5)})
    runs.add(timed, passed(B, card=None), cards=[H100], profile="pascal")
    (card,) = runs.cell(A).headline.cards
    assert runs.headline(A) == ("works", "emulated")
    assert (card.name, card.timings) == (H100.name, {})
    assert runs.headline(A, "9.0") == UNTESTED
    assert runs.headline(B, None) == ("works", "emulated")


def test_no_prefetch_is_a_variant_of_the_real_capability(runs):
    runs.add(passed(A), cards=[H100], profile="no-prefetch")
    assert runs.headline(A, "9.0", variant="no-prefetch") == ("works", "emulated")
    assert runs.headline(A, "9.0") == UNTESTED


def test_wsl_is_its_own_os(runs):
    runs.add(passed(A), os="wsl")
    statuses = [runs.cell(A, os=os).status for os in ("wsl", "linux", "windows")]
    assert statuses == ["works", "untested", "untested"]


def test_a_stack_that_does_not_install_shows_without_any_checks(runs):
    runs.add(setback=Setback("stack", "no solution"))
    for cc in (None, "6.1"):
        cell = runs.cell("(install)", cc)
        assert (cell.status, cell.reason) == ("uninstallable", "no solution")


def test_a_stack_that_does_not_install_fills_the_checks_that_others_list(runs):
    runs.add(passed(A), stack="good")
    runs.add(setback=Setback("stack", "no solution"))
    assert runs.cell(A).status == "uninstallable"
    assert runs.cell(A, stack="good").status == "works"


def test_a_setback_of_the_machine_blames_no_library(runs):
    runs.add(setback=Setback("machine", "no network"))
    cell = runs.cell("(install)")
    assert (cell.status, cell.evidence, cell.reason) == ("untested", None, "no network")


def test_a_module_that_fails_at_collection_is_a_row_and_leaves_its_checks_untested(runs):
    runs.add(passed(A), stack="good")
    runs.add(failed("test_a.py", "ImportError", card=None))
    assert runs.headline("test_a.py", None) == ("fails", "measured")
    assert runs.cell(A).reason == "test_a.py was not collected"
    assert "test_a.py" not in runs.table().columns["good", target()].cells


def test_compiles_fill_no_cell_and_make_no_stack(runs):
    runs.add(compiles=[Compile("11.7", "ptxas", "9.0", False)], stack="toolkits")
    table = runs.table()
    assert (table.columns, len(table.compiles)) == ({}, 1)
