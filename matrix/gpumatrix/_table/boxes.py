"""What each named box last reported. A box that is silent or has lost its GPU fails no check."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from pytest_gpumatrix._core.records import Run, is_in_future, time_text

#: A box that lacks some of its cards for longer than this is taken to have had them removed.
_MISSED_FOR = timedelta(days=7)


@dataclass(frozen=True)
class BoxReport:
    last: Run
    lost: str  # how it has lost a GPU; empty if it has not

    @property
    def time(self) -> str:
        return f"{self.last.started[:10]} {self.last.started[11:16]} UTC"


def box_reports(runs: Sequence[Run]) -> dict[str, BoxReport]:
    """By name. `runs` come oldest first."""
    by_box: dict[str, list[Run]] = {}
    for run in runs:
        if run.box and not run.is_simulated:
            by_box.setdefault(run.box, []).append(run)
    return {name: BoxReport(own[-1], _loss(own)) for name, own in sorted(by_box.items())}


def box_problem(report: BoxReport | None, since: datetime) -> str:
    """What is wrong with a box that should have reported since then; empty if nothing is."""
    if report is None:
        return "has never reported"
    if is_in_future(report.last):
        return f"has only reports that are dated in the future ({report.time})"
    if report.last.started < time_text(since):
        return f"has not reported since {report.time}"
    return report.lost


def _loss(runs: Sequence[Run]) -> str:
    """A stack may hide cards from itself, so under a working driver each is held against its own past."""
    for run in reversed(runs):
        machine = run.machine
        if machine.driver.state == "broken":
            return f"has lost its GPU: it has {machine.hardware}"
        like = [other for other in runs if other.stack.name == run.stack.name or machine.driver.state != "ok"]
        if machine.gpus:
            like = [other for other in like if other.started >= _shortly_before(run)]
        had = max((other.machine for other in like), key=lambda other: len(other.gpus))
        if len(had.gpus) > len(machine.gpus):
            lost = "a GPU" if machine.gpus else "its GPU"
            return f"has lost {lost}: it had {had.hardware}, and has {machine.hardware}"
        if machine.gpus or not any(other.machine.gpus for other in runs):
            break
    return ""


def _shortly_before(run: Run) -> str:
    try:
        return time_text(datetime.fromisoformat(run.started[:19]).replace(tzinfo=timezone.utc) - _MISSED_FOR)
    except (ValueError, OverflowError):  # a stranger's record may hold a date that is none
        return ""
