"""Known issues whose condition holds for a test, and what they make of its reports."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

import pytest

from .observation import observe


@dataclass(frozen=True)
class Expectation:
    reason: str
    outcome: str  # fails, crashes or hangs
    match: re.Pattern[str]
    on_checkout: bool = False  # a library in question is a path or git build, which may hold the fix


def excuse(report: pytest.TestReport, expected: Iterable[Expectation], outcome: str, symptom: str) -> None:
    """Makes a failed report an expected failure, if it shows the symptom of a known issue."""
    for expectation in expected:
        if expectation.outcome == outcome and expectation.match.search(symptom):
            report.outcome = "skipped"
            report.wasxfail = expectation.reason
            observe(report, known_issue=expectation.reason)
            return


def judge_pass(report: pytest.TestReport, expected: list[Expectation]) -> None:
    """A pass where a failure was expected is a fix on a checkout, and a stale marker anywhere else."""
    stale = [expectation for expectation in expected if not expectation.on_checkout]
    reason = (stale or expected)[0].reason
    observe(report, known_issue=reason, unexpected_pass=True, fixed=not stale)
    if stale:
        report.outcome = "failed"
        report.longrepr = f"[XPASS(strict)] this passed, so narrow or remove its known issue: {reason}"


def symptom_of(error: BaseException | None) -> str:
    """The messages of an exception and its causes. Not the traceback, whose source lines hold the marker."""
    chain: list[BaseException] = []
    while error is not None and not any(error is earlier for earlier in chain):
        chain.append(error)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return "\n".join(f"{type(link).__name__}: {_message(link)}" for link in chain)


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<unprintable>"
