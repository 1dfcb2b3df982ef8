"""What a test did on the GPU: as the preloaded library saw it, or else as far as torch knows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import pytest

from ..._core.proof import doubt_of_failure
from . import torch_state
from .driver_state import loaded_driver
from .shared_fixtures import SharedFixture
from .torch_kernels import TorchKernels

if TYPE_CHECKING:
    from ..._emulation import Observed, Tally, Watch
    from .leftovers import Leftovers

_CUDA_DEVICE = re.compile(r"cuda(:\d+)?")
#: After a test that held this much, torch's cache would count towards the peak of every later one.
_LARGE_PEAK = 2**30


@dataclass(frozen=True)
class Usage:
    """Travels with a report as `vars(usage)`, so it holds only plain values."""

    launches: int | None = None  # None where they cannot be counted
    peak_memory: int | None = None
    allocated_on: list[int] = field(default_factory=list)  # device numbers, by torch's own count
    out_of_memory: bool = False
    kernel_did_not_run: bool = False  # a launch failed, or its code was missing
    deaths: list[str] = field(default_factory=list)  # of processes that used the card
    asked: bool = False  # it asked the driver about the card
    obstacles: list[str] = field(default_factory=list)  # what the card refused
    doubts: list[str] = field(default_factory=list)
    substituted: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    managed_diverted: bool = False
    ended_on_refusal: bool = False
    ended_out_of_memory: bool = False
    made_up_reads: list[str] = field(default_factory=list)  # these three as in `Observed`
    made_up_sizes: bool = False
    unstarted: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, seen: Observed) -> Usage:
        obstacles = [f"{refusal.library}: {refusal.reason}" for refusal in seen.refusals]
        obstacles += dict.fromkeys(f"{code.library} holds no code for it" for code in seen.missing_code)
        if seen.out_of_memory:
            obstacles.append(f"its memory cannot hold another {seen.out_of_memory / 2**20:,.0f} MiB")
        return cls(
            launches=seen.launches,
            peak_memory=seen.peak_memory,
            out_of_memory=bool(seen.out_of_memory),
            kernel_did_not_run=bool(seen.missing_code or seen.failed_launches),
            deaths=[death.text for death in seen.deaths],
            asked=bool(seen.asked),
            obstacles=obstacles,
            doubts=list(seen.doubts),
            substituted=list(seen.substituted),
            dropped=list(seen.dropped),
            managed_diverted=bool(seen.managed_diverted),
            ended_on_refusal=seen.ended_on_refusal,
            ended_out_of_memory=bool(seen.out_of_memory and seen.stopped),
            made_up_reads=list(seen.made_up_reads),
            made_up_sizes=seen.made_up_sizes,
            unstarted=list(seen.unstarted),
        )

    @property
    def did_work(self) -> bool:
        return bool(self.allocated_on if self.launches is None else self.launches)

    @property
    def tried_work(self) -> bool:
        """A test that fails may do so before any launch is accepted."""
        return self.did_work or bool(self.allocated_on or self.obstacles or self.asked) or self.is_spoiled

    @property
    def is_spoiled(self) -> bool:
        return bool(self.doubts or self.deaths or self.kernel_did_not_run)

    @property
    def spoilers(self) -> Usage:
        """Only what weakens a pass, or keeps it or a simulated fault from being proved."""
        return Usage(
            doubts=self.doubts,
            deaths=self.deaths,
            kernel_did_not_run=self.kernel_did_not_run,
            made_up_reads=self.made_up_reads,
            made_up_sizes=self.made_up_sizes,
            substituted=self.substituted,
            dropped=self.dropped,
            managed_diverted=self.managed_diverted,
        )

    def doubt_of(self, error: str) -> str:
        """Why this error, or a crash or hang, may be the simulation's doing; empty on a real GPU."""
        return doubt_of_failure(
            error,
            self.made_up_reads,
            refused=self.ended_on_refusal,
            out_of_memory=self.ended_out_of_memory,
            size_made_up=self.made_up_sizes,
            unstarted=self.unstarted,
        )

    @staticmethod
    def unfinished(seen: Observed) -> list[tuple[int, str]]:
        """Once pytest has ended: the processes that did not end well, or not at all, each with its id."""
        left = [
            (process.pid, f"{process.text} was still running when pytest ended")
            for process in seen.still_running
        ]
        return [*((death.pid, death.text) for death in seen.deaths), *left]

    def including(self, earlier: Usage) -> Usage:
        """With the work of a fixture that was set up for an earlier test."""
        return replace(
            self,
            launches=(self.launches or 0) + earlier.launches if earlier.launches else self.launches,
            peak_memory=self.peak_memory and max(self.peak_memory, earlier.peak_memory or 0),
            allocated_on=sorted({*self.allocated_on, *earlier.allocated_on}),
            doubts=list(dict.fromkeys(self.doubts + earlier.doubts)),
            deaths=list(dict.fromkeys(self.deaths + earlier.deaths)),
            made_up_reads=list(dict.fromkeys(self.made_up_reads + earlier.made_up_reads)),
            made_up_sizes=self.made_up_sizes or earlier.made_up_sizes,
            kernel_did_not_run=self.kernel_did_not_run or earlier.kernel_did_not_run,
            substituted=list(dict.fromkeys(self.substituted + earlier.substituted)),
            dropped=list(dict.fromkeys(self.dropped + earlier.dropped)),
            managed_diverted=self.managed_diverted or earlier.managed_diverted,
        )


