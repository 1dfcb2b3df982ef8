"""The data holds together: a new wording that is misspelt fails here, not on a user's log."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpumatrix
from gpumatrix._answers.explain.case import Case
from gpumatrix._answers.explain.error_source import ErrorSource
from gpumatrix._answers.explain.phrases import Block, Excerpt
from gpumatrix._answers.explain.programs import programs
from gpumatrix._answers.explain.rules import RULES
from gpumatrix._answers.explain.sentences import fill_in
from gpumatrix._answers.explain.setting import Setting
from gpumatrix._answers.explain.wordings import clues, kinds, refusal_meanings, wordings
from pytest_gpumatrix._core.capability import Capability
from pytest_gpumatrix._core.facts.condition import Condition
from pytest_gpumatrix._core.facts.faults import known_issues

MEANINGS = [meaning for wording in wordings() for meaning in wording.meanings]
MEANINGS += [meaning for meanings in refusal_meanings().values() for meaning in meanings]


def test_every_kind_is_documented():
    page = (Path(__file__).parents[4] / "docs/reference/explain.md").read_text(encoding="utf-8")
    assert [kind for kind in kinds() if f"| `{kind}` |" not in page] == []


def test_every_phrase_matches_what_it_spells():
    for wording in wordings():
        for phrase, source in wording.says.items():
            assert re.match(r"https://|[\w. -]+: \w", source), phrase
            example = re.sub(r"\(([^|()]*)[^()]*\)", r"\1", phrase)
            assert not set("()") & set(example), phrase
            example = example.replace("...", " some words ").replace("<name>", "name").replace("#", "12")
            assert Block(example).find(phrase), phrase


def test_readings_name_only_what_exists():
    used = set()
    for meaning in MEANINGS:
        used.update(meaning.needs, meaning.unless)
        levels = {meaning.confidence, meaning.if_no_version or "none", meaning.if_unknown, meaning.if_not}
        assert levels <= {"proven", "likely", "possible", "none"}
        assert meaning.role in ("error", "warning", "symptom")
        assert {meaning.package, meaning.usually} <= {"", "?", "author", *programs()}
        assert meaning.rule in ("", *RULES)
        assert meaning.known_issue in ("", *known_issues())
        Condition.parse(meaning.when)
        if meaning.floor:
            assert meaning.floor in {floor.feature for floor in programs()[meaning.package].entry.floors}
    assert used - set(programs()) <= set(clues())
    assert set(clues()) - used == {"cudnn", "msvc", "python", "torch-lacks-card"}  # the judges read these


@pytest.mark.parametrize("cc", [None, Capability(3, 7), Capability(6, 1), Capability(12, 0)])
def test_no_fix_asks_for_an_open_ended_upgrade(cc):
    for meaning in MEANINGS:
        case = Case(meaning, "likely", Excerpt("", ""), Setting(cc), set(), ErrorSource(programs()["torch"]))
        text = fill_in(f"{meaning.cause} {meaning.fix}", case)
        assert not re.search(r"[{}]|upgrade| -U |latest|>=", text), text


def test_every_confirming_check_is_in_the_suite():
    suite = Path(gpumatrix.__file__).parent / "suite"
    source = "".join(path.read_text(encoding="utf-8") for path in suite.rglob("test_*.py"))
    for confirm in {meaning.confirm for meaning in MEANINGS} - {"{doctor}", "{scan}", "nvidia-smi"}:
        assert re.search(rf"def \w*{confirm.removeprefix('{check} -- -k ')}\w*\(", source), confirm


def test_each_program_s_own_fix_can_be_filled_in():
    for program in programs().values():
        case = Case(
            MEANINGS[0], "likely", Excerpt("", ""), Setting(Capability(6, 1)), set(), ErrorSource(program)
        )
        assert set(program.inside) <= set(programs())
        assert not [fix for fix in program.fixes.values() if "{" in fill_in(fix, case)]


@given(st.integers(0, 7), st.text("abc 1_", min_size=1, max_size=20))
def test_the_index_of_a_long_block_never_hides_words(shift, words):
    assert Block("z" * (2**13 + shift) + words + "zzz").holds(words)
