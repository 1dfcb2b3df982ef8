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
