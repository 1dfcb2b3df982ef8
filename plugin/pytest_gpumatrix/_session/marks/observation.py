"""What the process that runs a test attaches to its reports, for the process that writes the record."""

from __future__ import annotations

from typing import Any

import pytest

_ATTRIBUTE = "gpumatrix"


def observe(report: pytest.TestReport | pytest.CollectReport, **facts: Any) -> None:
    """Only plain values, since reports travel between processes."""
    vars(report).setdefault(_ATTRIBUTE, {}).update(facts)


def observed(report: pytest.TestReport | pytest.CollectReport) -> dict[str, Any]:
    facts: dict[str, Any] = getattr(report, _ATTRIBUTE, {})
    return facts


def summary_of(report: pytest.TestReport) -> dict[str, Any]:
    """Enough for `from_summary` to rebuild a report that was never logged."""
    summary = {"when": report.when, "outcome": report.outcome, "duration": report.duration}
    expected = {"wasxfail": report.wasxfail} if hasattr(report, "wasxfail") else {}
    return {**summary, **expected, "longrepr": report.longreprtext, _ATTRIBUTE: observed(report)}


def from_summary(summary: dict[str, Any], teardown: pytest.TestReport) -> pytest.TestReport:
    return pytest.TestReport(teardown.nodeid, teardown.location, {}, **summary)
