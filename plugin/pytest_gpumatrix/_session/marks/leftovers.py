"""The threads and processes that are older than a test. What they launch is not its work."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterable, Sequence

from ..._emulation import Observed, launches_by_thread, started_at


class Leftovers:
    """Only Python's threads count: those of torch's own pools work for whichever test is running."""

    def __init__(self, processes: Iterable[int]) -> None:
        self._processes = set(processes)
        others = (each for each in threading.enumerate() if each is not threading.current_thread())
        # Python lists a library's thread as a dummy once that has run a callback, as in a backward pass.
        started = (each for each in others if not isinstance(each, threading._DummyThread))
        self._threads = {each.native_id for each in started if each.native_id}
        self._before = launches_by_thread() if self._threads or self._processes else []

    @staticmethod
    def now() -> int:
        """On the clock by which Linux dates a process."""
        return int(time.clock_gettime(time.CLOCK_BOOTTIME) * os.sysconf("SC_CLK_TCK"))

    def launches(self, seen: Observed, set_ups: Sequence[range] = ()) -> int:
        """Those since the test began, without the leftovers'. `set_ups` are the times of its own fixtures."""
        if not self._before:
            return seen.launches
        # A sum, since a leftover may launch between any two readings that a difference would need.
        by_thread = [now - then for now, then in zip(launches_by_thread(), self._before)]
        for thread in _not_started_in(self._threads, set_ups):
            by_thread[thread % len(by_thread)] = 0
        strangers = _not_started_in(self._processes, set_ups)
        return sum(by_thread) + sum(n for pid, n in seen.launches_of_others.items() if pid not in strangers)


def _not_started_in(numbers: set[int], times: Sequence[range]) -> set[int]:
    return {number for number in numbers if not any(started_at(number) in each for each in times)}
