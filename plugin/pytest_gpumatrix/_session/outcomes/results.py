"""One result from all the reports of a test. pytest's own word for the call phase is not enough."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Union

import pytest

from ..._core.machine_faults import fault_in_error
from ..._core.records import Result, Timing
from ..marks import Usage, observed, traceback_of

Report = Union[pytest.TestReport, pytest.CollectReport]


def result_of(reports: Sequence[Report], check: str, card: int | None, *, ran: bool) -> Result:
    """`check` and `card` are as planned. `ran` is whether the test's body was called."""
    facts: dict[str, Any] = {}
    for report in reports:
        facts.update(observed(report))
    result = Result(
        facts.get("check", check),
        "passed",
        facts.get("card", card),
        seconds=sum(getattr(report, "duration", 0.0) for report in reports),
        notes=tuple(facts.get("notes", ())),
    )
    failures = [report for report in reports if _is_failure(report)]
    skips = [report for report in reports if report.skipped]
    usage = Usage(**facts.get("usage", {}))
    if usage.doubts:
        result.outcome, result.cause, result.reason = "skipped", "emulation", "; ".join(usage.doubts)
    elif "death" in facts:
        _describe_failure(result, next(report for report in reports if "death" in observed(report)))
        result.outcome = facts["death"]
    elif "doubt" in facts and (failures or not skips or facts.get("cause") == "emulation"):
        result.outcome, result.cause, result.reason = "skipped", facts.get("cause", "other"), facts["doubt"]
    elif failures and failures[0].failed and "missing" in observed(failures[0]):
        result.outcome, result.cause, result.reason = "skipped", "other", observed(failures[0])["missing"]
        result.no_answer = "set-up"
    elif failures:
        _describe_failure(result, _telling_failure(failures))
    elif skips:
        result.outcome, result.cause = "skipped", facts.get("cause", "other")
        result.reason = facts.get("reason") or _skip_reason(skips[-1])
    elif not ran:
        result.outcome, result.cause, result.reason = "skipped", "deselected", "only its fixtures were run"
    elif not facts.get("proved"):
        result.outcome, result.cause = "skipped", "other"
        result.reason = facts.get("unproved", "the plugin did not see it run")
    else:
        result.reason, result.known_issue = facts.get("proviso", ""), facts.get("known_issue")
        result.timings = {name: Timing(*figures) for name, figures in facts.get("timings", {}).items()}
    if result.outcome == "skipped":
        result.no_answer = result.no_answer or facts.get("no_answer")
    result.confirmed = result.outcome == "passed" and facts.get("confirmed", False)
    result.cuda_unused = result.outcome != "skipped" and facts.get("cuda_unused", False)
    if result.card is not None:
        _add_usage(result, usage)
    return result


def _add_usage(result: Result, usage: Usage) -> None:
    result.launches, result.peak_memory = usage.launches, usage.peak_memory
    result.stand_ins, result.dropped = tuple(usage.substituted), tuple(usage.dropped)
    result.pinned_memory = usage.managed_diverted
    notes = []
    if usage.obstacles and result.outcome in ("failed", "crashed", "hung"):
        result.out_of_memory = usage.out_of_memory
        result.reason = f"{result.reason} (on this card, {usage.obstacles[0]})"
        notes += [f"on this card, {obstacle}" for obstacle in usage.obstacles]
    elif result.outcome == "passed":
        notes += [f"it went on although, on this card, {obstacle}" for obstacle in usage.obstacles]
    if libraries := ", ".join(sorted(usage.substituted)):
        notes.append(f"the real GPU's code ran in place of the card's in {libraries}")
    if usage.managed_diverted:
        notes.append("its managed memory was served from pinned host memory")
    result.notes += tuple(notes)


def _is_failure(report: Report) -> bool:
    if report.skipped:  # an expected failure arrives as a skip
        return hasattr(report, "wasxfail") and not _xfail_reason(report).startswith("[NOTRUN]")
    passed_against_expectation = isinstance(report.longrepr, str) and report.longrepr.startswith("[XPASS")
    return not report.passed and not passed_against_expectation


def _telling_failure(failures: Sequence[Report]) -> Report:
    """The first, unless the machine caused that and another subtest failed by itself."""
    peers = [report for report in failures if report.when == failures[0].when]
    own = (report for report in peers if not fault_in_error(observed(report).get("error", "")))
    return next(own, failures[0])


def _describe_failure(result: Result, report: Report) -> None:
    facts = observed(report)
    text = facts.get("traceback") or traceback_of(report)
    errors = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
    crash = getattr(report.longrepr, "reprcrash", None)
    reason = facts.get("symptom") or getattr(crash, "message", None) or (errors[-1] if errors else text)
    result.outcome, result.reason, result.detail = "failed", reason, text
    result.error = facts.get("error", reason)
    if "death" not in facts and (errors_shown := facts.get("stderr", report.capstderr.strip())):
        result.detail = f"Error output:\n{errors_shown[-1500:]}\n\n{text}"
    if report.skipped:
        result.known_issue = facts.get("known_issue") or _xfail_reason(report) or "xfail"


def _xfail_reason(report: Report) -> str:
    return str(report.wasxfail).removeprefix("reason: ")  # which pytest 7 puts in front


def _skip_reason(report: Report) -> str:
    if hasattr(report, "wasxfail"):
        return f"not run: {_xfail_reason(report).removeprefix('[NOTRUN]').strip()}"
    reason = report.longrepr[2] if isinstance(report.longrepr, (tuple, list)) else report.longreprtext
    reason = str(observed(report).get("skip_text", reason))
    return ("a subtest was skipped: " if hasattr(report, "context") else "") + reason.removeprefix(
        "Skipped: "
    )
