import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from gpumatrix._execution.bisect import output
from gpumatrix._execution.bisect.binary_search import search
from gpumatrix._execution.bisect.trial import CheckResult, Place, Trial, read_trial
from pytest_gpumatrix._core.records.reader import read_record
from tests.support.records import GTX1660, H100, T4, failed, passed, scan, target, write_record

CPU = Place(target(), "measured", "CPU")
X = "t.py::test_x"


def search_in(statuses):
    """Release n has the nth status."""

    def try_release(version):
        answer = CheckResult(statuses[version.major])
        if answer.status in ("untested", "uninstallable"):
            return Trial(version, otherwise=answer)
        return Trial(version, {CPU: answer})

    return search([Version(str(number)) for number in range(len(statuses))], try_release)


@given(
    st.integers(1, 40),
    st.integers(1, 40),
    st.permutations(["works", "fails", "unsupported"]),
    st.dictionaries(st.integers(1, 78), st.sampled_from(["uninstallable", "untested", "flaky"])),
)
def test_the_change_lies_among_the_candidates_and_no_try_could_narrow_them(first, rest, order, gaps):
    statuses = [order[0]] * first + [order[1]] * rest
    gaps = {number: status for number, status in gaps.items() if number < len(statuses) - 1}
    found = search_in([gaps.get(number, status) for number, status in enumerate(statuses)])
    before, after = found.before.version.major, found.after.version.major
    assert before < first <= after
    assert not {before, after} & gaps.keys()
    assert [trial.version.major for trial in found.stepped_over] == list(range(before + 1, after))
    assert set(range(before + 1, after)) <= gaps.keys()
    assert found.outcome == ("found" if after - before == 1 else "range")
    assert len(found.trials) <= 2 + math.ceil(math.log2(len(statuses))) + len(gaps)


@pytest.mark.parametrize(
    ("statuses", "outcome", "is_complete"),
    [
        ("works fails works", "no-change", False),
        ("works fails untested", "no-answer", False),
        ("uninstallable works fails", "no-answer", False),
        ("flaky works fails", "no-answer", False),
        ("works uninstallable fails", "range", True),
        ("works untested fails", "range", False),
    ],
)
def test_outcomes_short_of_one_release(statuses, outcome, is_complete):
    found = search_in(statuses.split())
    assert (found.outcome, found.is_complete) == (outcome, is_complete)
    assert len(found.trials) == (3 if outcome == "range" else 2)


@pytest.mark.parametrize(
    ("statuses", "first", "note"),
    [
        ("works crashes crashes fails", "1", "It also changes between 1 and 3."),
        ("unsupported fails fails works", "3", "It also changes between 0 and 2."),
    ],
)
def test_a_third_status_counts_as_not_working(statuses, first, note):
    answer = output.as_data(search_in(statuses.split()), "lib", X, "base")
    assert (answer["first_changed"], answer["notes"]) == (first, [note])


def search_records(folder, releases):
    def try_release(version):
        results, options = releases[version.major]
        path = write_record(folder, results, **options)
        return read_trial(version, X, {path: read_record(path)})

    return search([Version(str(number)) for number in range(len(releases))], try_release)


def test_it_follows_the_card_on_which_the_ends_differ(tmp_path):
    box = {"cards": [GTX1660, T4]}
    good, bad = ([failed(X, card=0), result] for result in (passed(X, card=1), failed(X, card=1)))
    found = search_records(tmp_path, [(good, box), (good, box), (bad, box)])
    assert (found.place.card, str(found.after.version)) == (T4.name, "2")


def test_a_profile_counts_although_the_build_lacks_the_card(tmp_path):
    box = {
        "cards": [H100],
        "profile": "pascal",
        "packages": {"torch": "91.0+cu130"},
        "kernels": scan(torch={"6.1": "no"}),
    }
    found = search_records(tmp_path, [([failed(X)], box), ([passed(X)], box)])
    assert (found.outcome, found.place.evidence) == ("found", "emulated")


def test_a_fault_of_the_machine_is_no_answer(tmp_path):
    results = [passed(X), failed(X, "OSError: No space left on device"), failed(X)]
    found = search_records(tmp_path, [([result], {}) for result in results])
    assert "may have come earlier, in 1 (untested)" in output.conclusion(found, "lib")
