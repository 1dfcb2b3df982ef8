"""The words of a recorded failure."""

from __future__ import annotations

import re

from pytest_gpumatrix._core.machine_faults import without_handled

_RAISED = re.compile(r"^E {2,}(.*)", re.MULTILINE)


def error_message(reason: str, detail: str) -> str:
    """What was raised or printed, without the source lines that pytest's tracebacks quote."""
    detail = without_handled(detail)
    raised = _RAISED.findall(detail) or [line for line in detail.splitlines() if line[:1] not in " >"]
    return "\n".join([reason, *raised])
