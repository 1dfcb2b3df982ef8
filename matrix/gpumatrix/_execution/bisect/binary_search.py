"""The search itself. It knows releases only through their trials."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from packaging.version import Version

from ..._table import PASSES, Status
from .trial import CheckResult, Place, Trial

_NO_ANSWER: tuple[Status, ...] = ("uninstallable", "untested", "flaky")
Outcome = Literal["found", "range", "no-change", "no-answer"]


@dataclass
class Search:
    releases: Sequence[Version]  # oldest first, with both ends
    before: Trial  # the newest release that is known to be like the older end
    after: Trial  # the oldest that is known to be like the newer end
    place: Place | None
    trials: list[Trial] = field(default_factory=list)  # in the order tried, so the ends come first

    @property
    def ends(self) -> list[Trial]:
        return self.trials[:2]

    @property
    def stepped_over(self) -> list[Trial]:
        """The releases without an answer at which the change may lie too."""
        between = (trial for trial in self.trials if self.before.version < trial.version < self.after.version)
        return sorted(between, key=lambda trial: trial.version)

    @property
    def outcome(self) -> Outcome:
        statuses = [self.answer(end).status for end in self.ends]
        if any(status in _NO_ANSWER for status in statuses):
            return "no-answer"
        if statuses[0] == statuses[1]:
            return "no-change"
        return "range" if self.stepped_over else "found"

    @property
    def is_complete(self) -> bool:
        """Nothing more can be learnt: nobody can have a release that does not install."""
        left = {self.answer(trial).status for trial in self.stepped_over}
        return self.outcome in ("found", "range") and left <= {"uninstallable"}

    def answer(self, trial: Trial) -> CheckResult:
        """A file that does not import counts only where that is what is looked for."""
        if trial.module and any(end.module for end in self.ends):
            return trial.module
        return trial.at(self.place)

    def is_like_older_end(self, status: Status) -> bool:
        """Where one end works, all that matters is whether a release works."""
        older, newer = (self.answer(end).status for end in self.ends)
        return status not in PASSES if newer in PASSES else status == older


def search(releases: Sequence[Version], try_release: Callable[[Version], Trial]) -> Search:
    older, newer = try_release(releases[0]), try_release(releases[-1])
    state = Search(releases, older, newer, _telling_place(older, newer), [older, newer])
    if state.outcome in ("no-answer", "no-change"):
        return state
    untried = list(releases[1:-1])
    while untried:
        trial = try_release(untried.pop(len(untried) // 2))
        state.trials.append(trial)
        status = state.answer(trial).status
        if status in _NO_ANSWER:
            continue
        if state.is_like_older_end(status):
            state.before = trial
        else:
            state.after = trial
        untried = [version for version in untried if state.before.version < version < state.after.version]
    return state


def _telling_place(older: Trial, newer: Trial) -> Place | None:
    """On a box with several card models, the first on which the ends differ."""

    def rank(place: Place) -> tuple[bool, bool]:
        statuses = {older.at(place).status, newer.at(place).status}
        return bool(statuses.intersection(_NO_ANSWER)), len(statuses) == 1

    return min([*older.answers, *newer.answers], key=rank, default=None)
