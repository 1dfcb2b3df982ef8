"""Several runs of one cell."""

import shutil

import pytest

from gpumatrix._base.errors import UserError
from gpumatrix._table import build, loading
from pytest_gpumatrix._core.records.model import Package, Setback, Timing
from tests.support.records import GTX1660, H100, T4, failed, gpu_check, passed, skipped, target

A, B = "test_a.py::test_a", "test_b.py::test_b"


def test_runs_that_disagree_on_one_card_are_flaky_with_counts(runs):
    for result in (passed(A), failed(A), passed(A)):
        runs.add(result)
    assert runs.headline(A) == ("flaky", "measured")
    assert "1 fails, 2 works" in runs.cell(A).reason


def test_card_models_that_disagree_show_the_worst_and_list_each(runs):
    runs.add(passed(A), cards=[T4])
    runs.add(failed(A), cards=[GTX1660])
    cell = runs.cell(A, "7.5")
    assert cell.status == "fails"
    assert {card.name: card.status for card in cell.headline.cards} == {
        T4.name: "works",
        GTX1660.name: "fails",
    }
    assert "Tesla T4: works" in cell.reason


def test_kinds_of_evidence_do_not_blend(runs):
    runs.add(failed(A))
    runs.add(passed(A), cards=[H100], profile="pascal")
    assert runs.headline(A) == ("fails", "measured")
    assert runs.cell(A).emulated_status == "works"


def test_a_measured_skip_leaves_the_headline_to_an_emulated_result(runs):
    runs.add(passed(A), cards=[H100], profile="pascal")
    runs.add(skipped(A))
    assert runs.headline(A) == ("works", "emulated")


def test_a_partial_run_adds_to_earlier_ones(runs):
    runs.add(passed(A), checks=[gpu_check(B)], complete=False)
    runs.add(skipped(A, "deselected"), failed(B))
    assert [runs.cell(check).status for check in (A, B)] == ["works", "fails"]


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        (failed(A), passed(A), "works"),
        (passed(A), failed(A), "fails"),
        (passed(A), skipped(A), "untested"),
        (passed(A), skipped(A, "deselected"), "untested"),
        (passed(A), failed(A, "OSError: No space left on device"), "untested"),
        (failed(A), skipped(A), "fails"),
    ],
)
def test_after_an_edit_a_pass_is_void_and_a_fault_stands_until_a_pass(runs, old, new, status):
    runs.add(old, suite="old")
    runs.add(new, suite="new")
    assert runs.cell(A).status == status


def test_an_old_release_of_the_built_in_suite_stays_old_when_it_is_run_later(runs):
    runs.add(passed(A), suite_name="gpumatrix", suite="new", tool="0.10.0")
    runs.add(failed(A), suite_name="gpumatrix", suite="old", tool="0.9.0")
    assert runs.cell(A).status == "works"


def test_a_newer_emulated_run_keeps_an_older_suites_measurement(runs):
    runs.add(failed(A), suite="old")
    runs.add(passed(A), suite="new", cards=[H100], profile="pascal")
    assert runs.headline(A) == ("fails", "measured")


@pytest.mark.parametrize("newer", ["2.1", Package("2.0", cuda="12.6"), Package("2.0", source="git:abc")])
def test_a_label_shows_its_newest_identity_for_each_target(runs, newer):
    runs.add(passed(A), passed(B), packages={"lib": "2.0"})
    runs.add(passed(A), packages={"lib": "2.0"}, cards=[T4])
    runs.add(failed(A), packages={"lib": newer})
    table = runs.table()
    assert [runs.cell(check).status for check in (A, B)] == ["fails", "untested"]
    assert runs.cell(A, "7.5").status == "works"
    assert table.columns["main", target("7.5")].stack.packages == {"lib": Package("2.0")}
    assert table.columns["main", target("6.1")].stack.packages != {"lib": Package("2.0")}
    assert [c.cells[A].status for c in table.replaced if c.target == target("6.1")] == ["works"]


