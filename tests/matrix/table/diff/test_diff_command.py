import re

import pytest

from gpumatrix._cli import main
from tests.support.hostile import write_hostile_record
from tests.support.records import H100, T4, failed, passed, write_record

X = "t.py::test_x"


def test_it_ends_with_one_verdict_for_each_target(sets):
    for stack in ("a", "b"):
        sets.old(passed(X), stack=stack)
        sets.new(failed(X) if stack == "b" else passed(X), stack=stack)
    sets.old(failed(X), cards=[T4], stack="a")
    sets.new(passed(X), cards=[T4], stack="a")
    text = sets.text()
    assert "pascal 6.1 linux, Tesla P40, stack b: works -> fails (measured)" in text
    assert text.splitlines()[-3:] == [
        "Verdicts:",
        "  pascal 6.1 linux  regressed: 1 regression; 2 compared (measured)",
        "  turing 7.5 linux  improved: 1 fix; 1 compared (measured)",
    ]
    assert sets.text("--markdown").splitlines()[-1].startswith("| turing 7.5 linux | **improved** |")
    assert sets.status == 1


def test_two_files_with_one_stack_each_are_compared_whatever_their_names(sets):
    text = sets.command(sets.old(failed(X), stack="base"), sets.new(passed(X), stack="fix"))
    assert "Stack base -> fix" in text
    assert ("No regression, 1 fix." in text, sets.status) == (True, 0)


def test_a_stack_on_one_side_only(sets):
    sets.old(passed(X), stack="both")
    sets.old(passed(X), stack="dropped")
    sets.new(passed(X), stack="both")
    sets.new(failed(X), stack="added")
    assert sets.diff() == {"lost_coverage": 1, "new_failures": 1}
    assert sets.data["lost_coverage"][0]["new"]["reason"] == "the stack has no records"
    assert (sets.diff("--stacks", "both", "both"), sets.status) == ({}, 0)
    assert sets.diff("--stacks", "dropped", "added") == {"regressions": 1}


def test_a_target_narrows_it(sets):
    sets.old(passed(X))
    sets.old(passed(X), cards=[H100])
    sets.new(passed(X))
    assert sets.diff() == {"lost_coverage": 1}
    assert (sets.diff("--target", "P40"), sets.verdicts) == ({}, {"pascal 6.1 linux": "unchanged"})


def test_a_cut_off_record_loses_its_passes(sets):
    sets.old(passed(X), passed("t.py::test_y"))
    record = sets.new(passed(X), passed("t.py::test_y"), complete=False)
    record.write_bytes(record.read_bytes()[:-20])
    assert sets.diff() == {"lost_coverage": 1}
    assert "interrupted" in sets.data["lost_coverage"][0]["new"]["reason"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["old"], "give a second set of records, or --stacks BASE CANDIDATE; old has alpha, beta"),
        (["old", "new"], "no stack is on both sides"),
        (["old", "--stacks", "alpha", "betta"], "old: unknown stack 'betta'; did you mean 'beta'?"),
        (["old", "--stacks", "beta", "beta"], "names 'beta' twice"),
        (["old", "old", "--target", "volta"], "neither side was run on volta"),
        (["old", "missing"], "missing: no such file or folder"),
        (["old", "empty"], "empty: holds no run record"),
        (["old", "notes.txt"], "notes.txt"),
    ],
)
def test_bad_input(sets, monkeypatch, words, message):
    monkeypatch.chdir(sets.root)
    sets.old(passed(X), stack="alpha")
    sets.old(passed(X), stack="beta")
    sets.new(passed(X), stack="gamma")
    (sets.root / "empty").mkdir()
    (sets.root / "notes.txt").write_text("no record\n", encoding="utf-8")
    assert (sets.command(*words, "--json"), sets.status) == ("", 2)
    assert message in sets.error


def test_text_in_a_record_stays_text(sets):
    sets.old(passed("t.py::test_timed"))
    write_hostile_record(sets.root / "new")
    text, markdown = sets.text(), sets.text("--markdown")
    assert "onerror" in text
    assert not re.search("[\x1b\u202e]", text + markdown)
    assert "onerror" in markdown
    assert not re.search(r"<(?!br>)|(?<!\\)[\[`]|@", markdown)
    widths = {len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines() if line.startswith("|")}
    assert widths == {4, 5}


def test_a_candidates_edit_of_the_tests_hides_no_regression(tmp_path, capsys):
    write_record(tmp_path, [passed("test_a.py::test_a")], stack="base", suite="v1", versioned=True)
    write_record(tmp_path, [failed("test_a.py::test_a")], stack="fix", suite="v2", versioned=True)
    assert main(["diff", str(tmp_path), "--stacks", "base", "fix"]) == 1
    assert "1 regression" in capsys.readouterr().out


def test_markdown_fits_a_comment_and_json_holds_everything(sets):
    checks = [f"t.py::test_{number}" for number in range(1500)]
    sets.old(*map(passed, checks))
    sets.new(*(failed(check, f"{check} is {'very ' * 50}wrong") for check in checks))
    markdown = sets.text("--markdown")
    assert len(markdown) < 65_536
    assert "more, which `--json` lists" in markdown
    assert "**regressed** | 1,500 regressions" in markdown
    assert sets.diff() == {"regressions": 1500}
