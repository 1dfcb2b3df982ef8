"""How a predicted peak is scored, and that no program is left out of the kept figures."""

import pytest

from benchmarks.peaks.__main__ import MEASURED, NAMES, PREDICTED, error, load

RAN = {"allocated": 200, "versions": {"torch": "2.11.0"}}


def test_the_error_is_relative_to_the_real_peak():
    assert error({**RAN, "allocated": 150}, RAN) == -0.25


@pytest.mark.parametrize(
    "other", [{}, {**RAN, "versions": {"torch": "2.14.1"}}], ids=["failed", "other torch"]
)
def test_a_run_that_cannot_be_compared_is_no_hit(other):
    assert error(RAN, other) is None
    assert error(other, RAN) is None


def test_every_program_has_a_prediction_and_a_measurement():
    assert set(load(PREDICTED)) == set(load(MEASURED)) == set(NAMES)
