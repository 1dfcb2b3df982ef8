"""Turns the known issues into markers for the checks that hold their triggers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import pytest

from pytest_gpumatrix._core.facts import known_issues
from pytest_gpumatrix._core.hardware import find_nvcc, nvcc_version


def known_issue_markers(check: pytest.Function) -> Iterator[pytest.MarkDecorator]:
    """An issue names a whole function, or one of its parameters as in `test_name[llama]`."""
    parameters = check.name.partition("[")[2].rstrip("]").split("-")
    names = {check.originalname, *(f"{check.originalname}[{word}]" for word in parameters)}
    on_a_card = check.get_closest_marker("hardware") is not None
    for issue in known_issues().values():
        if names.isdisjoint(issue.checks) or (issue.condition.is_about_a_card and not on_a_card):
            continue
        when = issue.when_built_with(_toolkit()) if issue.is_about_the_toolkit else issue.when
        if when is not None:
            yield pytest.mark.known_issue(issue.id, match=issue.match, outcome=issue.outcome, **when)


@cache
def _toolkit() -> str | None:
    nvcc = find_nvcc()
    return nvcc_version(nvcc) if nvcc else None
