"""What the workers collect. On a box with mixed cards each model is asked, since they may not agree."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import pytest

from .._core.hardware import Machine
from .._session.marks import Listing
from .relay import Death, Relay, death_reports, lost_reports, uncollected_reports
from .schedule import Cards, Task, match_ids


class Collection:
    """Keeps everything by kind of worker, as `Schedule.kind` gives it."""

    def __init__(self, machine: Machine, relay: Relay) -> None:
        self._relay = relay
        self.kinds: list[Cards] = [(first,) for first in machine.models] or [()]
        self._listings: dict[Cards, Listing] = {}
        self._deaths: dict[Cards, dict[str, Death]] = defaultdict(dict)  # collectors that ended a worker
        self._reports: dict[Cards, dict[str, pytest.CollectReport]] = defaultdict(dict)  # errors and skips
        #: The tests of all models, once each has answered.
        self.listing: Listing | None = None

    def fatal_collectors(self, kind: Cards) -> frozenset[str]:
        return frozenset(self._deaths[kind])

    def add_death(self, kind: Cards, collector: str, death: Death) -> None:
        self._deaths[kind][collector] = death

    def add_report(self, kind: Cards, report: pytest.CollectReport) -> None:
        self._reports[kind][report.nodeid] = report

    def add_listing(self, kind: Cards, listing: Listing) -> None:
        self._listings.setdefault(kind, listing)
        if self.listing is None and all(kind in self._listings for kind in self.kinds):
            self.listing = _merged([self._listings[kind] for kind in self.kinds])
            self.relay_problems()
            self._relay.collected(self.listing)

    def relay_problems(self) -> None:
        """Those of a module that another model did collect are left to its tests, which name the card."""
        listed = [entry.nodeid for entry in self.listing.entries if entry.runs] if self.listing else []

        def has_no_tests(collector: str) -> bool:
            return len(self.kinds) == 1 or not any(_holds(collector, nodeid) for nodeid in listed)

        for kind in self.kinds:
            for collector, death in self._deaths[kind].items():
                if has_no_tests(collector):
                    self._relay.collector_died(collector, death)
        reports = [report for kind in self.kinds for report in self._reports[kind].values()]
        for report in sorted(reports, key=lambda report: not report.failed):
            if has_no_tests(report.nodeid):
                self._relay.collect_report(report)

    def reports_of_missing(self, kind: Cards, task: Task) -> list[pytest.TestReport]:
        """For a listed test that a worker of this kind has not collected."""
        for collector, death in self._deaths[kind].items():
            if _holds(collector, task.entry.nodeid):
                return death_reports(task, death, "setup", 0, ())
        for collector, report in self._reports[kind].items():
            if _holds(collector, task.entry.nodeid):
                return uncollected_reports(task, report.longrepr, failed=report.failed)
        first = self._listings.get(kind)
        if first and not any(entry.key == task.entry.key and entry.runs for entry in first.entries):
            return uncollected_reports(
                task, (task.entry.location[0], 1, "Skipped: not collected for this card")
            )
        return lost_reports(task, "setup", "the worker for this card did not collect the test")


def _holds(collector: str, nodeid: str) -> bool:
    return nodeid.startswith((f"{collector}::", f"{collector}/"))


def _merged(listings: list[Listing]) -> Listing:
    first, *others = listings
    entries = {entry.key: entry for entry in first.entries}
    for other in others:
        matched = set(match_ids(list(entries), [entry.key for entry in other.entries]).values())
        for entry in other.entries:
            if entry.key not in matched or (
                entry.runs and entry.key in entries and not entries[entry.key].runs
            ):
                entries[entry.key] = entry
    return replace(first, entries=list(entries.values()))
