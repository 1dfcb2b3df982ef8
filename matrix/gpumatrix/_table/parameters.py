"""A test's parameters may come from the stack or the card, as in `test_load[2.7.1]`.

No run has them all, so one stack's would keep another's feature untested for ever.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from pytest_gpumatrix._core.records import file_of

from .observe import ObservedRun
from .suite_state import SuiteStates
from .vocabulary import function_of


def _by_function(run: ObservedRun) -> dict[str, set[str]]:
    functions: dict[str, set[str]] = {}
    for check in run.checks:
        functions.setdefault(function_of(check.id), set()).add(check.id)
    return functions


class Parameters:
    def __init__(self, runs: Sequence[ObservedRun], states: SuiteStates) -> None:
        self._runs, self._states = runs, states
        self._by_function = cache(_by_function)
        self._siblings = cache(self._newest_listing_with)

    def replaced_in(self, runs: Sequence[ObservedRun], unlisted: Iterable[str]) -> Iterator[str]:
        """Those of the checks in whose place these runs have others.

        Where they merely have fewer, the missing ones are as good as skipped, and stay untested.
        """
        for check in (check for check in unlisted if check.endswith("]")):
            own = next(self._listings(runs, check), None)
            if own and (theirs := self._siblings(check)) and own - theirs:
                yield check

    def _newest_listing_with(self, check: str) -> set[str] | None:
        return next((ids for ids in self._listings(self._runs, check) if check in ids), None)

    def _listings(self, runs: Sequence[ObservedRun], check: str) -> Iterator[set[str]]:
        """The ids of this check's function in each run that collected it as it is now, newest first."""
        file = file_of(check)
        for run in reversed(runs):
            suite = run.run.suite
            state = self._states[suite.name]
            if state.is_present(suite, file) and state.accounts_for(run.run, file):
                yield self._by_function(run).get(function_of(check), set())