class Meter:
    """Measures one test after another. Each test that uses a shared fixture is credited with its work."""

    def __init__(self, watch: Watch | None, devices: int, *, must_count: bool) -> None:
        self._kernels = TorchKernels() if must_count and not watch else None
        self._others_ran = True  # as far as is known
        self._watch, self._devices = watch, devices
        self._mark: Tally | None = None
        self._allocations: list[int] = []
        self._last_peak = 0
        self._fixtures: WeakKeyDictionary[SharedFixture, Usage] = WeakKeyDictionary()
        self._set_ups: WeakKeyDictionary[SharedFixture, range] = WeakKeyDictionary()
        self._leftovers: Leftovers | None = None
        self._of_fixtures = 0  # launches of the shared ones that were set up for this test
        #: What modules computed as they were imported may be used by any test.
        self._of_imports = Usage.of(watch.read()).spoilers if watch else Usage()

    def start(self) -> Tally | None:
        if self._last_peak > _LARGE_PEAK:
            torch_state.release_large_cache()
        self._of_fixtures = 0
        self._allocations = torch_state.allocation_counts(self._devices)
        if self._watch:
            from .leftovers import Leftovers

            self._mark = self._watch.mark()
            self._leftovers = Leftovers(process.number for process in self._mark.running)
        if self._kernels:
            self._kernels.start()
        return self._mark

    def finish(self) -> tuple[Usage, dict[str, Any]]:
        """After a test's teardown: all that spoils it, and what to observe of other processes."""
        if self._kernels:
            self._kernels.stop()
        if not self._watch:
            return Usage(), {}
        seen = self._watch.read(self._mark)
        others: dict[str, Any] = {}
        if self._others_ran or seen.still_running:  # one of them may die between two tests
            ever = self._watch.read()
            others["late_deaths"] = [[death.pid, death.text] for death in ever.deaths]
            others["still_running"] = [process.pid for process in ever.still_running]
            self._others_ran = bool(ever.still_running)
        return Usage.of(seen).spoilers, others

    def so_far(self, set_ups: Sequence[range] = ()) -> Usage:
        """Since `start`. What the fixtures that were set up at those times left running counts too."""
        usage = Usage()
        if self._watch and self._leftovers:
            seen = self._watch.read(self._mark)
            usage = replace(Usage.of(seen), launches=self._leftovers.launches(seen, set_ups))
        if self._kernels:  # it sees no other process, so none seen is not none launched
            usage = Usage(launches=self._kernels.so_far() or None)
        self._last_peak = usage.peak_memory or 0
        if usage.launches and self._devices == 1:
            return usage  # torch has nothing to add, and asking it is slow
        counts = zip(self._allocations, torch_state.allocation_counts(self._devices))
        allocated_on = [device for device, (before, after) in enumerate(counts) if after > before]
        if not usage.launches and torch_state.started_cuda() and loaded_driver() is None:
            return Usage(allocated_on=allocated_on)  # this torch reaches its GPU in some other way
        return replace(usage, allocated_on=allocated_on)

    @contextmanager
    def setting_up(self, fixture: SharedFixture) -> Iterator[None]:
        before, began = self.so_far(), self._leftovers.now() if self._leftovers else 0
        yield
        after = self.so_far()
        if self._leftovers:
            self._set_ups[fixture] = range(began, self._leftovers.now() + 1)
        launches = (after.launches or 0) - (before.launches or 0)
        allocated_on = [device for device in after.allocated_on if device not in before.allocated_on]
        self._fixtures[fixture] = replace(after, launches=launches, allocated_on=allocated_on)
        self._of_fixtures += 0 if fixture.asked_by else launches

    def of_test(self, fixtures: Mapping[SharedFixture, bool], *, has_card: bool) -> Usage:
        """`fixtures` are the shared ones that it rests on, each with whether its work is the test's."""
        usage = self.so_far([times for fixture, times in self._set_ups.items() if fixtures.get(fixture)])
        if usage.launches and self._of_fixtures:
            usage = replace(usage, launches=usage.launches - self._of_fixtures)
        spoilers = self._of_imports
        for fixture, is_own in fixtures.items():
            if (shared := self._fixtures.get(fixture)) and is_own:
                usage = usage.including(shared)
            elif shared:
                spoilers = spoilers.including(shared.spoilers)
        if self._kernels and not usage.launches:
            usage = replace(usage, launches=None)
        return usage.including(spoilers) if usage.did_work or has_card else usage


def names_cuda(item: pytest.Item) -> bool:
    """Whether a parameter is a CUDA device. That places a test that ends before it gets to the card."""
    values = getattr(getattr(item, "callspec", None), "params", {}).values()
    texts = (str(v) for v in values if isinstance(v, str) or type(v).__name__ == "device")
    return any(map(_CUDA_DEVICE.fullmatch, texts))
