import pytest

from pytest_gpumatrix._core.records.model import Timing
from tests.support.records import GTX1660, H100, T4, passed


def timed(median, spread=0.1, card=0):
    return passed("t.py::test_x", card, timings={"forward": Timing(median, spread, 21)})


@pytest.mark.parametrize(
    ("old", "new", "is_slowdown"),
    [
        ([timed(10)], [timed(11.5)], True),
        ([timed(10)], [timed(10.9)], False),  # under a tenth
        ([timed(10, 1)], [timed(13, 1)], False),  # within the spread of a run
        ([timed(10), timed(12)], [timed(14)], False),  # within the spread between runs
        ([timed(10), timed(10.2)], [timed(14), timed(14.1)], True),
        ([timed(10)], [timed(5)], False),
        ([timed(0, 0)], [timed(1, 0)], False),
    ],
)
def test_the_rule(sets, old, new, is_slowdown):
    for write, results in ((sets.old, old), (sets.new, new)):
        for result in results:
            write(result)
    assert sets.diff() == ({"slowdowns": 1} if is_slowdown else {})
    assert (list(sets.verdicts.values()), sets.status) == (["slower" if is_slowdown else "unchanged"], 0)


@pytest.mark.parametrize(
    ("old", "new", "card"),
    [
        ({"cards": [T4]}, {"cards": [GTX1660]}, 0),
        ({"cards": [H100], "profile": "pascal"}, {"cards": [H100], "profile": "pascal"}, 0),
        ({}, {}, None),
    ],
)
def test_only_native_times_of_one_card_model_are_compared(sets, old, new, card):
    sets.old(timed(1, card=card), **old)
    sets.new(timed(50, card=card), **new)
    assert "slowdowns" not in sets.diff()


@pytest.mark.parametrize("form", [[], ["--markdown"]])
def test_a_slowdown_is_shown_with_its_figures_and_the_rule(sets, form):
    sets.old(timed(10))
    sets.new(timed(15))
    text = sets.text(*form)
    assert all(part in text for part in ("Tesla P40", "10 ms (noise 0.1)", "15 ms", "1.50", "over 10%"))