def test_labels_stay_apart(runs):
    runs.add(passed(A), stack="base")
    runs.add(failed(A), stack="candidate")
    assert [runs.cell(A, stack=label).status for label in ("base", "candidate")] == ["works", "fails"]


def test_a_setback_of_the_machine_hides_no_earlier_result(runs):
    runs.add(passed(A), packages={"lib": "2.0"})
    runs.add(setback=Setback("machine", "no network"))
    column = runs.table().columns["main", target("6.1")]
    assert (column.cells[A].status, column.setback.reason) == ("works", "no network")
    assert column.stack.packages == {"lib": Package("2.0")}


def test_a_newer_stack_that_does_not_install_replaces_the_old_and_is_replaced_in_turn(runs):
    runs.add(passed(A), packages={"lib": "2.0"})
    runs.add(setback=Setback("stack", "cannot import"), packages={"lib": "3.0"})
    assert runs.cell(A).status == "uninstallable"
    runs.add(passed(A), packages={"lib": "3.0"})
    assert runs.cell(A).status == "works"
    assert runs.table().columns["main", target("6.1")].setback is None


def test_a_module_that_is_collected_again_loses_its_failure(runs):
    runs.add(failed("test_a.py", "SyntaxError", card=None), suite="old")
    runs.add(passed(A), suite="new")
    assert list(runs.table().checks) == [A]


def test_timings_are_kept_for_each_card_model(runs):
    runs.add(passed(A, timings={"step": Timing(1.0, 0.1, 5)}), cards=[T4])
    runs.add(passed(A, timings={"step": Timing(9.0, 0.1, 5)}), cards=[GTX1660])
    medians = {card.name: card.timings["step"][0].median_ms for card in runs.cell(A, "7.5").headline.cards}
    assert medians == {T4.name: 1.0, GTX1660.name: 9.0}


@pytest.mark.parametrize("name", ["0-first.jsonl", "z-last.jsonl"])
def test_copies_of_a_record_count_once_even_if_cut_off(runs, name):
    path = runs.add(passed(A), passed(B))
    shutil.copy(path, runs.folder / "copy.jsonl")
    (runs.folder / name).write_bytes(path.read_bytes()[:-50])
    assert [runs.cell(check).headline.cards[0].counts for check in (A, B)] == [{"works": 1}] * 2


def test_an_altered_copy_is_refused_with_both_names(runs):
    path = runs.add(failed(A))
    (runs.folder / "altered.jsonl").write_bytes(path.read_bytes().replace(b'"failed"', b'"passed"'))
    with pytest.raises(UserError, match=f"altered.jsonl: has the run id of .*{path.name}"):
        runs.table()


def test_records_are_found_at_any_depth_and_under_an_attachments_name(runs):
    (runs.folder / "lab").mkdir(parents=True)
    runs.add(passed(A)).rename(runs.folder / "lab" / "RUN.JSONL.txt")
    (runs.folder / "README.md").write_text("Records.")
    assert runs.cell(A).status == "works"


@pytest.mark.parametrize(
    ("module", "limit"), [(loading, "RECORD_LIMIT"), (loading, "RESULT_LIMIT"), (build, "CELL_LIMIT")]
)
def test_limits_are_enforced(runs, monkeypatch, module, limit):
    runs.add(passed(A))
    runs.add(passed(A))
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(UserError, match="one table takes"):
        runs.table()


def test_a_pass_does_not_outlive_the_edit_that_broke_its_module(runs):
    runs.add(passed("a.py::test_a"), passed("b.py::test_b"), suite="v1")
    runs.add(passed("a.py::test_a"), failed("b.py", "ImportError", card=None), suite="v2")
    cell = runs.cell("b.py::test_b")
    assert cell.status == "untested"
    assert cell.reason.endswith("b.py was not collected")
