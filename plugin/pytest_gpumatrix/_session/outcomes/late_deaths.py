"""A process or a shared fixture that ends badly spoils the earlier passes that rest on it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Optional

from ..._core.proof import Witnessed, prove_pass
from ..._core.records import Result

#: A check and its card.
ResultKey = tuple[str, Optional[int]]


class ProcessHistory:
    """As much of the results of one pytest process as a later death would change."""

    def __init__(self, results: Iterable[Result] = ()) -> None:
        self._last: Result | None = None  # of a test that ran
        self._passes: dict[ResultKey, Result] = {}
        #: The passes by what they rest on: a shared fixture's name, or the id of a process that ran on.
        self.resting_on: dict[int | str, list[ResultKey]] = {}
        for result in results:
            self.add(result)

    def add(self, result: Result, rests_on: Iterable[int | str] = ()) -> None:
        if result.outcome != "skipped":
            self._last = result
        if result.outcome == "passed":
            self._passes[result.check, result.card] = result
            for ground in rests_on:
                self.resting_on.setdefault(ground, []).append((result.check, result.card))

    def after_own_death(self, death: Result) -> Iterator[Result]:
        """The last test takes the fault, as it does for the teardown of a session's fixtures."""
        reason = f"it passed, but its process did not end well: {death.reason}"
        for passed in self._passes.values():
            yield _as(passed, death if passed is self._last else _spoiled(reason))

    def after_other_deaths(self, deaths: Iterable[tuple[int, str]]) -> Iterator[Result]:
        """Of processes that the tests started, each with its id."""
        for pid, words in deaths:
            yield from self._spoil(self.resting_on.pop(pid, ()), prove_pass(Witnessed(deaths=[words])).reason)

    def after_bad_teardown(self, passes: Iterable[ResultKey], fault: Result) -> Iterator[Result]:
        """The test whose teardown ended their shared fixtures has the fault itself."""
        reason = f"it passed, but the teardown of its shared fixtures went wrong: {fault.reason}"
        return self._spoil(passes, reason)

    def take_resting_on(self, fixtures: Iterable[str]) -> list[ResultKey]:
        return [key for fixture in fixtures for key in self.resting_on.pop(fixture, ())]

    def _spoil(self, passes: Iterable[ResultKey], reason: str) -> Iterator[Result]:
        for key in passes:
            if passed := self._passes.pop(key, None):
                yield _as(passed, _spoiled(reason))


def _spoiled(reason: str) -> Result:
    return Result("", "skipped", cause="other", reason=reason, no_answer="death")


def _as(passed: Result, ending: Result) -> Result:
    return replace(
        ending,
        check=passed.check,
        card=passed.card,
        cuda_unused=passed.cuda_unused and ending.outcome != "skipped",
        seconds=passed.seconds,
        corrects=True,
    )
