"""Follows jobs, shows their progress, and collects each when it ends."""

from __future__ import annotations

import time
from contextlib import suppress

from ..._base import RunError, UserError
from ..runner import Outcome, say
from ..stacks import Workspace
from . import scheduler
from .endings import outcomes_of
from .hardware import remember
from .on_node import Report
from .scheduler import SlurmError, State
from .tickets import Ticket

_LONGEST_PAUSE = 15  # seconds; the controller serves the whole cluster
_OUTAGE_SECONDS = 600
_FILE_LAG_SECONDS = 70  # NFS may show a folder as it was a minute ago
_ENDING_SECONDS = 90


class Watch:
    def __init__(self, workspace: Workspace, outcomes: dict[str, Outcome]) -> None:
        self.tickets: list[Ticket] = []
        self._workspace, self._outcomes = workspace, outcomes
        self._began = self._answered = time.monotonic()
        self._shown: dict[str, tuple[State, str, float]] = {}  # by job name: state, line and time
        self._ended: dict[str, float] = {}
        self._complained = False

    def add_outcome(self, label: str, outcome: Outcome) -> None:
        self._outcomes[label] = outcome
        say(f"{label}: {outcome.summary}")

    def wait(self) -> None:
        """Until something may have changed."""
        time.sleep(min(max((time.monotonic() - self._began) / 10, 0.5), _LONGEST_PAUSE))
        self.look()

    def look(self) -> None:
        try:
            states = scheduler.states([ticket.name for ticket in self.tickets])
        except SlurmError as error:
            self._bear_with(error)
            return
        self._answered, self._complained = time.monotonic(), False
        for ticket in list(self.tickets):
            state = states[ticket.name]
            if not state.has_ended:
                self._show(ticket, state)
            elif self._has_arrived(ticket, state, report := Report.read(ticket.folder)):
                self._collect(ticket, state, report)

    def cancel(self) -> None:
        """Waits a little for the jobs to end, so that the table has all that they finished."""
        ids = [ticket.id for ticket in self.tickets]
        if not ids:
            return
        say(f"Cancelling job{'s' * (len(ids) > 1)} {', '.join(ids)}")
        try:
            scheduler.cancel(ids)
        except SlurmError as error:
            say(f"{error}. The jobs may go on; end them with: scancel {' '.join(ids)}")
            return
        self.let_end()

    def let_end(self) -> None:
        """For jobs that are ending. One that is stuck in its node's driver may never get there."""
        self._began = time.monotonic()
        while self.tickets and time.monotonic() - self._began < _ENDING_SECONDS:
            self.wait()

    def _bear_with(self, error: SlurmError) -> None:
        if not self._complained:
            self._answered, self._complained = time.monotonic(), True
            say(f"{error}; trying again")
        if time.monotonic() - self._answered >= _OUTAGE_SECONDS:
            raise RunError(
                f"{error}. The jobs go on, and `gpumatrix run --slurm --collect` gets their results"
            )

    def _has_arrived(self, ticket: Ticket, state: State, report: Report) -> bool:
        """Whether this node sees what a job has written."""
        ended_by_itself = state.name in ("COMPLETED", "FAILED")
        lacks_report = ended_by_itself and not report.is_final and not ticket.failed_to_start()
        lacks_record = ended_by_itself and any(o.record and not o.record.exists() for o in report.outcomes)
        if not (lacks_report or lacks_record):
            return True
        if ticket.name not in self._ended:
            say(f"{ticket.title}: job {ticket.id} has ended; waiting for its files to show")
        return time.monotonic() - self._ended.setdefault(ticket.name, time.monotonic()) >= _FILE_LAG_SECONDS

    def _collect(self, ticket: Ticket, state: State, report: Report) -> None:
        self.tickets.remove(ticket)
        if report.machine:
            with suppress(UserError):  # the next run probes again
                remember(ticket.node, self._workspace, report.machine)
        outcomes = outcomes_of(ticket, state, report)
        for label, outcome in outcomes.items():
            self.add_outcome(label, outcome)
        if any(outcome.status for outcome in outcomes.values()) and ticket.log.exists():
            say(f"  log: {ticket.log}")
        ticket.close()

    def _show(self, ticket: Ticket, state: State) -> None:
        before, last_line, when = self._shown.get(ticket.name, (None, "", 0))
        if state == before and time.monotonic() - when < _LONGEST_PAUSE:
            return
        line = "queued" if state.name == "PENDING" else state.name.lower()
        if state.name == "PENDING" and state.reason not in ("", "None"):
            line += f" ({state.reason})"
        elif state.name == "RUNNING" and (log := ticket.log_lines()):
            line += f": {' '.join(log[-1].split())[-80:]}"
        if line != last_line and state.name != "COMPLETING":
            say(f"{ticket.title}: job {ticket.id} is {line}")
        self._shown[ticket.name] = (state, line, time.monotonic())
